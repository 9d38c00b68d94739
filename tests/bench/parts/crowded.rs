//! The page of one function with 1,000 revisions, 500 pods and an event for each pod.

use funcboard_tests::gateway::Gateway;
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::interact::{ROUNDS, pause};
use crate::{
    RUNS,
    churn::Churn,
    figures::{Figures, Measure, median, p95},
    fleet::{Fleet, path},
    objects::{self, Name},
    page::Page,
};

const OPEN_ORDINARY: Measure = median("Cold gateway, to an ordinary function's pods", "ms");
const OPEN: Measure =
    median("Cold gateway, to the 500 pods of a function with 1,000 revisions", "ms");
pub const KEYSTROKE: Measure = p95("A keystroke on that page, while its pods change");
pub const CHANGE: Measure = p95("A change to that function, to the screen");

const REVISIONS: usize = 1_000;
const PODS: usize = 500;

/// A hundred older revisions keep a pod each. The newest has the rest.
fn revision_of(pod: usize) -> usize {
    if pod < 100 { REVISIONS - (pod + 1) } else { REVISIONS }
}

pub async fn measure(fleet: &Fleet, figures: &mut Figures) {
    let function = create_crowded_function(fleet).await;
    let page = Page::start().await;
    for _ in 0..RUNS {
        let gateway = fleet.serve().await;
        let other_gateway = fleet.serve().await;
        figures.record(OPEN_ORDINARY, time_opening(&page, &other_gateway, &Name::of(10), 1).await);
        figures.record(OPEN, time_opening(&page, &gateway, &function, PODS).await);

        let churn = churn_pods(fleet, function.clone());
        page.focus("input[aria-label='Path and query']").await;
        for _ in 0..4 * ROUNDS {
            pause().await;
            figures.record(KEYSTROKE, page.press(Some('a'), "undefined").await);
            pause().await;
            figures.record(CHANGE, page.time_change(fleet, &function).await);
        }
        churn.stop(figures).await;
        figures.end_run();
    }
}

/// Opens a function's page, and returns the milliseconds until it has painted all these pods.
async fn time_opening(page: &Page, gateway: &Gateway, function: &Name, pods: usize) -> f64 {
    let address = format!("/functions/test/{}/{}", function.namespace, function.name);
    let has_pods = format!(
        "probe.text('.board header').includes('{pods} of {pods} ready') \
         && document.querySelector('.board .pod[role=img]')"
    );
    let times = page.open(gateway, &address, &[&has_pods]).await;
    times[0]
}

/// Makes the function's pods unready, and then ready again.
fn churn_pods(fleet: &Fleet, function: Name) -> Churn {
    Churn::start(&fleet.admin, move |admin, number, is_undoing| {
        let pod = number % PODS;
        let status = path(&function, "pods", &function.pod(revision_of(pod), pod)) + "/status";
        let conditions = objects::pod_conditions(if is_undoing { "True" } else { "False" });
        async move { admin.patch(&status, json!({"status": {"conditions": conditions}})).await }
    })
}

async fn create_crowded_function(fleet: &Fleet) -> Name {
    let admin = &fleet.admin;
    let function = Name { namespace: objects::namespace(0), name: "crowded".into() };
    let service = admin.create("services", &objects::service(&function, REVISIONS)).await;
    let revision = async |number| {
        let pods = (0..PODS).filter(|pod| revision_of(*pod) == number).count();
        admin.create("revisions", &objects::revision(&function, &service, number, pods)).await;
    };
    stream::iter(1..=REVISIONS).map(revision).buffer_unordered(8).count().await;
    let pod = async |number| {
        admin.create("pods", &objects::pod(&function, &service, revision_of(number), number)).await;
        admin.create("events", &objects::pod_event(&function, revision_of(number), number)).await;
    };
    stream::iter(0..PODS).map(pod).buffer_unordered(8).count().await;
    function
}
