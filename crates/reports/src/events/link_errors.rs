//! The links that began to show errors in a reading of the counters.

use weft_api::event::{Cable, Event, EventKind};
use weft_fabric::Topology;
use weft_mad::pm::Counter;
use weft_perfmgr::CounterReport;

use super::wording::some_of;
use crate::link_errors::ErringLink;
use crate::naming::Names;

/// More links than this at once probably have a common cause, such as a failing switch, and make one event.
const MAX_SEPARATE_EVENTS: usize = 3;

pub fn events(report: &CounterReport, topology: &Topology) -> Vec<Event> {
    if report.new_link_errors.is_empty() {
        return Vec::new();
    }
    let names = Names::new(topology);
    let links =
        report.new_link_errors.iter().filter_map(|&end| ErringLink::at(end, report, &names, Counter::is_link_error));
    let links = Vec::from_iter(links);
    let links_per_event = if links.len() > MAX_SEPARATE_EVENTS { links.len() } else { 1 };
    links.chunks(links_per_event).map(event).collect()
}

fn event(links: &[ErringLink]) -> Event {
    let cables = Vec::from_iter(links.iter().map(|link| Cable::between(link.ends.clone())));
    let message = match links {
        [only] => only.sentence("has begun to show errors"),
        _ => format!("{} links have begun to show errors: {}", links.len(), some_of(&cables, links.len())),
    };
    Event::new(EventKind::LinkErrors, message).with_cables(cables)
}
