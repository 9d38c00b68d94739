//! Using the list while the cluster changes.

use std::time::Duration;

use crate::{
    RUNS,
    churn::Churn,
    figures::{Figures, Measure, p95},
    fleet::Fleet,
    objects::Name,
    page::Page,
};

pub const KEYSTROKE: Measure = p95("A keystroke in the filter");
pub const SORT: Measure = p95("A sort");
pub const SCROLL: Measure = p95("A scroll that replaces every row");
pub const BARE_SCROLL: Measure = p95("A scroll of a page with one line of text");
const COPY_KEYSTROKE: Measure = p95("A keystroke in a copy of the list without the app");
const COPY_SCROLL: Measure = p95("A scroll of that copy");
pub const CHANGE: Measure = p95("A change in the cluster, to the screen");

/// In each run. A round has four samples of each measure.
pub const ROUNDS: usize = 5;
const KEYS: [Option<char>; 4] = [Some('1'), Some('2'), None, None];
const SCROLLS: [i32; 4] = [2_000, 2_000, -2_000, -2_000];

pub async fn measure(fleet: &Fleet, figures: &mut Figures) {
    let page = Page::start().await;
    for _ in 0..RUNS {
        let gateway = fleet.serve().await;
        page.open_list(&gateway, fleet.size).await;
        let churn = Churn::of_list(fleet);
        for _ in 0..ROUNDS {
            use_list(fleet, &page, |measure, sample| figures.record(measure, sample)).await;
        }
        use_copy_of_list(&page, figures).await;
        scroll_bare_page(&page, figures).await;
        churn.stop(figures).await;
        figures.end_run();
    }
}

/// The same elements and styles, with a script that only writes new names. No app that draws these
/// rows can be quicker.
async fn use_copy_of_list(page: &Page, figures: &mut Figures) {
    let copy = page.browser.script("return probe.copy()").await;
    page.open_blank(&format!("probe.showCopy({copy})")).await;
    let first_name = "() => probe.text('tbody a')";
    for _ in 0..ROUNDS {
        page.focus("input[type=search]").await;
        for key in KEYS {
            pause().await;
            figures.record(COPY_KEYSTROKE, page.press(key, first_name).await);
        }
        for pixels in SCROLLS {
            pause().await;
            figures.record(COPY_SCROLL, page.scroll(pixels, first_name).await);
        }
    }
}

/// What the browser itself takes on this machine, with the app out of the way.
async fn scroll_bare_page(page: &Page, figures: &mut Figures) {
    let setup = "document.body.style.height = '9000px'; onscroll = () => (document.body.textContent = scrollY)";
    page.open_blank(setup).await;
    for pixels in SCROLLS.repeat(ROUNDS) {
        pause().await;
        figures.record(BARE_SCROLL, page.scroll(pixels, "() => probe.text('body')").await);
    }
}

/// As a quick person would. It is no multiple of a frame or of the gateway's pace.
pub async fn pause() {
    tokio::time::sleep(Duration::from_millis(113)).await;
}

/// One round, which leaves the list as it found it.
pub async fn use_list(fleet: &Fleet, page: &Page, mut record: impl FnMut(Measure, f64)) {
    page.focus("input[type=search]").await;
    // Each key changes the count. Most rows match neither search, and so have all their text
    // searched.
    for key in KEYS {
        pause().await;
        record(KEYSTROKE, page.press(key, "probe.total").await);
    }
    // These are Status, 5xx, Deployed, and Function again.
    for column in [1, 6, 9, 2] {
        pause().await;
        record(
            SORT,
            page.click(
                &format!("th:nth-child({column}) button"),
                "() => probe.text('th[aria-sort]')",
            )
            .await,
        );
    }
    for pixels in SCROLLS {
        pause().await;
        record(
            SCROLL,
            page.scroll(pixels, "() => document.querySelector('tbody tr').ariaRowIndex").await,
        );
    }
    for _ in 0..4 {
        pause().await;
        record(CHANGE, page.time_change(fleet, &Name::of(0)).await);
    }
}
