//! The manifests in `deploy/`, applied to a real API server. The product then runs with their
//! service account.

use funcboard_api::{
    CheckOutcome, Definition, Detail, DoctorReport, ErrorKind, FunctionList, SyncState, Triggers,
};
use funcboard_tests::{
    api_server::ApiServer,
    gateway::{Home, Outcome},
    knative::Deployed,
    *,
};
use serde_json::{Value, json};

use super::{visitor::Visitor, world::*};

const ACCOUNT: &str = "--as=system:serviceaccount:funcboard:funcboard";

/// The cluster's administrator, who has kubectl and a copy of `deploy/`.
struct Administrator {
    server: &'static ApiServer,
    home: Home,
}

impl Administrator {
    async fn new(world: &World) -> Self {
        let home = Home::with_kubeconfig(&world.kubeconfig);
        let manifests = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy");
        home.run_program("cp", &["-r", manifests, "."]).await.success();
        Self { server: world.server, home }
    }

    async fn kubectl(&self, line: &str) -> Outcome {
        self.home.run_program("kubectl", &Vec::from_iter(line.split(' '))).await
    }

    /// Asks whether the gateway's service account has this right.
    async fn account_may(&self, right: &str) -> bool {
        self.kubectl(&format!("auth can-i {right} {ACCOUNT}")).await.stdout.starts_with("yes")
    }

    /// Applies a form, waits until the account has `new_right`, and returns the Deployment's spec.
    async fn apply(&self, form: &str, new_right: &str) -> Value {
        // A pod that the restricted Pod Security level would refuse draws a warning.
        self.kubectl(&format!("apply --warnings-as-errors -k {form}")).await.success();
        eventually(async || equals(self.account_may(new_right).await, true)).await;
        let path = "/apis/apps/v1/namespaces/funcboard/deployments/funcboard";
        self.server.get(path).await["spec"].clone()
    }
}

/// This is one test, since each form adds to the same cluster-wide objects.
#[tokio::test]
async fn each_form_grants_exactly_what_the_product_needs() {
    let mut world = World::new().await;
    let server = world.server;
    let admin = Administrator::new(&world).await;
    server.create_namespace("shop").await;
    let function = server.deploy("shop", "hello").await;

    let deployment = admin.apply("deploy/read-only", "list pods -n shop").await;
    assert_runs_read_only(&admin, &deployment).await;

    // From here on, the gateway has only the service account's rights.
    let token = admin.kubectl("create token funcboard -n funcboard").await.success().stdout;
    world.kubeconfig = server.kubeconfig(json!({"token": token.trim()}), None);
    world.config = world.config.replace(&format!("'{}'", world.hello.namespace), "'shop'");
    let replica = world.replica(&[]).await;
    let mia = replica.sign_in("mia").await;
    assert_can_read_everything(&mia, &function).await;
    assert!(admin.account_may("get pods --subresource=log -n shop").await);
    assert_doctor_finds_no_fault(&replica.sign_in("rita").await).await;
    assert_can_do_nothing_but_read(&mia, &function).await;

    admin.apply("deploy/read-write", "create secrets -n shop").await;
    assert_can_change_functions(&mia, &function).await;
    assert_can_edit_each_trigger(&mia, &function).await;
    mia.change(&function.route("-two"), json!("delete")).await.unwrap();
    for right in [
        "list secrets -n shop",
        "create pods -n shop",
        "list pods -n default",
        "list namespaces",
        "impersonate users",
    ] {
        assert!(!admin.account_may(right).await, "{right}");
    }

    let overlay = json!({"resources": ["../read-write"], "components": ["../components/builds", "../components/impersonation"]});
    admin.home.write("deploy/all/kustomization.yaml", overlay.to_string());
    admin.apply("deploy/all", "impersonate users").await;
    assert!(admin.account_may("create pods -n shop").await);
    assert!(!admin.account_may("impersonate groups/system:masters").await);

    // With impersonation, a member sees nothing until Kubernetes gives their role the right.
    let impersonating = world.with_settings("impersonate = true");
    let replica = impersonating.replica(&[]).await;
    let mia = mia.at(&replica);
    let definition = function.route("/definition");
    assert_contains(
        mia.get::<Value>(&definition).await.unwrap_err(),
        "User \"oidc:mia\" cannot get",
    );
    admin.kubectl(
        "create rolebinding maintainers -n shop --clusterrole=funcboard-view --group=funcboard:acme/shop:maintainer",
    )
    .await
    .success();
    eventually(async || mia.get::<Value>(&definition).await.map_err(|error| error.to_string()))
        .await;
}

