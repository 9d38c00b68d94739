//! A deploy that changes nothing, beside `kubectl apply` of the same objects in a namespace of its
//! own.

use funcboard_tests::{
    gateway::{Home, binary},
    knative::collection,
};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    RUNS,
    figures::{Figures, Measure, median},
    fleet::Fleet,
    usage::timed,
};

pub const APPLY: Measure =
    median("`kubectl apply` of 1,000 unchanged functions, schedules and secrets", "ms");
pub const DEPLOY: Measure = median("`funcboard deploy --no-wait` of the same", "ms");
pub const CPU: Measure = median("That deploy's CPU time", "ms");
pub const CPU_OF_A_TENTH: Measure = median("The same with 100 functions", "ms");

const FUNCTIONS: usize = 1_000;
const NAMESPACES: [&str; 3] = ["deployed", "deployed-tenth", "applied"];
const KINDS: [&str; 3] = ["services", "pingsources", "secrets"];

fn repository(fleet: &Fleet, functions: usize) -> Home {
    let home = fleet.home().with_variable("KEY", "value");
    let keys =
        "visibility: cluster-local, schedule: [{cron: '0 9 * * *'}], secret-variables: [KEY]";
    let mut manifest = String::from("service: bench\nfunctions:\n");
    for number in 0..functions {
        manifest += &format!("  f{number}: {{image: 'registry.invalid/f{number}:1', {keys}}}\n");
    }
    home.write("serverless.yml", manifest);
    home
}

/// Writes the objects that a deploy would make to `objects.yaml`, for kubectl.
async fn write_objects(home: &Home, namespace: &str) {
    let mut objects = home.run(&["render", "-n", namespace]).await.success().stdout;
    // `render` leaves Secrets out.
    for number in 0..FUNCTIONS {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": format!("bench-f{number}-variables")},
            "data": {"KEY": "dmFsdWU="},
        });
        objects += &format!("---\n{secret}\n");
    }
    home.write("objects.yaml", objects);
}

struct DeployTime {
    milliseconds: f64,
    cpu_milliseconds: f64,
}

/// The deploy runs under bash, which reports CPU time more finely than `/proc`.
async fn deploy(home: &Home, namespace: &str) -> DeployTime {
    let mut command = home.command("bash");
    command.args(["-c", r#"TIMEFORMAT='%3U %3S'; time "$@""#, "bash"]).arg(binary());
    let finished = timed(command.args(["deploy", "--no-wait", "-n", namespace])).await;
    let user_and_system = finished.output.lines().last().unwrap();
    let cpu_seconds: f64 =
        user_and_system.split(' ').map(|part| part.parse::<f64>().unwrap()).sum();
    DeployTime { milliseconds: finished.milliseconds, cpu_milliseconds: cpu_seconds * 1e3 }
}

pub async fn measure(fleet: &Fleet, figures: &mut Figures) {
    fleet.server.define_triggers().await;
    let [deployed, tenth, applied] = NAMESPACES;
    for namespace in NAMESPACES {
        fleet.server.create_namespace(namespace).await;
    }
    let [large, small] = [FUNCTIONS, FUNCTIONS / 10].map(|functions| repository(fleet, functions));
    write_objects(&large, applied).await;
    let apply = async || {
        timed(large.command("kubectl").args(["apply", "-n", applied, "-f", "objects.yaml"])).await
    };

    apply().await;
    deploy(&large, deployed).await;
    deploy(&small, tenth).await;
    let before = versions(fleet).await;
    assert_eq!(before.len(), KINDS.len() * (2 * FUNCTIONS + FUNCTIONS / 10));
    for _ in 0..RUNS {
        figures.record(APPLY, apply().await.milliseconds);
        let time = deploy(&large, deployed).await;
        figures.record(DEPLOY, time.milliseconds);
        figures.record(CPU, time.cpu_milliseconds);
        figures.record(CPU_OF_A_TENTH, deploy(&small, tenth).await.cpu_milliseconds);
        figures.end_run();
    }
    assert!(versions(fleet).await == before, "nothing was to change");
    for path in collections() {
        fleet.admin.send(Method::DELETE, &path, None).await;
    }
}

fn collections() -> impl Iterator<Item = String> {
    NAMESPACES.into_iter().flat_map(|namespace| KINDS.map(|kind| collection(namespace, kind)))
}

async fn versions(fleet: &Fleet) -> Vec<Value> {
    let mut versions = Vec::new();
    for path in collections() {
        let list = fleet.server.get(&path).await;
        for object in list["items"].as_array().unwrap() {
            versions.push(object["metadata"]["resourceVersion"].clone());
        }
    }
    versions
}
