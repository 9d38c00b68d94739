//! What the released binary left in clusters. `objects.json` holds the objects of one deploy, and a
//! pasted function.

use std::collections::BTreeMap;

use funcboard_tests::{
    api_server::ApiServer,
    function_server::FunctionServer,
    gateway::{Home, Outcome},
    knative::collection,
};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    Outline, run, serve,
    snapshot::{Facts, assert_keeps, assert_nothing_is_lost, read, released},
};

const RECORDED_NAMESPACE: &str = "released-shop";
/// Owners come before what they own.
const PLURALS: [&str; 7] =
    ["services", "secrets", "brokers", "pingsources", "triggers", "domainmappings", "httproutes"];
const HOOK_TOKEN: &str = "a-token-of-some-length";
const PASTED_CODE: &str = "module.exports = () => '$(A) pasted'\n";

const MANIFEST: &str = r#"service: shop
description: The web shop
provider:
  environment: { LEVEL: info }
  pull-policy: IfNotPresent
functions:
  hello:
    description: Greets
    runtime: node
    environment: { DROPPED: "1" }
    env-secrets: [keys]
    secret-variables: [PAYMENT_KEY]
    scale: { min: 1, max: 20, target: 50 }
    resources: { requests: { cpu: 100m }, limits: { memory: 256Mi } }
    concurrency: 10
    timeout: 30s
    labels: [team=web]
    annotations: { example.com/note: kept }
    gitlab-hook: HOOK_TOKEN
    domains: [released-shop.invalid]
    paths:
      - { url: example.invalid/hello, gateway: default/public, ingress: default/private }
    schedule:
      - cron: "@hourly"
      - { cron: 0 9 * * MON-FRI, timezone: Europe/Lisbon, jsondata: '{"period": "día"}' }
  ship:
    runtime: python
    visibility: cluster-local
    subscribe:
      - broker: orders
      - { broker: orders, filter: { type: paid, source: /shop }, retries: 3, dead-letter: hello }
  search:
    image: registry.invalid/acme/search:4
"#;

/// The objects are keyed by plural, and then by name.
type Objects = BTreeMap<String, BTreeMap<String, Value>>;

/// A repository in GitLab CI, and the namespace that it deploys to.
struct Shop {
    server: &'static ApiServer,
    namespace: String,
    home: Home,
}

impl Shop {
    fn home(server: &ApiServer) -> Home {
        let variables = [
            ("CI_PROJECT_PATH", "acme/shop"),
            ("CI_PROJECT_URL", "https://git.invalid/acme/shop"),
            ("CI_COMMIT_SHA", "3f9a1c2"),
            ("CI_COMMIT_AUTHOR", "Ada <ada@example.com>"),
            ("CI_REGISTRY", "registry.invalid"),
            ("CI_DEPLOY_USER", "puller"),
            ("CI_DEPLOY_PASSWORD", "example"),
            ("PAYMENT_KEY", "example"),
            ("HOOK_TOKEN", HOOK_TOKEN),
        ];
        let mut home = Home::with_kubeconfig(&server.admin_kubeconfig());
        for (name, value) in variables {
            home = home.with_variable(name, value);
        }
        home
    }

    fn new(server: &'static ApiServer, namespace: String) -> Self {
        let home = Self::home(server);
        home.write("functions/hello/index.js", "module.exports = () => 'hello'\n");
        home.write("functions/ship/function.py", "def handler(event, context):\n    pass\n");
        Self { server, namespace, home }
    }

    /// A new namespace that holds the released objects.
    async fn as_released() -> Self {
        let server = ApiServer::with_triggers().await;
        let shop = Self::new(server, server.namespace().await);
        let text = read("objects.json").replace(RECORDED_NAMESPACE, &shop.namespace);
        let objects: Objects = serde_json::from_str(&text).unwrap();
        for plural in PLURALS {
            for mut object in objects[plural].values().cloned() {
                if let Some(owner) = object.pointer_mut("/metadata/ownerReferences/0") {
                    let function =
                        server.function(&shop.namespace, owner["name"].as_str().unwrap());
                    owner["uid"] = server.get(&function.path()).await["metadata"]["uid"].clone();
                }
                server.create(&collection(&shop.namespace, plural), &object).await;
            }
        }
        shop
    }

    async fn deploy(&self, manifest: &str) -> Outcome {
        self.home.write("serverless.yml", manifest.replace(RECORDED_NAMESPACE, &self.namespace));
        run(&self.home, &["deploy", "--no-wait", "-n", &self.namespace]).await.success()
    }

