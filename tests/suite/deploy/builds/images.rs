//! The generated Dockerfiles, really built, pushed to a real registry and run.

use std::process::Command;

use funcboard_knative::fields::container_of;
use funcboard_kubernetes::json::text;
use funcboard_tests::{
    assert_contains, contains, eventually, http_client,
    process::{Daemon, free_port},
};

use super::{buildah::Buildah, decode_base64, in_gitlab, pod::BuildPod};
use crate::deploy::Site;

/// The passwords are `push-MARKER` and `pull-MARKER`.
const USERS: &str = "pusher:$2b$04$hLNya552BgMOaNyV/K43jOUzEnjIxayP5.QCNo8moLt2Lfx.8oU5C\n\
    puller:$2b$04$cLEHYjQmb8vrVxXBcxPBuelK6WjUsLvxFMkCvfllQw8C5CWbbdYtS\n";

const BOOTSTRAP: &str = r#"#!/bin/bash
api=http://$AWS_LAMBDA_RUNTIME_API/2018-06-01/runtime/invocation
while id=$(curl -s -o /dev/null -w '%header{lambda-runtime-aws-request-id}' "$api/next"); do
  curl -s -d '"built"' "$api/$id/response"
done
"#;

const FUNCTIONS: &str = "  node:
  member: {shared: [lib]}
  python: {shared: [lib]}
  go:
  ruby: {shared: [lib]}
  bootstrap:
";

