//! Finds the ports that report errors on their link without a pause.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_mad::{Lid, Moment, Notice, PortNum};

use super::tells_of_link_errors;

/// Both are OpenSM's.
const TRAPS_IN_A_ROW: u32 = 250;
const PAUSE: Duration = Duration::from_secs(5);
/// Further ports are counted once some of these have gone quiet, or have been disabled.
const MAX_WATCHED: usize = 1024;

#[derive(Clone, Copy, Debug)]
struct Run {
    traps: u32,
    last: Moment,
}

#[derive(Debug, Default)]
pub struct Babblers(BTreeMap<(Lid, PortNum), Run>);

impl Babblers {
    /// Counts a trap. Returns whether it completes a run, after which the count starts again.
    pub fn is_babbling(&mut self, notice: &Notice, source: Lid, now: Moment) -> bool {
        if !tells_of_link_errors(notice) {
            return false;
        }
        let (port, goes_on) = ((source, notice.port_number()), |run: &Run| now - run.last < PAUSE);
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
