//! Tells the log which ports came and went, and that the subnet is up.

use std::collections::BTreeMap;

use tracing::{info, warn};
use weft_mad::{Guid, LidRange, NodeDescription};

use crate::sweep::known::Known;

/// The end ports as of the last `SUBNET UP`.
#[derive(Debug, Default)]
pub struct Roll(BTreeMap<Guid, (LidRange, NodeDescription)>);

impl Roll {
    /// The first sweep of a term finds everything new, which is not worth a line each.
    pub fn has_begun(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn call(&mut self, known: &Known) {
        let topology = &known.topology;
        let entries = topology.end_ports().filter_map(|port| {
            Some((topology.port(port).guid, (known.info(port).lids()?, topology.node(port.node).name())))
        });
        let present: BTreeMap<_, _> = entries.collect();
        // The spacing of these two lines differs as it does in OpenSM, whose readers match on it.
        for (guid, (lids, name)) in self.0.iter().filter(|(guid, _)| !present.contains_key(guid)) {
            info!("Removed port with GUID:{guid} LID range [{}, {}] of node:{name}", lids.base(), lids.last());
        }
        for (guid, (lids, name)) in present.iter().filter(|(guid, _)| self.has_begun() && !self.0.contains_key(guid)) {
            info!("Discovered new port with GUID:{guid} LID range [{},{}] of node: {name}", lids.base(), lids.last());
        }
        self.0 = present;
    }
}

pub fn subnet_up(known: &Known) {
    match known.troubles.left_out_count() {
        0 => {}
        count => warn!("Links left out of the subnet, as named above: {count}"),
    }
    info!("SUBNET UP");
}
