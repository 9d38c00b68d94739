//! A deploy that changes nothing, beside `kubectl apply` of the same objects in a namespace of its own.

use funcboard_tests::{gateway::binary, knative::collection};
use reqwest::Method;
use serde_json::Value;

use crate::{
    RUNS,
    figures::{Figures, Measure, median},
    fleet::Fleet,
    usage::timed,
};

pub const APPLY: Measure = median("`kubectl apply` of 100 unchanged functions", "ms");
pub const DEPLOY: Measure = median("`funcboard deploy --no-wait` of the same", "ms");

const FUNCTIONS: usize = 100;
const NAMESPACES: [&str; 2] = ["deployed", "applied"];

pub async fn measure(fleet: &Fleet, figures: &mut Figures) {
    let home = fleet.home();
    let [deployed, applied] = NAMESPACES;
    let functions: String =
        (0..FUNCTIONS).map(|number| format!("  f{number}:\n    image: registry.invalid/f{number}:1\n")).collect();
    home.write("serverless.yml", format!("service: bench\nfunctions:\n{functions}"));
    home.write("objects.yaml", home.run(&["render", "-n", applied]).await.success().stdout);
    let apply = async || timed(home.command("kubectl").args(["apply", "-n", applied, "-f", "objects.yaml"])).await;
    let deploy = async || timed(home.command(binary()).args(["deploy", "--no-wait", "-n", deployed])).await;
    for namespace in NAMESPACES {
        fleet.server.create_namespace(namespace).await;
    }
    apply().await;
    deploy().await;
    let before = versions(fleet).await;
    assert_eq!(before.len(), 2 * FUNCTIONS);
    for _ in 0..RUNS {
        figures.record(APPLY, apply().await.milliseconds);
        figures.record(DEPLOY, deploy().await.milliseconds);
        figures.end_run();
    }
    assert_eq!(versions(fleet).await, before, "nothing was to change");
    for namespace in NAMESPACES {
        fleet.admin.send(Method::DELETE, &collection(namespace, "services"), None).await;
    }
}

async fn versions(fleet: &Fleet) -> Vec<Value> {
    let mut versions = Vec::new();
    for namespace in NAMESPACES {
        let list = fleet.server.get(&collection(namespace, "services")).await;
        versions.extend(
            list["items"].as_array().unwrap().iter().map(|object| object["metadata"]["resourceVersion"].clone()),
        );
    }
    versions
}
