//! Medians of several runs, as Markdown tables.

use std::time::Duration;

use crate::Fabric;
use crate::common::Sm;

/// What one run has measured. Every run gives the same names in the same order.
#[derive(Default)]
pub(crate) struct Figures(Vec<(String, f64)>);

impl Figures {
    pub(crate) fn add(&mut self, name: impl Into<String>, value: f64) {
        self.0.push((name.into(), value));
    }

    pub(crate) fn count(&mut self, name: impl Into<String>, count: u64) {
        self.add(name, count as f64);
    }

    pub(crate) fn time(&mut self, name: &str, time: Duration) {
        self.add(format!("{name}, s"), time.as_secs_f64());
    }

    pub(crate) fn get(&self, name: &str) -> f64 {
        self.0.iter().find(|figure| figure.0 == name).unwrap_or_else(|| panic!("{name} was not measured")).1
    }

    pub(crate) fn median_of(runs: impl IntoIterator<Item = Self>) -> Self {
        let runs = Vec::from_iter(runs);
        let median = |row: usize| {
            let mut values = Vec::from_iter(runs.iter().map(|run| run.0[row].1));
            values.sort_by(f64::total_cmp);
            values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
        };
        Self(runs[0].0.iter().enumerate().map(|(row, (name, _))| (name.clone(), median(row))).collect())
    }

    pub(crate) fn print(&self, title: &str) {
        print_table(title, &["Figure", "Value"], self.0.iter().map(|(name, value)| (name.as_str(), vec![*value])));
    }
}

/// Prints both SMs' medians, and returns weftsm's. The SMs take turns, so that a drift of the machine affects both.
pub(crate) fn compare(title: &str, fabric: &Fabric, runs: usize, run: impl Fn(Sm) -> Figures) -> Figures {
    let announced = |sm, number| {
        eprintln!("{title}: {sm:?}, run {number} of {runs}");
        run(sm)
    };
    let (ours, theirs): (Vec<_>, Vec<_>) =
        (1..=runs).map(|number| (announced(Sm::Weftsm, number), announced(Sm::OpenSm, number))).unzip();
    let [ours, theirs] = [ours, theirs].map(Figures::median_of);
    let rows = ours.0.iter().zip(&theirs.0);
    let rows = rows.map(|((name, ours), (_, theirs))| (name.as_str(), vec![*ours, *theirs, theirs / ours]));
    print_table(&format!("{title}, {}", fabric.name), &["Figure", "weftsm", "OpenSM", "OpenSM / weftsm"], rows);
    ours
}

pub(crate) fn print_table<'a>(title: &str, headings: &[&str], rows: impl Iterator<Item = (&'a str, Vec<f64>)>) {
    let mut lines = vec![Vec::from_iter(headings.iter().map(|&heading| heading.to_owned()))];
    lines
        .extend(rows.map(|(name, values)| [name.to_owned()].into_iter().chain(values.into_iter().map(show)).collect()));
    let width = |column: usize| lines.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..headings.len()).map(width));
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    println!("{title}\n");
    for cells in lines {
        let values = cells.iter().zip(&widths).skip(1).map(|(cell, &width)| format!(" {cell:>width$} |"));
        println!("| {:<1$} |{2}", cells[0], widths[0], String::from_iter(values));
    }
    println!();
}

/// Prints an integer in full, and any other value with at least three significant digits.
fn show(value: f64) -> String {
    if !value.is_finite() {
        return "-".into();
    }
    let decimals = if value.fract() == 0.0 { 0 } else { (2.0 - value.abs().log10().floor()) as usize };
    format!("{value:.decimals$}")
}
