//! A kubeconfig's credential plugin, which prints what the test last issued.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::gateway::Home;

const API_VERSION: &str = "client.authentication.k8s.io/v1";

const SCRIPT: &str = "\
#!/bin/sh
cd
echo >>runs
while test -e wait; do sleep 0.1; done
cat credential
test ! -e fail
";

/// Returns a kubeconfig's user who runs the plugin.
pub fn user() -> Value {
    json!({"exec": {"apiVersion": API_VERSION, "command": "./plugin", "interactiveMode": "Never"}})
}

/// The plugin adds a line to the home's file `runs`, waits while there is a file `wait`, prints the
/// file `credential`, and fails if there is a file `fail`.
pub fn install(home: &Home) {
    let plugin = home.write(".kube/plugin", SCRIPT);
    std::fs::set_permissions(plugin, std::fs::Permissions::from_mode(0o755)).unwrap();
}

pub fn issue(home: &Home, token: &str, valid_seconds: i64) {
    let expiry = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(valid_seconds);
    let status = json!({"token": token, "expirationTimestamp": expiry});
    let credential = json!({"apiVersion": API_VERSION, "kind": "ExecCredential", "status": status});
    // The file is replaced in one step, so that the plugin never prints half of it.
    let next = home.write("next", credential.to_string());
    std::fs::rename(next, home.path().join("credential")).unwrap();
}