async fn assert_runs_read_only(admin: &Administrator, deployment: &Value) {
    let container = &deployment["template"]["spec"]["containers"][0];
    assert_eq!(deployment["replicas"], 2);
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
    // The container's own arguments get as far as the file that only a pod has.
    let arguments = Vec::from_iter(
        container["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap()),
    );
    assert!(arguments.contains(&"--read-only"));
    assert_contains(admin.home.run(&arguments).await.failure(), "/etc/funcboard/team.toml");
}

async fn assert_can_read_everything(mia: &Visitor, function: &Deployed<'_>) {
    let list: FunctionList = mia.get("/functions").await.unwrap();
    assert_eq!(
        Vec::from_iter(list.environments.iter().map(|environment| environment.state)),
        [SyncState::Live, SyncState::Forbidden]
    );
    assert_eq!(list.functions.len(), 1);
    // This cluster has no Prometheus, and nothing else may be missing.
    let notes = &list.environments[0].notes;
    assert!(notes.iter().all(|note| note.message.contains("Prometheus")), "{notes:?}");
    let detail: Detail = mia.get(&function.route("")).await.unwrap();
    assert_eq!(detail.pods_problem, None);
    assert_eq!(detail.events_problem, None);
    assert_eq!(mia.get::<Triggers>(&function.route("/triggers")).await.unwrap().problems, []);
}

async fn assert_doctor_finds_no_fault(visitor: &Visitor) {
    let report: DoctorReport = visitor.get("/environments/test/doctor").await.unwrap();
    for check in report.checks {
        assert_ne!(check.outcome, CheckOutcome::Failed, "{check:?}");
        if check.name == "Rights" {
            assert_eq!(check.outcome, CheckOutcome::Ok, "{check:?}");
        }
    }
}

/// This gateway runs without `--read-only`, so only the account's rights stand in the way.
async fn assert_can_do_nothing_but_read(mia: &Visitor, function: &Deployed<'_>) {
    let invoked = mia.post(&function.route("/invoke"), json!({})).await;
    assert_eq!(invoked.unwrap_err().kind, ErrorKind::Forbidden);
    let redeployed = mia.change(&function.route(""), json!("redeploy")).await;
    assert_eq!(redeployed.unwrap_err().kind, ErrorKind::Forbidden);
}

/// Leaves behind the function `hello-two`, and four triggers.
async fn assert_can_change_functions(mia: &Visitor, function: &Deployed<'_>) {
    let hello = function.route("");
    assert!(mia.get::<Definition>(&function.route("/definition")).await.unwrap().denied.is_empty());
    mia.post(&function.route("/invoke"), json!({})).await.unwrap();
    mia.post(&function.route("-two/create"), json!({"from": {"image": "registry.invalid/a:1"}}))
        .await
        .unwrap();
    function.add_revision(2).await;
    for edit in [
        json!("redeploy"),
        json!({"secret": {"name": "keys", "key": "A", "value": "1"}}),
        json!({"secret": {"name": "keys", "key": "B", "value": "2"}}),
        json!({"delete_revision": "hello-00002"}),
        json!({"add_trigger": {"schedule": {"cron": "0 * * * *"}}}),
        json!({"add_trigger": {"subscription": {"broker": "default"}}}),
        json!({"add_trigger": {"domain": {"host": "manifests.example.com"}}}),
        json!({"add_trigger": {"path": {"url": "example.com/hello", "gateway": "shop/public"}}}),
    ] {
        mia.change(&hello, edit.clone()).await.unwrap_or_else(|error| panic!("{edit}: {error}"));
    }
}

/// Changes each of the four triggers, and then removes it.
async fn assert_can_edit_each_trigger(mia: &Visitor, function: &Deployed<'_>) {
    let hello = function.route("");
    let Triggers { triggers, .. } = mia.get(&function.route("/triggers")).await.unwrap();
    assert_eq!(triggers.len(), 4);
    for trigger in triggers {
        let mut spec = json!(trigger.spec);
        for (pointer, value) in [
            ("/schedule/cron", json!("@daily")),
            ("/subscription/retries", json!(1)),
            ("/path/url", json!("example.com/b")),
        ] {
            if let Some(field) = spec.pointer_mut(pointer) {
                *field = value;
            }
        }
        let edit = json!({"kind": trigger.kind, "name": trigger.name, "version": trigger.version, "spec": spec});
        mia.change(&hello, json!({"change_trigger": edit})).await.unwrap();
        mia.change(&hello, json!({"remove_trigger": {"kind": trigger.kind, "name": trigger.name}}))
            .await
            .unwrap();
    }
}
