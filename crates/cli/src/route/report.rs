//! Prints the trials, for people or for scripts.

use serde_json::{Value, json};
use weft_routing::quality::Quality;
use weft_routing::{DestinationKind, Problem};

use super::addresses::LidSource;
use super::trial::Trial;
use crate::{Failure, print};

const HEADINGS: [&str; 7] = ["Engine", "Verdict", "Mean hops", "Most hops", "Busiest link", "Bandwidth", "Seconds"];

/// Prints each row as its trial ends, since one may take minutes.
pub(super) fn table(
    problem: &Problem,
    lids: LidSource,
    trials: impl Iterator<Item = Trial>,
) -> Result<Vec<Trial>, Failure> {
    print(&format!("{}\n\n{}", summary(problem, lids), line(HEADINGS.map(String::from))))?;
    let trials: Vec<Trial> = trials.map(|trial| print(&row(&trial)).map(|()| trial)).collect::<Result<_, _>>()?;
    let notes = trials.iter().flat_map(|trial| {
        trial.remarks.iter().cloned().chain(trial.reason()).map(|note| format!("{}: {note}\n", trial.engine))
    });
    let notes = String::from_iter(notes);
    if !notes.is_empty() {
        print(&format!("\n{notes}"))?;
    }
    Ok(trials)
}

pub(super) fn json(trials: impl Iterator<Item = Trial>) -> Result<Vec<Trial>, Failure> {
    let trials = Vec::from_iter(trials);
    let object = |trial: &Trial| {
        json!({
            "engine": trial.engine.name(),
            "verdict": trial.verdict(),
            "reason": trial.reason(),
            "mean_hops": trial.quality.map(|quality| quality.mean_isls),
            "most_hops": trial.quality.map(|quality| quality.max_isls),
            "busiest_link": trial.quality.map(|quality| quality.busiest),
            "bandwidth": trial.quality.map(|quality| quality.bandwidth),
            "seconds": trial.time.as_secs_f64(),
        })
    };
    print(&format!("{:#}\n", Value::from_iter(trials.iter().map(object))))?;
    Ok(trials)
}

fn summary(&Problem { graph, destinations, .. }: &Problem, lids: LidSource) -> String {
    let hca_ports = destinations.iter().filter(|destination| destination.kind != DestinationKind::Switch).count();
    let isls = graph.switches().map(|switch| graph.isls(switch).len()).sum::<usize>() / 2;
    let count: usize = destinations.iter().map(|destination| destination.lids.lids().count()).sum();
    let source = match lids {
        LidSource::File => "from the file",
        LidSource::Assigned => "assigned",
    };
    format!("Switches: {}, HCA ports: {hca_ports}, ISLs: {isls}, LIDs: {count} ({source})", graph.switch_count())
}

fn row(trial: &Trial) -> String {
    let figure = |show: fn(Quality) -> String| trial.quality.map_or("-".into(), show);
    line([
        trial.engine.to_string(),
        trial.verdict().into(),
        figure(|quality| format!("{:.2}", quality.mean_isls)),
        figure(|quality| quality.max_isls.to_string()),
        figure(|quality| quality.busiest.to_string()),
        figure(|quality| format!("{:.3}", quality.bandwidth)),
        format!("{:.3}", trial.time.as_secs_f64()),
    ])
}

fn line([engine, verdict, mean, most, busiest, bandwidth, time]: [String; HEADINGS.len()]) -> String {
    format!("{engine:<6}  {verdict:<21}  {mean:>9}  {most:>9}  {busiest:>12}  {bandwidth:>9}  {time:>7}\n")
}
