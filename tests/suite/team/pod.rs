//! The gateway with what a pod has: a mounted service account, no kubeconfig, and names that
//! resolve.

use funcboard_api::{ErrorKind, FunctionList, SyncState};
use funcboard_tests::{api_server::*, function_server::FunctionServer, process::Daemon, *};
use serde_json::json;

use super::world::*;

/// This script runs in a mount namespace of the gateway's own. `$0` is the test's folder.
const MOUNT: &str = r#"mount -t tmpfs none /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
ln -s "$0" /var/run/secrets/kubernetes.io/serviceaccount && mount --bind "$0/hosts" /etc/hosts && exec "$@""#;

#[tokio::test]
#[ignore = "needs root"]
async fn in_a_pod_a_function_is_called_once_the_service_accounts_token_is_renewed() {
    let mut world = World::new().await;
    let function = FunctionServer::start_on(&pod_address()).await;
    let host = format!("hello.{}.fn.invalid", world.hello.namespace);
    world
        .hello
        .set_status(json!({"url": format!("http://{host}:{}", function.address.port())}))
        .await;

    let mounted = Daemon::prepare();
    mounted.write("ca.crt", std::fs::read(world.server.authority.certificate()).unwrap());
    mounted.write("namespace", "funcboard");
    mounted.write("token", "expired");
    mounted.write("hosts", format!("{} {host}\n", pod_address()));
    let folder = mounted.folder().display().to_string();
    let port = format!("KUBERNETES_SERVICE_PORT={}", world.server.port);
    world.launcher = ["unshare", "--mount", "sh", "-c", MOUNT, &folder]
        .into_iter()
        .chain(["env", "-u", "SSL_CERT_FILE", "KUBERNETES_SERVICE_HOST=127.0.0.1", &port])
        .map(str::to_owned)
        .collect();
    world.kubeconfig = json!({});
    world.use_domain_in_place_of_ingress();
    let replica = world.replica(&[]).await;
    let dev = replica.sign_in("dev").await;
    let environment =
        async || dev.get::<FunctionList>("/functions").await.unwrap().environments.remove(0);
    assert_eq!(environment().await.problem.unwrap().kind, ErrorKind::Credential);

    mounted.write("token", ADMIN_TOKEN);
    eventually(async || equals(environment().await.state, SyncState::Live)).await;
    let reply = dev.post(&world.hello.route("/invoke"), json!({"path": "/a"})).await.unwrap();
    assert_eq!(reply["status"], 200);
    assert_eq!(function.last().path, "/a");
    assert_contains(function.last().headers["host"].to_str().unwrap(), &host);
}
