//! Events for the links whose counters have gone above their thresholds in a reading.

use weft_api::event::{Cable, Event, EventKind};
use weft_fabric::Topology;
use weft_perfmgr::{CounterReport, Symptom};

use super::incident::MAX_SEPARATE_EVENTS;
use super::wording::some_of;
use crate::naming::Names;
use crate::symptoms::{AffectedLink, noun};

pub fn events(report: &CounterReport, topology: &Topology) -> Vec<Event> {
    if report.onsets.is_empty() {
        return Vec::new();
    }
    let links = AffectedLink::among(report.onsets.iter().copied(), report, &Names::new(topology));
    let by_symptom = links.chunk_by(|one, next| one.symptom == next.symptom);
    let links_per_event = |count: usize| if count > MAX_SEPARATE_EVENTS { count } else { 1 };
    by_symptom.flat_map(|links| links.chunks(links_per_event(links.len()))).map(event).collect()
}

fn event(links: &[AffectedLink]) -> Event {
    let cables = Vec::from_iter(links.iter().map(|link| Cable::between(link.ends.clone())));
    let symptom = links[0].symptom;
    let message = match links {
        [only] => only.sentence(),
        _ => format!("{} links have {}: {}", links.len(), noun(symptom), some_of(&cables, links.len())),
    };
    let kind = match symptom {
        Symptom::LinkErrors => EventKind::LinkErrors,
        Symptom::Discards => EventKind::Discards,
        Symptom::Congestion => EventKind::Congestion,
    };
    Event::new(kind, message).with_cables(cables)
}
