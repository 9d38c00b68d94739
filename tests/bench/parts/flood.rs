//! The logs of a function that writes 5,000 lines a second, on the local cluster.

use std::time::{Duration, Instant};

use funcboard_tests::gateway::Home;

use super::interact::pause;
use crate::{
    figures::{Figures, Measure, median, p95},
    page::Page,
};

pub const EARLY: Measure = median("The page's memory, 20 seconds into a flood of logs", "MB");
pub const LATE: Measure = median("The page's memory, a minute later", "MB");
const RATE: Measure = median("Lines received meanwhile", "a second");
const KEYSTROKE: Measure = p95("A keystroke in the logs' search, during the flood");

const SOURCE: &str = "
    const began = Date.now();
    let written = 0;
    setInterval(() => { while (written < (Date.now() - began) * 5) console.log('line', written++) }, 20);
    module.exports = () => 'ok';";
const LAST_LINE: &str = "Number(probe.text('.log > div > :last-child').split(' ').pop())";

pub async fn measure(figures: &mut Figures) {
    let home = Home::empty();
    home.write("serverless.yml", "service: s\nfunctions:\n  noisy: {scale: {min: 1}}\n");
    home.write("functions/noisy/index.js", SOURCE);
    let gateway = home.serve(&["--local", "."]).await;
    let page = Page::start().await;
    let has_lines = format!("{LAST_LINE} > 0");
    page.open(&gateway, "/functions/local/default/s-noisy?tab=logs", &[&has_lines]).await;

    tokio::time::sleep(Duration::from_secs(20)).await;
    figures.record(EARLY, page.megabytes().await);
    let began = Instant::now();
    let first_line = page.number(LAST_LINE).await;
    tokio::time::sleep(Duration::from_secs(60)).await;
    figures.record(LATE, page.megabytes().await);
    let lines_received = page.number(LAST_LINE).await - first_line;
    figures.record(RATE, lines_received / began.elapsed().as_secs_f64());

    // No line has an x, so each key empties the view or fills it again.
    page.focus(".logs input[type=search]").await;
    let shows_lines = "() => probe.text('.log').includes('line ')";
    for key in [Some('x'), None].repeat(50) {
        pause().await;
        figures.record(KEYSTROKE, page.press(key, shows_lines).await);
    }
    figures.end_run();
}
