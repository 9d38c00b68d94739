//! Getting the list: in the page, on the command line, and with kubectl. They take turns, to share
//! any noise.

use std::time::{Duration, Instant};

use funcboard_tests::{eventually, gateway::binary};
use futures_util::future::join_all;

use crate::{
    RUNS,
    figures::{Figures, Measure, median},
    fleet::Fleet,
    page::Page,
    usage::{milliseconds, peak, timed},
};

pub const KUBECTL: Measure = median("`kubectl get ksvc -A`", "ms");
pub const KUBECTL_BOTH: Measure = median("`kubectl get ksvc,revisions -A`", "ms");
pub const KUBECTL_BOTH_MEMORY: Measure = median("Its peak memory", "MB");
pub const DOWNLOAD: Measure =
    median("The API server's four lists, to a client that discards them", "ms");
pub const LIST: Measure = median("`funcboard list`", "ms");
const LIST_MEMORY: Measure = median("Peak memory of `funcboard list`", "MB");
const HEADING: Measure = median("Cold gateway, to the page's heading", "ms");
pub const FIRST_ROWS: Measure = median("Cold gateway, to the first rows", "ms");
pub const ALL_ROWS: Measure = median("Cold gateway, to all rows with their verdicts", "ms");
pub const SECOND_TAB: Measure = median("A second tab, to all rows", "ms");
pub const MEMORY: Measure = median("The gateway's peak memory", "MB");
pub const PAGE_MEMORY: Measure = median("The page's memory", "MB");
pub const ELEMENTS: Measure = median("DOM elements", "");
pub const QUERIES: Measure = median("Prometheus queries for the first screen", "");
pub const APP_SIZE: Measure = median("The app over the wire", "kB");
pub const REFETCHED: Measure = median("Its files fetched again by the second tab", "kB");

const FILES: &str =
    "performance.getEntriesByType('resource').filter(it => !it.name.includes('/api/'))";

pub async fn measure(fleet: &Fleet, figures: &mut Figures) {
    let home = fleet.home();
    let page = Page::start().await;
    let list = async |program: &std::ffi::OsStr, arguments: &str, rows: usize| {
        let finished = timed(home.command(program).args(arguments.split(' '))).await;
        assert_eq!(
            finished.output.lines().filter(|line| line.contains("team-")).count(),
            rows,
            "{arguments}"
        );
        finished
    };
    // kubectl keeps what it has discovered of the API, so it is measured with that in hand.
    timed(home.command("kubectl").args(["get", "ksvc,revisions", "-n", "default"])).await;
    for _ in 0..RUNS {
        figures.record(
            KUBECTL,
            list("kubectl".as_ref(), "get ksvc -A", fleet.size).await.milliseconds,
        );
        let both = list("kubectl".as_ref(), "get ksvc,revisions -A", 2 * fleet.size).await;
        figures.record(KUBECTL_BOTH, both.milliseconds);
        figures.record(KUBECTL_BOTH_MEMORY, both.peak_megabytes);
        let ours = list(binary().as_ref(), "list", fleet.size).await;
        figures.record(LIST, ours.milliseconds);
        figures.record(LIST_MEMORY, ours.peak_megabytes);
        figures.record(DOWNLOAD, download_lists(fleet).await);
        open_two_tabs(fleet, &page, figures).await;
        figures.end_run();
    }
}

/// Fetches what the gateway needs for the verdicts, all at once and compressed as it does, and reads
/// none of it. No client can have the verdicts sooner.
async fn download_lists(fleet: &Fleet) -> f64 {
    let began = Instant::now();
    let paths = [
        "/apis/serving.knative.dev/v1/services?resourceVersion=0",
        "/apis/serving.knative.dev/v1/revisions?resourceVersion=0&labelSelector=serving.knative.dev/service",
        "/api/v1/pods?resourceVersion=0&labelSelector=serving.knative.dev/service",
        "/api/v1/events?resourceVersion=0&fieldSelector=type%3DWarning",
    ];
    join_all(paths.map(|path| fleet.admin.download(path))).await;
    milliseconds(began)
}

/// Each gateway has a port of its own, so the browser has nothing of it in its cache.
async fn open_two_tabs(fleet: &Fleet, page: &Page, figures: &mut Figures) {
    let kilobytes = async |entries: &str| {
        page.number(&format!("{entries}.reduce((sum, it) => sum + it.transferSize, 0)")).await / 1e3
    };
    let gateway = fleet.serve().await;
    let queries = fleet.prometheus.queries().await;
    let times = page.open_list(&gateway, fleet.size).await;
    figures.record(HEADING, times.heading);
    figures.record(FIRST_ROWS, times.first_rows);
    figures.record(ALL_ROWS, times.all_rows);
    page.number("probe.painted(() => document.querySelector('.sparkline'))").await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    let queries = fleet.prometheus.queries().await - queries;

    let driver = &page.browser.driver;
    let first_tab = driver.window().await.unwrap();
    let elements = page.number("document.querySelectorAll('*').length").await;
    let page_memory = page.megabytes().await;
    let app_size =
        kilobytes(FILES).await + kilobytes("performance.getEntriesByType('navigation')").await;
    driver.switch_to_window(driver.new_tab().await.unwrap()).await.unwrap();
    figures.record(SECOND_TAB, page.open_list(&gateway, fleet.size).await.all_rows);
    figures.record(MEMORY, peak(gateway.process_id()).unwrap());
    figures.record(PAGE_MEMORY, page_memory);
    figures.record(ELEMENTS, elements);
    figures.record(QUERIES, queries as f64);
    figures.record(APP_SIZE, app_size);
    figures.record(REFETCHED, kilobytes(FILES).await);
    driver.close_window().await.unwrap();
    eventually(async || {
        driver.switch_to_window(first_tab.clone()).await.map_err(|error| error.to_string())
    })
    .await;
    page.browser.go("about:blank").await;
}