    async fn objects(&self) -> Objects {
        let mut objects = Objects::new();
        for plural in PLURALS {
            let list = self.server.get(&collection(&self.namespace, plural)).await;
            let named = |object: &Value| {
                (object["metadata"]["name"].as_str().unwrap().to_owned(), object.clone())
            };
            objects.insert(
                plural.into(),
                list["items"].as_array().unwrap().iter().map(named).collect(),
            );
        }
        objects
    }

    /// Each object as `PLURAL/NAME`, with its UID.
    async fn identities(&self) -> BTreeMap<String, Value> {
        let mut identities = BTreeMap::new();
        for (plural, objects) in self.objects().await {
            for (name, object) in objects {
                identities.insert(format!("{plural}/{name}"), object["metadata"]["uid"].clone());
            }
        }
        identities
    }
}

fn without_server_fields(mut objects: Objects) -> Objects {
    for object in objects.values_mut().flat_map(BTreeMap::values_mut) {
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|key, _| {
            ["name", "labels", "annotations", "ownerReferences"].contains(&key.as_str())
        });
        object.as_object_mut().unwrap().shift_remove("status");
    }
    objects
}

/// The names, labels and annotations, with the record of the last deploy opened up.
fn marks(objects: &Objects) -> Facts {
    let mut outline = Outline::default();
    for (plural, objects) in objects {
        for (name, object) in objects {
            let template = &object["spec"]["template"];
            let mut marks = json!({"own": object["metadata"], "template": template["metadata"]});
            let applied = marks.pointer_mut("/own/annotations/funcboard.dev~1applied");
            if let Some(record) = applied {
                *record = serde_json::from_str(record.as_str().unwrap()).unwrap();
            }
            // These are random, or follow the wrapper's code or the host that a path leads to, and
            // so only have to be there.
            for pointer in [
                "/own/ownerReferences/0/uid",
                "/own/annotations/funcboard.dev~1secrets",
                "/template/annotations/funcboard.dev~1secrets",
                "/own/annotations/funcboard.dev~1applied/metadata/ownerReferences",
                "/own/annotations/funcboard.dev~1applied/spec/template/spec/containers//command",
                "/own/annotations/funcboard.dev~1applied/spec/rules",
            ] {
                if let Some(varying) = marks.pointer_mut(pointer) {
                    *varying = Value::Null;
                }
            }
            outline.add_values(&format!("{plural}/{name}"), &marks);
        }
    }
    outline.facts
}

#[tokio::test]
async fn a_first_deploy_writes_the_released_names_marks_and_record() {
    let server = ApiServer::with_triggers().await;
    server.create_namespace(RECORDED_NAMESPACE).await;
    let shop = Shop::new(server, RECORDED_NAMESPACE.into());
    shop.deploy(MANIFEST).await;
    let gateway = serve(Shop::home(server), &["-n", RECORDED_NAMESPACE]).await;
    let pasted = json!({"from": {"code": {"language": "node", "code": PASTED_CODE}}});
    gateway
        .post::<Value>(&server.function(RECORDED_NAMESPACE, "pasted").route("/create"), pasted)
        .await
        .unwrap();

    let objects = without_server_fields(shop.objects().await);
    let released = released("objects.json", &format!("{:#}\n", json!(objects)));
    assert_nothing_is_lost(&marks(&serde_json::from_str(&released).unwrap()), &marks(&objects));
}

#[tokio::test]
async fn a_later_deploy_leaves_exactly_the_released_objects() {
    let shop = Shop::as_released().await;
    let before = shop.identities().await;
    shop.deploy(MANIFEST).await;
    assert_eq!(shop.identities().await, before);
}

#[tokio::test]
async fn a_later_deploy_gives_a_released_path_the_host_that_every_cluster_domain_has() {
    let shop = Shop::as_released().await;
    shop.deploy(MANIFEST).await;
    let route = shop.objects().await["httproutes"].values().next().unwrap().clone();
    assert_eq!(
        route["spec"]["rules"][0]["filters"][0]["urlRewrite"]["hostname"],
        format!("shop-hello.{}.svc", shop.namespace)
    );
}

#[tokio::test]
async fn a_later_deploy_makes_no_new_revision_of_a_ready_image() {
    let shop = Shop::as_released().await;
    let before = shop.objects().await;
    shop.deploy(MANIFEST).await;
    assert_eq!(shop.objects().await["services"]["shop-search"], before["services"]["shop-search"]);
}

