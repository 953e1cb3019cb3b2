//! Counts each port's traps about link errors, to find the ports that are unhealthy and those that babble.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_mad::{Lid, Moment, Notice, PortNum};

use super::reports_link_errors;
use crate::sweep_triggers::MAX_WATCHED_PORTS;

/// The two thresholds, the pause and the time to recover are OpenSM's.
const UNHEALTHY_AT: u32 = 11;
const BABBLING_AT: u32 = 250;
const PAUSE: Duration = Duration::from_secs(5);
/// An unhealthy port is healthy again after this long without a trap.
const RECOVERY: Duration = Duration::from_secs(60);
/// An unhealthy port is reported no more often than this, since each report starts a sweep.
const REPORT_INTERVAL: Duration = Duration::from_secs(5);

/// What a trap has shown about its port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Verdict {
    /// The port has become unhealthy, or still is and is due to be reported again.
    pub is_unhealthy: bool,
    /// The port has reached the threshold for babbling, after which its count starts again.
    pub is_babbling: bool,
}

#[derive(Clone, Copy, Debug)]
struct Watched {
    /// The traps since the last pause.
    traps: u32,
    last_trap: Moment,
    /// `None` while the port is healthy.
    last_report: Option<Moment>,
}

#[derive(Debug, Default)]
pub(crate) struct LinkErrorTraps(BTreeMap<(Lid, PortNum), Watched>);

impl LinkErrorTraps {
    pub(crate) fn unhealthy_ports(&self, now: Moment) -> impl Iterator<Item = (Lid, PortNum)> {
        let unhealthy = self.0.iter().filter(move |(_, it)| it.last_report.is_some() && now - it.last_trap < RECOVERY);
        unhealthy.map(|(&port, _)| port)
    }

    pub(crate) fn count(&mut self, notice: &Notice, source: Lid, now: Moment) -> Verdict {
        if !reports_link_errors(notice) {
            return Verdict::default();
        }
        let port = (source, notice.port_number());
        let is_current = |it: &Watched| now - it.last_trap < if it.last_report.is_some() { RECOVERY } else { PAUSE };
        let earlier = self.0.remove(&port).filter(is_current);
        let traps = earlier.filter(|it| now - it.last_trap < PAUSE).map_or(0, |it| it.traps) + 1;
        let last_report = earlier.and_then(|it| it.last_report);
        let is_unhealthy = last_report.map_or(traps >= UNHEALTHY_AT, |last| now - last >= REPORT_INTERVAL);
        if self.0.len() >= MAX_WATCHED_PORTS {
            self.0.retain(|_, it| is_current(it));
        }
        if self.0.len() < MAX_WATCHED_PORTS {
            let last_report = if is_unhealthy { Some(now) } else { last_report };
            self.0.insert(port, Watched { traps: traps % BABBLING_AT, last_trap: now, last_report });
        }
        Verdict { is_unhealthy, is_babbling: traps == BABBLING_AT }
    }
}
