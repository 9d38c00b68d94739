//! Builds. There is no kubelet to run kaniko, so the tests do with its pod what it would.

mod buildah;
mod images;
mod life_cycle;
mod pod;
mod registry_secrets;
mod settings;

use funcboard_api::Payload;
use funcboard_kubernetes::json::text;
use serde_json::Value;

use super::Site;

/// Sets the variables that GitLab gives a job whose project has this registry.
fn in_gitlab(mut site: Site, registry: &str) -> Site {
    let variables = [
        ("CI_REGISTRY", registry),
        ("CI_REGISTRY_IMAGE", &format!("{registry}/acme")),
        ("CI_REGISTRY_USER", "pusher"),
        ("CI_REGISTRY_PASSWORD", "push-MARKER"),
        ("CI_DEPLOY_USER", "puller"),
        ("CI_DEPLOY_PASSWORD", "pull-MARKER"),
    ];
    for (name, value) in variables {
        site = site.with_variable(name, value);
    }
    site
}

fn decode_base64(value: &Value) -> Vec<u8> {
    Payload::Base64(text(value).into()).to_bytes().unwrap()
}

/// Gives the function `a` a file that compression cannot shrink.
async fn add_large_file(site: &Site, bytes: usize) {
    let script = format!("head -c {bytes} /dev/urandom > functions/a/large");
    site.home.run_program("sh", &["-c", &script]).await.success();
}
