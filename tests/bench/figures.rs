//! The samples of a run, and their table.

use std::collections::{BTreeMap, BTreeSet};

use crate::usage::load_average;

#[derive(Clone, Copy, PartialEq)]
pub struct Measure {
    label: &'static str,
    unit: &'static str,
    percentile: usize,
}

pub const fn median(label: &'static str, unit: &'static str) -> Measure {
    Measure { label, unit, percentile: 50 }
}

pub const fn p95(label: &'static str) -> Measure {
    Measure { label, unit: "ms", percentile: 95 }
}

#[derive(Default)]
pub struct Figures {
    size: usize,
    /// The measures are in the order in which they were first recorded. Each has its samples by
    /// size.
    samples: Vec<(Measure, BTreeMap<usize, Vec<f64>>)>,
    loads: BTreeMap<usize, Vec<f64>>,
}

impl Figures {
    pub fn begin(&mut self, size: usize) {
        self.size = size;
    }

    pub fn record(&mut self, measure: Measure, sample: f64) {
        let known = self.samples.iter().position(|(each, _)| *each == measure);
        let position = match known {
            Some(position) => position,
            None => {
                self.samples.push((measure, BTreeMap::new()));
                self.samples.len() - 1
            }
        };
        let (_, by_size) = &mut self.samples[position];
        by_size.entry(self.size).or_default().push(sample);
    }

    /// Notes the machine's load.
    pub fn end_run(&mut self) {
        eprintln!("         load {:.1}", load_average());
        self.loads.entry(self.size).or_default().push(load_average());
    }

    pub fn sizes(&self) -> BTreeSet<usize> {
        self.samples.iter().flat_map(|(_, by_size)| by_size.keys().copied()).collect()
    }

    pub fn get(&self, measure: Measure, size: usize) -> Option<f64> {
        let (_, by_size) = self.samples.iter().find(|(each, _)| *each == measure)?;
        Some(percentile(by_size.get(&size)?, measure.percentile))
    }

    pub fn table(&self) -> String {
        let sizes = self.sizes();
        let mut table = table_row("Functions", &sizes, |size| Some(number(size as f64)));
        table += &format!("|---|{}\n", "--:|".repeat(sizes.len()));
        for &(measure, _) in &self.samples {
            let suffix = if measure.percentile == 95 { ", p95" } else { "" };
            let label = format!("{}{suffix}", measure.label);
            table += &table_row(&label, &sizes, |size| self.figure_cell(measure, size));
        }
        let label = "Load average after each run: least, median, most";
        table += &table_row(label, &sizes, |size| self.load_cell(size));
        table
    }

    fn figure_cell(&self, measure: Measure, size: usize) -> Option<String> {
        let figure = number(self.get(measure, size)?);
        Some(format!("{figure} {}", measure.unit).trim().to_owned())
    }

    fn load_cell(&self, size: usize) -> Option<String> {
        let loads = self.loads.get(&size)?;
        let figures = [0, 50, 100].map(|percent| format!("{:.1}", percentile(loads, percent)));
        Some(figures.join(", "))
    }
}

/// Returns a row of a Markdown table, with a cell for each size.
fn table_row(
    label: &str,
    sizes: &BTreeSet<usize>,
    cell: impl Fn(usize) -> Option<String>,
) -> String {
    let mut row = format!("| {label} |");
    for &size in sizes {
        row += &format!(" {} |", cell(size).unwrap_or_default());
    }
    row + "\n"
}

/// The percentile is by nearest rank, so it is always one of the samples.
fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100).saturating_sub(1)]
}

/// Writes thousands with commas, and keeps two decimals only for a fraction below ten.
pub fn number(value: f64) -> String {
    let whole = value.round() as i64;
    if whole >= 1_000 {
        format!("{},{:03}", number((whole / 1_000) as f64), whole % 1_000)
    } else if whole >= 10 || value.fract() == 0.0 {
        whole.to_string()
    } else {
        format!("{value:.2}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let hundred: Vec<_> = (1..=100).rev().map(f64::from).collect();
        assert_eq!([0, 50, 95, 100].map(|at| percentile(&hundred, at)), [1.0, 50.0, 95.0, 100.0]);
        assert_eq!(percentile(&[9.0, 1.0, 4.0, 2.0, 3.0], 50), 3.0);
    }

    #[test]
    fn numbers_are_written_to_suit_their_size() {
        assert_eq!([0.126, 3.0, 12.4, 10_004.0].map(number), ["0.13", "3", "12", "10,004"]);
    }
}
