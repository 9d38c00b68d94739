//! Measures the release binary in a real browser, beside kubectl, on a real API server. Linux only.
//!
//! The figures so far go to standard error, and the tables of `docs/performance.md` to standard
//! output.

mod churn;
mod figures;
mod fleet;
mod objects;
mod page;
mod parts;
mod targets;
mod usage;

use std::{process::ExitCode, time::Instant};

use figures::Figures;
use fleet::Fleet;

const USAGE: &str = "\
usage: cargo xtask bench [--sizes 100,1000,10000] [PART]...

With no cluster:
  wrappers   the node.js and Python wrappers, beside a bare server and their peers
At each size:
  open       the list from a cold gateway and in a second tab, `funcboard list`, and kubectl
At the largest size:
  interact   typing, sorting, scrolling and changes, during 50 changes a second
  viewers    200 viewers against one
  invoke     what the gateway adds to a call
  deploy     1,000 unchanged functions with schedules and secrets, beside 100 and kubectl apply
  crowded    the page of a function with 1,000 revisions and 500 pods
  neighbours the samples that one function's charts read, with 5,000 others in Prometheus
  flood      the logs of a function that writes 5,000 lines a second
  editor     typing in 64 KiB of code, beside a bare text area
  soak       ten minutes of churn and use; the only part that runs only when named";

const PARTS: [&str; 11] = [
    "open",
    "wrappers",
    "interact",
    "viewers",
    "invoke",
    "deploy",
    "crowded",
    "neighbours",
    "flood",
    "editor",
    "soak",
];
/// Each figure is the median of this many runs, or a percentile of all their samples.
pub const RUNS: usize = 5;

#[derive(Debug, PartialEq)]
struct Plan {
    /// The sizes ascend, since the cluster only grows.
    sizes: Vec<usize>,
    parts: Vec<&'static str>,
}

impl Plan {
    fn parse(mut arguments: impl Iterator<Item = String>) -> Option<Self> {
        let mut plan = Self { sizes: vec![100, 1_000, 10_000], parts: Vec::new() };
        while let Some(argument) = arguments.next() {
            if argument == "--sizes" {
                plan.sizes = parse_sizes(&arguments.next()?)?;
            } else {
                plan.parts.push(PARTS.into_iter().find(|part| *part == argument)?);
            }
        }
        if plan.parts.is_empty() {
            plan.parts.extend(PARTS.into_iter().filter(|part| *part != "soak"));
        }
        plan.sizes.sort();
        plan.sizes.dedup();
        Some(plan)
    }

    /// Only `open` runs at the sizes below the largest.
    fn parts_at(&self, size: usize) -> impl Iterator<Item = &'static str> {
        let is_largest = self.sizes.last() == Some(&size);
        let possible: &[&str] = if is_largest { &PARTS } else { &["open"] };
        possible.iter().copied().filter(|part| self.parts.contains(part))
    }
}

fn parse_sizes(list: &str) -> Option<Vec<usize>> {
    let mut sizes = Vec::new();
    for text in list.split(',') {
        let size: usize = text.parse().ok()?;
        if size < 100 {
            return None;
        }
        sizes.push(size);
    }
    Some(sizes)
}

#[tokio::main]
async fn main() -> ExitCode {
    let Some(plan) = Plan::parse(std::env::args().skip(1)) else {
        eprintln!("{USAGE}\n\nA size is at least 100.");
        let asked_for_help = std::env::args().any(|argument| argument == "--help");
        return if asked_for_help { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    };
    let began = Instant::now();
    let mut figures = Figures::default();
    if plan.parts == ["wrappers"] {
        parts::wrappers::measure(&mut figures);
        println!("{}\n{}", targets::table(&figures), figures.table());
        return ExitCode::SUCCESS;
    }
    let mut fleet = Fleet::start().await;
    for &size in &plan.sizes {
        for part in plan.parts_at(size) {
            eprintln!("[{:>4} s] {size} functions: {part}", began.elapsed().as_secs());
            fleet.grow_to(size).await;
            figures.begin(size);
            match part {
                "open" => parts::open::measure(&fleet, &mut figures).await,
                "wrappers" => parts::wrappers::measure(&mut figures),
                "interact" => parts::interact::measure(&fleet, &mut figures).await,
                "viewers" => parts::viewers::measure(&fleet, &mut figures).await,
                "invoke" => parts::invoke::measure(&fleet, &mut figures).await,
                "deploy" => parts::deploy::measure(&fleet, &mut figures).await,
                "crowded" => parts::crowded::measure(&fleet, &mut figures).await,
                "neighbours" => parts::neighbours::measure(&fleet, &mut figures).await,
                "flood" => parts::flood::measure(&mut figures).await,
                "editor" => parts::editor::measure(&mut figures).await,
                _ => parts::soak::measure(&fleet, &mut figures).await,
            }
            // The figures so far are shown, since a later part may fail or be interrupted.
            eprintln!("{}", figures.table());
        }
    }
    println!("{}\n{}\n{}", targets::table(&figures), figures.table(), fleet.describe().await);
    println!("The run took {} minutes.", began.elapsed().as_secs().div_ceil(60));
    ExitCode::SUCCESS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(line: &str) -> Option<Plan> {
        Plan::parse(line.split_whitespace().map(String::from))
    }

    #[test]
    fn the_soak_runs_only_when_named() {
        assert!(!plan("").unwrap().parts.contains(&"soak"));
    }

    #[test]
    fn the_soak_runs_only_at_the_largest_size() {
        let named = plan("soak --sizes 500,100 open").unwrap();
        assert_eq!(Vec::from_iter(named.parts_at(100)), ["open"]);
        assert_eq!(Vec::from_iter(named.parts_at(500)), ["open", "soak"]);
    }

    #[test]
    fn wrong_arguments_are_refused() {
        assert_eq!(["--sizes", "--sizes 5", "other"].map(plan), [None, None, None]);
    }
}
