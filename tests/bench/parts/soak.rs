//! Ten minutes of churn, of functions that come and go, and of someone using the page.

use std::time::{Duration, Instant};

use reqwest::Method;

use super::interact::{pause, use_list};
use crate::{
    churn::Churn,
    figures::{Figures, Measure, median},
    fleet::{Fleet, path},
    objects::{self, Name},
    page::Page,
    usage::resident,
};

/// The first minute is left out, since caches and heaps are still filling.
const MINUTES: [u64; 3] = [2, 6, 10];
pub const GATEWAY: [Measure; 3] = [
    median("The gateway's memory, minute 2", "MB"),
    median("The gateway's memory, minute 6", "MB"),
    median("The gateway's memory, minute 10", "MB"),
];
pub const PAGE: [Measure; 3] = [
    median("The page's memory, minute 2", "MB"),
    median("The page's memory, minute 6", "MB"),
    median("The page's memory, minute 10", "MB"),
];
const NODES: [Measure; 3] = [
    median("DOM nodes, detached ones too, minute 2", ""),
    median("DOM nodes, detached ones too, minute 6", ""),
    median("DOM nodes, detached ones too, minute 10", ""),
];

pub async fn measure(fleet: &Fleet, figures: &mut Figures) {
    let gateway = fleet.serve().await;
    let page = Page::start().await;
    page.open_list(&gateway, fleet.size).await;
    let began = Instant::now();
    let churn = Churn::of_list(fleet);
    let mut round = 0;
    while began.elapsed() < Duration::from_secs(600) {
        use_list(fleet, &page, |_, _| ()).await;
        // Leaving the list frees whatever it has kept, and so would hide a leak in it.
        if began.elapsed() < Duration::from_secs(240) {
            visit_a_function(&page, round).await;
        }
        create_and_delete_functions(fleet, &page, round).await;
        round += 1;

        // The last round ends after the ten minutes.
        let minute = (began.elapsed().as_secs() / 60 + 1).min(10);
        let in_gateway = resident(gateway.process_id());
        let in_page = page.megabytes().await;
        let counters = page.devtools("Memory.getDOMCounters", serde_json::json!({})).await;
        let nodes = counters["nodes"].as_f64().unwrap();
        eprintln!(
            "         minute {minute}: gateway {in_gateway:.1} MB, page {in_page:.1} MB, {nodes} nodes"
        );
        if let Some(stage) = MINUTES.iter().position(|each| *each == minute) {
            figures.record(GATEWAY[stage], in_gateway);
            figures.record(PAGE[stage], in_page);
            figures.record(NODES[stage], nodes);
            figures.end_run();
        }
    }
    churn.stop(figures).await;
}

async fn visit_a_function(page: &Page, round: usize) {
    let link = format!("tbody tr:nth-child({}) a", round % 5 + 1);
    page.click(&link, "() => probe.text('.board h2')").await;
    pause().await;
    page.browser.driver.back().await.unwrap();
    page.number("probe.painted(probe.hasVerdicts)").await;
}

/// The functions' names are never used again, so that whatever is kept for each would add up.
async fn create_and_delete_functions(fleet: &Fleet, page: &Page, round: usize) {
    let name = |number| Name {
        namespace: objects::namespace(0),
        name: format!("passing-{round}-{number}"),
    };
    let functions = Vec::from_iter((0..10).map(name));
    let total = page.number("probe.total()").await as usize;
    for function in &functions {
        fleet.admin.create_function(function, 1).await;
    }
    page.number(&format!("probe.painted(() => probe.total() == {})", total + functions.len()))
        .await;
    for function in &functions {
        for (plural, name) in [
            ("services", function.name.clone()),
            ("revisions", function.revision(1)),
            ("pods", function.pod(1, 0)),
        ] {
            let deletion = path(function, plural, &name) + "?gracePeriodSeconds=0";
            fleet.admin.send(Method::DELETE, &deletion, None).await;
        }
    }
    page.number(&format!("probe.painted(() => probe.total() == {total})")).await;
}
