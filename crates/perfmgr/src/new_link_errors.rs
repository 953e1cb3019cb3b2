//! Finds the links that have begun to show errors, as opposed to those that keep showing them.

use std::collections::BTreeMap;

use weft_fabric::{PortKey, Topology};
use weft_mad::pm::Counter;

use crate::CounterReport;

/// After this many rounds without errors, a link's next errors count as new. That is an hour by default.
const QUIET_ROUNDS: u64 = 20;

/// The last round with errors, for both ends of each link that had errors recently.
#[derive(Debug, Default)]
pub(crate) struct LinkErrorHistory(BTreeMap<PortKey, u64>);

impl LinkErrorHistory {
    pub(crate) fn find(&mut self, report: &CounterReport, topology: &Topology) -> Vec<PortKey> {
        self.0.retain(|_, round| report.round - *round <= QUIET_ROUNDS);
        let mut new_link_errors = Vec::new();
        for (port, _) in report.current().filter(|(_, record)| record.risen(Counter::is_link_error).next().is_some()) {
            let last_round_with_errors = self.0.insert(port, report.round);
            if last_round_with_errors.is_none() {
                new_link_errors.push(port);
            }
            if let Some(peer) = port.peer(topology) {
                self.0.insert(peer, report.round);
            }
        }
        new_link_errors
    }
}