/// These files go under `functions`. Every function answers with the word "built".
const FUNCTION_FILES: &[(&str, &str)] = &[
    ("node/package.json", r#"{"dependencies": {"words": "file:./words"}}"#),
    ("node/.npmrc", "audit=false\nupdate-notifier=false\n"),
    ("node/words/package.json", r#"{"name": "words", "version": "1.0.0"}"#),
    ("node/words/index.js", "module.exports = 'built'"),
    ("node/index.js", "module.exports = () => require('words')"),
    (
        "member/package.json",
        r#"{"name": "member", "dependencies": {"@shop/word": "*", "words": "file:../../lib/words"}}"#,
    ),
    ("member/index.ts", "module.exports = (): string => require('@shop/word') + require('words')"),
    ("ruby/function.rb", "require_relative '../../lib/word'\ndef handler(**) = WORD"),
    ("ruby/data.bin", "\0"),
    ("bootstrap/bootstrap", BOOTSTRAP),
    ("python/requirements.txt", "--no-index\n"),
    ("python/main.py", "from lib.word import WORD\ndef handler(event, context): return WORD"),
    (
        "go/a.go",
        "package a\nimport \"net/http\"\nfunc Handler(w http.ResponseWriter, _ *http.Request) { \
             w.Write([]byte(\"built\")) }\n",
    ),
];

const SHARED_FILES: &[(&str, &str)] = &[
    ("lib/word.py", "WORD = 'built'"),
    ("lib/word.rb", "WORD = 'built'"),
    ("lib/words/package.json", r#"{"name": "words", "version": "1.0.0"}"#),
    ("lib/words/index.js", "module.exports = 'lt'"),
    ("package.json", r#"{"workspaces": ["functions/member", "packages/*"]}"#),
    (".npmrc", "audit=false\nupdate-notifier=false\n"),
    ("packages/word/package.json", r#"{"name": "@shop/word", "version": "1.0.0"}"#),
    ("packages/word/index.js", "module.exports = 'bui'"),
];

struct Registry {
    daemon: Daemon,
    address: String,
}

impl Registry {
    fn start() -> Self {
        let daemon = Daemon::prepare();
        let address = format!("127.0.0.1:{}", free_port());
        let config = format!(
            "version: 0.1\n\
             storage: {{filesystem: {{rootdirectory: data}}}}\n\
             http: {{addr: '{address}'}}\n\
             auth: {{htpasswd: {{realm: test, path: users}}}}"
        );
        daemon.write("users", USERS);
        daemon.write("config.yml", config);
        daemon.start(Command::new("docker-registry").args(["serve", "config.yml"]));
        Self { daemon, address }
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn each_generated_context_becomes_an_image_that_serves() {
    let registry = Registry::start();
    let site = in_gitlab(Site::new().await, &registry.address);
    let buildah = Buildah::with_base_images();
    for (path, contents) in FUNCTION_FILES {
        site.home.write(&format!("functions/{path}"), contents);
    }
    for (path, contents) in SHARED_FILES {
        site.home.write(path, contents);
    }
    site.define(FUNCTIONS);

    for name in ["node", "member", "python", "go", "ruby", "bootstrap"] {
        deploy_with_buildah(&site, &buildah, name).await;
        pull_as_a_node_would(&site, &buildah, &registry, name).await;
        assert_does_not_run_as_root(&site, &buildah, name).await;
        assert_serves(&site, &buildah, name).await;
    }

    // These steps need an image in the registry, which is too dear to build for them alone.
    assert_a_lost_image_is_built_again(&site, &registry).await;
    assert_a_deleted_function_gets_its_image_back(&site).await;
}

async fn deploy_with_buildah(site: &Site, buildah: &Buildah, name: &str) {
    let as_kaniko = async {
        let pod = BuildPod::next(site).await;
        let digest = buildah.build_and_push(&pod);
        pod.terminate(site, 0, &digest).await;
    };
    let arguments = [name];
    let (outcome, ()) = tokio::join!(site.deploy(&arguments), as_kaniko);
    outcome.success();
}

/// Pulls with the Service's pull Secret, and by the digest alone, as containerd does.
async fn pull_as_a_node_would(site: &Site, buildah: &Buildah, registry: &Registry, name: &str) {
    let pull_secret = site.server.get(&site.path("secrets", "shop-registry")).await;
    let login = decode_base64(&pull_secret["data"][".dockerconfigjson"]);
    let login_file = site.home.write("pull.json", login);

    let service = site.service(&format!("shop-{name}")).await;
    let (_, digest) = text(&container_of(&service)["image"]).split_once('@').unwrap();
    let image = format!("{}/acme/shop-{name}@{digest}", registry.address);
    buildah.create_container(name, &image, &login_file);
}

async fn assert_does_not_run_as_root(site: &Site, buildah: &Buildah, name: &str) {
    let service = site.service(&format!("shop-{name}")).await;
    assert_eq!(container_of(&service)["securityContext"]["runAsNonRoot"], true, "{name}");
    assert_eq!(buildah.image_config(name)["User"], "1000", "{name}");
}

async fn assert_serves(site: &Site, buildah: &Buildah, name: &str) {
    let service = site.service(&format!("shop-{name}")).await;
    let port = free_port();
    let container = buildah.start_container(name, &container_of(&service)["env"], port);
    eventually(async || match fetch(port).await {
        Ok(body) => contains(body, "built"),
        Err(_) => Err(container.read("stderr")),
    })
    .await;

    drop(container);
    eventually(async || match fetch(port).await {
        Ok(_) => Err("the function has outlived its test".to_owned()),
        Err(_) => Ok(()),
    })
    .await;
}

async fn fetch(port: u16) -> reqwest::Result<String> {
    let client = http_client().build()?;
    client.get(format!("http://127.0.0.1:{port}")).send().await?.text().await
}

async fn assert_a_lost_image_is_built_again(site: &Site, registry: &Registry) {
    let plan = async || site.deploy(&["--dry-run", "go"]).await.success().stdout;
    assert_contains(plan().await, "unchanged Service shop-go\n");

    let repositories = registry.daemon.folder().join("data/docker/registry/v2/repositories");
    let repository = repositories.join("acme/shop-go");
    let moved_away = repository.with_extension("away");
    std::fs::rename(&repository, &moved_away).unwrap();
    assert_contains(
        plan().await,
        "shop-go (to be built again, since the registry no longer has its image)",
    );
    std::fs::rename(&moved_away, &repository).unwrap();
}

async fn assert_a_deleted_function_gets_its_image_back(site: &Site) {
    let before = container_of(&site.service("shop-go").await)["image"].clone();
    site.home.run(&["delete", "go"]).await.success();
    assert_contains(
        site.deploy(&["go"]).await.success().stdout,
        "shop-go (with the image that the registry has for this code)",
    );
    assert_eq!(container_of(&site.service("shop-go").await)["image"], before);
}
