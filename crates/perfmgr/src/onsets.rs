//! Tells a link that begins to show errors from one that goes on showing them.

use std::collections::BTreeMap;

use weft_fabric::{PortKey, Topology};
use weft_mad::pm::Counter;

use crate::Report;

/// After this many rounds without errors, a link's next ones are a new incident. An hour, by default.
const QUIET_ROUNDS: u64 = 20;

/// The last round with errors, for both ends of each link that had some lately.
#[derive(Debug, Default)]
pub struct Onsets(BTreeMap<PortKey, u64>);

impl Onsets {
    pub fn find(&mut self, report: &Report, topology: &Topology) -> Vec<PortKey> {
        self.0.retain(|_, round| report.round - *round <= QUIET_ROUNDS);
        let mut onsets = Vec::new();
        for (port, _) in report.current().filter(|(_, record)| record.risen(Counter::is_link_error).next().is_some()) {
            if self.0.insert(port, report.round).is_none() {
                onsets.push(port);
            }
            self.0.extend(port.peer(topology).map(|peer| (peer, report.round)));
        }
        onsets
    }
}