#[tokio::test]
async fn the_released_record_tells_the_files_variables_from_those_of_others() {
    let shop = Shop::as_released().await;
    let path = shop.server.function(&shop.namespace, "shop-hello").path();
    let theirs = json!([{"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": {"name": "THEIRS"}}]);
    shop.server
        .send(Method::PATCH, &path, "application/json-patch+json", theirs.to_string())
        .await
        .unwrap();
    let has = async |name: &str| {
        let service = shop.server.get(&path).await;
        let variables =
            service["spec"]["template"]["spec"]["containers"][0]["env"].as_array().unwrap();
        variables.iter().any(|variable| variable["name"] == name)
    };
    assert!(has("DROPPED").await);

    shop.deploy(&MANIFEST.replace("    environment: { DROPPED: \"1\" }\n", "")).await;
    assert!(!has("DROPPED").await);
    assert!(has("THEIRS").await);
}

#[tokio::test]
async fn a_later_deploy_prunes_exactly_the_released_function_that_the_file_drops() {
    let shop = Shop::as_released().await;
    let mut expected = shop.identities().await;
    expected.remove("services/shop-search").unwrap();
    // Without a function that pulls from the private registry, nothing needs this either.
    expected.remove("secrets/shop-registry").unwrap();
    shop.deploy(MANIFEST.split("  search:").next().unwrap()).await;
    assert_eq!(shop.identities().await, expected);
}

#[tokio::test]
async fn code_that_was_pasted_into_the_release_opens_whole() {
    let shop = Shop::as_released().await;
    let gateway = serve(shop.home, &["-n", &shop.namespace]).await;
    let route = shop.server.function(&shop.namespace, "pasted").route("/definition");
    assert_eq!(gateway.get::<Value>(&route).await.unwrap()["pasted"]["code"], PASTED_CODE);
}

#[tokio::test]
async fn a_released_webhook_still_takes_its_token() {
    let shop = Shop::as_released().await;
    let ingress = FunctionServer::start().await;
    let gateway = serve(shop.home, &["-n", &shop.namespace, "--ingress", &ingress.url()]).await;
    let route = shop.server.function(&shop.namespace, "shop-hello").route("/hooks/gitlab");
    let push = gateway.anonymous(Method::POST, &route).json(&json!({"object_kind": "push"}));
    assert_eq!(push.header("x-gitlab-token", HOOK_TOKEN).send().await.unwrap().status(), 202);
}

/// A deploy that hashed its owner in another way would refuse to touch its own functions.
#[tokio::test]
async fn the_owner_is_hashed_as_released_wherever_the_project_is_named() {
    let server = ApiServer::shared().await;
    let manifest = "service: shop\nfunctions:\n  a: {image: registry.invalid/a}\n";
    let knative = json!({
        "apiVersion": "serving.knative.dev/v1", "kind": "Service", "metadata": {"name": "shop-a"},
        "spec": {"template": {"spec": {"containers": [{"image": "registry.invalid/a"}]}}},
    });
    let add_remote =
        "git init -q store && git -C store remote add origin git@git.invalid:acme/remote.git";
    let configure = r#"printf 'project = "acme/configured"\n' > funcboard.toml"#;

    let mut facts = Facts::new();
    for (case, preparation, file) in [
        ("by its folder", "true", "store/serverless.yml"),
        ("by its remote", add_remote, "store/serverless.yml"),
        ("by funcboard.toml", configure, "store/serverless.yml"),
        ("with no service", add_remote, "store/k8s/a.yaml"),
    ] {
        let namespace = server.namespace().await;
        let home = Home::with_kubeconfig(&server.admin_kubeconfig());
        home.write("store/serverless.yml", manifest);
        home.write("store/k8s/a.yaml", knative.to_string());
        home.run_program("sh", &["-c", preparation]).await.success();
        run(&home, &["deploy", "--no-wait", "-n", &namespace, "-f", file]).await.success();
        let service = server.get(&server.function(&namespace, "shop-a").path()).await;
        facts.insert(format!(
            "a project {case}: {}",
            service["metadata"]["labels"]["funcboard.dev/owner"]
        ));
    }
    assert_keeps("owners.txt", &facts);
}

/// Stopping a review app finds its namespace by this name.
#[tokio::test]
async fn review_apps_get_the_released_namespaces() {
    let server = ApiServer::shared().await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    home.write("serverless.yml", "service: shop\nfunctions:\n  a: {image: registry.invalid/a}\n");
    home.write(
        "funcboard.toml",
        "[[environments]]\nname = 'review/*'\nnamespaces = ['released-review-*']\n",
    );
    for branch in ["fix-tax", "Fix/Tax", &"long".repeat(20)] {
        run(&home, &["deploy", "--no-wait", "-e", &format!("review/{branch}")]).await.success();
    }
    let namespaces = server.get("/api/v1/namespaces").await;
    let names = namespaces["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|each| each["metadata"]["name"].as_str().unwrap());
    let of_reviews = names.filter(|name| name.starts_with("released-review-")).map(str::to_owned);
    assert_keeps("review-namespaces.txt", &of_reviews.collect());
}
