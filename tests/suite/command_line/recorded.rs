//! Objects that were recorded from a real Knative, put back into a real API server.

use funcboard_tests::{api_server::ApiServer, gateway::Home, knative::collection, test_data};
use serde_json::{Value, json};

fn read(recording: &str, file: &str) -> Value {
    let path = test_data().unwrap().join("knative/recorded").join(recording).join(file);
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Creates the recording's Service, revisions and pods in a new namespace, which it returns.
async fn restore(server: &ApiServer, recording: &str) -> String {
    let namespace = server.namespace().await;
    let create = async |plural, mut object: Value, service_uid: &Value| {
        let metadata = &object["metadata"];
        object["metadata"] = json!({"name": metadata["name"], "labels": metadata["labels"]});
        object["metadata"]["labels"]["serving.knative.dev/serviceUID"] = service_uid.clone();
        server.create(&collection(&namespace, plural), &object).await
    };
    let service = create("services", read(recording, "service.json"), &json!("")).await;
    for plural in ["revisions", "pods"] {
        for object in read(recording, &format!("{plural}.json"))["items"].as_array().unwrap() {
            create(plural, object.clone(), &service["metadata"]["uid"]).await;
        }
    }
    namespace
}

#[tokio::test]
#[ignore = "needs FUNCBOARD_TEST_DATA"]
async fn a_recording_gets_the_same_verdict_in_the_list_as_on_its_page() {
    let server = ApiServer::shared().await;
    let gateway = Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&["--read-only"]).await;
    for (recording, status) in [
        ("long-name", "Ready"),
        ("scaled-to-zero", "Idle"),
        ("deploying", "Deploying"),
        ("crash-loop", "Failed"),
        ("unschedulable", "Failed"),
    ] {
        let namespace = restore(server, recording).await;
        let row = gateway.home.list(&["-n", &namespace]).await.functions.remove(0);
        let route = format!("/environments/test/namespaces/{namespace}/functions/{}", row.name);
        let page: Value = gateway.get(&route).await.unwrap();
        assert_eq!(row.status.word(), status, "{recording}");
        assert_eq!(page["function"], json!(row), "{recording}");
    }
}
