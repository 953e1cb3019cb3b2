//! The links that began to show errors in a reading of the counters.

use weft_fabric::Topology;
use weft_mad::pm::Counter;
use weft_perfmgr::Report;

use super::wording::some_of;
use super::{Cable, Event, EventKind, Events};
use crate::operator::link_errors::ErringLink;
use crate::operator::naming::Names;

/// More at once have a common cause, such as a failing switch.
const MOST_APART: usize = 3;

impl Events {
    pub fn note_counters(&self, report: &Report, topology: &Topology) {
        if report.onsets.is_empty() {
            return;
        }
        let names = Names::new(topology);
        let links = report.onsets.iter().filter_map(|&end| ErringLink::at(end, report, &names, Counter::is_link_error));
        let links = Vec::from_iter(links);
        for links in links.chunks(if links.len() > MOST_APART { links.len() } else { 1 }) {
            let cables = Vec::from_iter(links.iter().map(|link| Cable::between(link.ends.clone())));
            let message = match links {
                [only] => only.sentence("has begun to show errors"),
                _ => format!("{} links have begun to show errors: {}", links.len(), some_of(&cables, links.len())),
            };
            self.record(Event::new(EventKind::LinkErrors, message).with_cables(cables));
        }
    }
}
