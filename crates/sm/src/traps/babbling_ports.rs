//! Finds babbling ports: those that send traps about link errors without a pause.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_mad::{Lid, Moment, Notice, PortNum};

use super::reports_link_errors;

/// This threshold and the pause are OpenSM's.
const TRAPS_IN_A_ROW: u32 = 250;
const PAUSE: Duration = Duration::from_secs(5);
/// Further ports are counted only once some of the watched ones have gone quiet, or have been disabled.
const MAX_WATCHED: usize = 1024;

#[derive(Clone, Copy, Debug)]
struct Run {
    traps: u32,
    last: Moment,
}

#[derive(Debug, Default)]
pub(crate) struct BabblingPorts(BTreeMap<(Lid, PortNum), Run>);

impl BabblingPorts {
    /// Counts a trap. Returns whether the port has now reached the threshold, after which its count starts again.
    pub(crate) fn count_trap(&mut self, notice: &Notice, source: Lid, now: Moment) -> bool {
        if !reports_link_errors(notice) {
            return false;
        }
        let port = (source, notice.port_number());
        let goes_on = |run: &Run| now - run.last < PAUSE;
        let traps = self.0.remove(&port).filter(goes_on).map_or(0, |run| run.traps) + 1;
        if self.0.len() >= MAX_WATCHED {
            self.0.retain(|_, run| goes_on(run));
        }
        if traps < TRAPS_IN_A_ROW && self.0.len() < MAX_WATCHED {
            self.0.insert(port, Run { traps, last: now });
        }
        traps >= TRAPS_IN_A_ROW
    }
}
