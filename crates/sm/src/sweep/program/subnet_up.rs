//! Tells the log which ports came and went, and that the subnet is up.

use std::collections::BTreeMap;

use tracing::{info, warn};
use weft_mad::{Guid, LidRange, NodeDescription};

use crate::sweep::model::Known;
use crate::sweep::change_tracking::Watch;

/// The end ports as of the last `SUBNET UP`.
#[derive(Debug, Default)]
pub struct Roll(Watch<(Guid, (LidRange, NodeDescription))>);

impl Roll {
    /// The first sweep of a term finds everything new, which is not worth a line each.
    pub fn has_begun(&self) -> bool {
        self.0.facts().len() > 0
    }

    pub fn call(&mut self, known: &Known) {
        let (topology, has_begun) = (&known.topology, self.has_begun());
        let changes = self.0.refresh(topology, (), |port| {
            Some((topology.port(port).guid, (known.info(port).lids()?, topology.node(port.node).name())))
        });
        if !has_begun {
            return;
        }
        let (former, present) = (BTreeMap::from_iter(changes.old), BTreeMap::from_iter(changes.new));
        // The spacing of these two lines differs as it does in OpenSM, whose readers match on it.
        for (guid, (lids, name)) in former.iter().filter(|(guid, _)| !present.contains_key(guid)) {
            info!("Removed port with GUID:{guid} LID range [{}, {}] of node:{name}", lids.base(), lids.last());
        }
        for (guid, (lids, name)) in present.iter().filter(|(guid, _)| !former.contains_key(guid)) {
            info!("Discovered new port with GUID:{guid} LID range [{},{}] of node: {name}", lids.base(), lids.last());
        }
    }
}

pub fn subnet_up(known: &Known) {
    match known.troubles.left_out_count() {
        0 => {}
        count => warn!("Links left out of the subnet, as named above: {count}"),
    }
    info!("SUBNET UP");
}
