//! Logs `SUBNET UP`, and the end ports that were discovered or removed since the last one.

use std::collections::BTreeMap;

use tracing::{info, warn};
use weft_mad::{Guid, LidRange, NodeDescription};

use crate::sweep::change_tracking::EndpointCache;
use crate::sweep::state::SweepState;

/// The end ports as of the last `SUBNET UP`.
#[derive(Debug, Default)]
pub(crate) struct PortPresenceLog(EndpointCache<(Guid, (LidRange, NodeDescription))>);

impl PortPresenceLog {
    /// False until the first `SUBNET UP` of a term. The first sweep finds every port new, and logs none of them.
    fn has_begun(&self) -> bool {
        self.0.values().len() > 0
    }

    pub(crate) fn log_changes(&mut self, state: &SweepState) {
        let topology = state.topology();
        let has_begun = self.has_begun();
        let changes = self.0.refresh(topology, (), |endpoint| {
            let name = endpoint.vport.map_or_else(|| topology.node(endpoint.port.node).name(), |it| it.description);
            Some((endpoint.guid, (endpoint.lids?, name)))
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

pub(crate) fn log_subnet_up(state: &SweepState) {
    match state.health.failures.failed_link_count() {
        0 => {}
        count => warn!("Links left out of the subnet, as named above: {count}"),
    }
    if !state.unmanaged().is_empty() {
        warn!("Ports that no SMP reaches, behind the links named above: {}", state.unmanaged().len());
    }
    info!("SUBNET UP");
}
