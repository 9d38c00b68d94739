//! Builds and runs images with buildah, in place of kaniko and a container runtime.

use std::{path::Path, process::Command};

use funcboard_kubernetes::json::{items, text};
use funcboard_tests::{
    gateway::Home,
    process::{Daemon, run},
};
use serde_json::Value;

use super::pod::BuildPod;
use crate::deploy::home_with_runtimes;

const BASE_IMAGES: [&str; 6] = [
    "node:24-slim",
    "python:3.13-slim",
    "golang:1.26-alpine",
    "alpine:3.22",
    "ruby:3.4-slim",
    "amazonlinux:2023",
];

/// The official images cannot be pulled here. Each is replaced by an empty image, into which this
/// machine's programs are mounted.
pub struct Buildah {
    home: Home,
    /// These are the `--volume` flags that mount the programs and Go's cache.
    mounts: Vec<String>,
}

impl Buildah {
    pub fn with_base_images() -> Self {
        let home = home_with_runtimes();
        let roots = [
            "go env GOROOT",
            "python3 -c 'import sys; print(sys.base_prefix)'",
            "ruby -e 'puts RbConfig::CONFIG[\"prefix\"]'",
            "node -p 'path.resolve(process.execPath, \"../..\")'",
        ]
        .map(|script| shell(&home, script));
        let go_cache = shell(&home, "mkdir -p $GOCACHE; echo $GOCACHE");
        write_base_context(&home, &roots, &go_cache);

        let buildah = Self { home, mounts: mounts(&roots, &go_cache) };
        let tags = BASE_IMAGES.map(|image| format!("--tag=docker.io/library/{image}"));
        run(buildah.command("bud").args(tags).arg("base"));
        buildah
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = self.home.command("buildah");
        command
            .args(["--storage-driver=vfs", "--root=storage", "--runroot=state", verb])
            .env("BUILDAH_ISOLATION", "chroot");
        if matches!(verb, "bud" | "run") {
            command.args(&self.mounts);
        }
        command
    }

    /// Does kaniko's work for this pod, and returns the digest. The image is removed afterwards, so
    /// that running it needs a pull.
    pub fn build_and_push(&self, pod: &BuildPod) -> String {
        let context = pod.folder.join("context");
        let destination = pod.flag("destination");

        // Unlike kaniko, buildah 1.28 in a chroot does not look for a step's program in the image's
        // PATH.
        let dockerfile = context.join(pod.flag("dockerfile"));
        let steps = std::fs::read_to_string(&dockerfile).unwrap();
        std::fs::write(&dockerfile, steps.replace("RUN [", r#"RUN ["/usr/bin/env","#)).unwrap();

        let mut build = self.command("bud");
        build.args(["--pull-never", "--tag", destination]);
        run(build.arg("--file").arg(&dockerfile).arg(&context));

        let digest_file = pod.folder.join("digest");
        let mut push = self.command("push");
        push.args(["--tls-verify=false", "--authfile"]).arg(pod.folder.join("config.json"));
        run(push.arg("--digestfile").arg(&digest_file).arg(destination));

        run(self.command("rmi").arg(destination));
        std::fs::read_to_string(digest_file).unwrap()
    }

    /// Pulls the image, and makes a container with this name from it.
    pub fn create_container(&self, name: &str, image: &str, login_file: &Path) {
        let mut create = self.command("from");
        create.args(["--tls-verify=false", "--name", name]);
        run(create.arg("--authfile").arg(login_file).arg(image));
    }

    /// Returns the OCI configuration of the container's image.
    pub fn image_config(&self, name: &str) -> Value {
        let printed = run(self.command("inspect").arg(name));
        let inspected: Value = serde_json::from_str(&printed).unwrap();
        inspected["OCIv1"]["config"].clone()
    }

    /// Runs the container until the returned daemon is dropped. `variables` is the `env` of a
    /// Kubernetes container.
    pub fn start_container(&self, name: &str, variables: &Value, port: u16) -> Daemon {
        let config = self.image_config(name);
        let mut command = self.command("run");
        for variable in items(variables) {
            command.arg(format!("--env={}={}", text(&variable["name"]), text(&variable["value"])));
        }
        command.arg(format!("--env=PORT={port}")).arg("--env=FUNCBOARD_HOST=127.0.0.1");
        // env looks in the image's PATH. It does not fork, which matters because buildah kills only
        // its own child when it ends.
        command.args([name, "--", "/usr/bin/env"]).args(items(&config["Cmd"]).iter().map(text));

        let daemon = Daemon::prepare();
        daemon.start(&mut command);
        daemon
    }
}

fn shell(home: &Home, script: &str) -> String {
    run(home.command("sh").args(["-c", script])).trim().to_owned()
}

/// Writes the folder `base`, from which every base image is built. `roots` are the folders in which
/// the languages are installed.
fn write_base_context(home: &Home, roots: &[String], go_cache: &str) {
    shell(
        home,
        "mkdir -p base/root/tmp && cd base/root && chmod 1777 tmp && \
         for name in bin lib lib64; do ln -s usr/$name $name; done",
    );
    let mut path = String::new();
    for root in roots {
        path += &format!("{root}/bin:");
    }
    let variables = format!("PATH={path}/usr/bin GOCACHE={go_cache} HOME=/tmp");
    home.write("base/Dockerfile", format!("FROM scratch\nCOPY root/ /\nENV {variables}\n"));
}

fn mounts(roots: &[String], go_cache: &str) -> Vec<String> {
    let mut read_only: Vec<&str> =
        roots.iter().map(String::as_str).filter(|root| !root.starts_with("/usr")).collect();
    read_only.extend(["/usr", "/etc/alternatives"]);
    read_only.dedup();

    let mut mounts: Vec<String> =
        read_only.iter().map(|folder| format!("--volume={folder}:{folder}:ro")).collect();
    mounts.push(format!("--volume={go_cache}:{go_cache}"));
    mounts
}
