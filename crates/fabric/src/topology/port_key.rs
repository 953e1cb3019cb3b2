//! Identifies a port across topologies.

use serde::{Deserialize, Serialize};
use weft_mad::{Guid, PortNum};

use super::{PortRef, Topology};

/// A port by GUID and number. Unlike a [`PortRef`], it stays valid when its node leaves the topology and returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PortKey {
    /// The node GUID, unless the user of the key says otherwise.
    pub guid: Guid,
    pub number: PortNum,
}

impl PortKey {
    pub fn of(topology: &Topology, port: PortRef) -> Self {
        Self { guid: topology.node(port.node).guid(), number: port.number }
    }

    pub fn find(self, topology: &Topology) -> Option<PortRef> {
        let node = topology.find(self.guid)?;
        topology.node(node).has_port(self.number).then(|| node.port(self.number))
    }

    pub fn peer(self, topology: &Topology) -> Option<Self> {
        Some(Self::of(topology, topology.peer(self.find(topology)?)?))
    }
}
