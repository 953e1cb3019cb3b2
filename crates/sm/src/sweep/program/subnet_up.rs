//! Logs `SUBNET UP`, and the end ports that were discovered or removed since the last one.

use std::collections::BTreeMap;

use tracing::{info, warn};
use weft_mad::{Guid, LidRange, NodeDescription};

use crate::sweep::change_tracking::PortCache;
use crate::sweep::model::SubnetModel;

/// The end ports as of the last `SUBNET UP`.
#[derive(Debug, Default)]
pub(crate) struct PortPresenceLog(PortCache<(Guid, (LidRange, NodeDescription))>);

impl PortPresenceLog {
    /// False until the first `SUBNET UP` of a term. The first sweep finds every port new, and logs none of them.
    pub(crate) fn has_begun(&self) -> bool {
        self.0.values().len() > 0
    }

    pub(crate) fn log_changes(&mut self, model: &SubnetModel) {
        let topology = &model.topology;
        let has_begun = self.has_begun();
        let changes = self.0.refresh(topology, (), |port| {
            Some((topology.port(port).guid, (model.info(port).lids()?, topology.node(port.node).name())))
        });
        if !has_begun {
            return;
        }
        let former = BTreeMap::from_iter(changes.old);
        let present = BTreeMap::from_iter(changes.new);
        // The spacing of these two lines differs as it does in OpenSM, because log parsers match on it.
        for (guid, (lids, name)) in former.iter().filter(|(guid, _)| !present.contains_key(guid)) {
            info!("Removed port with GUID:{guid} LID range [{}, {}] of node:{name}", lids.base(), lids.last());
        }
        for (guid, (lids, name)) in present.iter().filter(|(guid, _)| !former.contains_key(guid)) {
            info!("Discovered new port with GUID:{guid} LID range [{},{}] of node: {name}", lids.base(), lids.last());
        }
    }
}

pub(crate) fn log_subnet_up(model: &SubnetModel) {
    match model.failures.failed_link_count() {
        0 => {}
        count => warn!("Links left out of the subnet, as named above: {count}"),
    }
    info!("SUBNET UP");
}
