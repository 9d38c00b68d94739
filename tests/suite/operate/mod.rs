//! Changing a function, against kube-apiserver.

pub mod builds;
mod creation;
mod edits;
mod export;
mod publishing;
mod refusals;
mod revision_metrics;
mod revisions;
mod secrets;
mod settings_page;
mod triggers;
mod two_users;
mod webhooks;

use funcboard_tests::browser::Browser;
use serde_json::json;

use crate::fixture::Fixture;

async fn open_tab(fixture: &Fixture, tab: &str) -> Browser {
    Browser::open(&fixture.gateway, &format!("{}?tab={tab}", fixture.function.page())).await
}

/// The first revision has all of the traffic, which is split between the tags `x` and `y`.
async fn with_three_revisions() -> Fixture {
    let fixture = Fixture::new("shop").await;
    for number in [2, 3] {
        fixture.function.add_revision(number).await;
    }
    let traffic = json!([
        {"revisionName": "shop-00001", "percent": 60, "tag": "x"},
        {"revisionName": "shop-00001", "percent": 40, "tag": "y"},
    ]);
    fixture.server.patch(&fixture.function.path(), json!({"spec": {"traffic": traffic}})).await;
    fixture
        .function
        .set_status(json!({
            "observedGeneration": 2,
            "traffic": traffic,
            "latestCreatedRevisionName": "shop-00003",
            "latestReadyRevisionName": "shop-00003",
        }))
        .await;
    fixture
}
