//! What the SA remembers of a port that has left the subnet.

use serde::{Deserialize, Serialize};
use weft_fabric::{PortRef, Topology};
use weft_mad::{Guid, Key, NodeDescription, NodeInfo, PortInfo, PortNum};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DepartedPort {
    /// PortGUID and LocalPortNum are those of the port that has left.
    pub node: NodeInfo,
    pub name: NodeDescription,
    /// Without the M_Key, since this goes to the standbys and to the disk.
    pub info: PortInfo,
    /// The node GUID and port number at the far end of the port's link. `None` for a switch.
    pub peer: Option<(Guid, PortNum)>,
}

impl DepartedPort {
    pub(super) fn is_well_formed(&self) -> bool {
        self.node.local_port().0 <= self.node.port_count() && self.node.port_count() < PortNum::NONE.0
    }

    pub fn new(topology: &Topology, at: PortRef) -> Self {
        let node = topology.node(at.node);
        let port = topology.port(at);
        Self {
            node: *{ node.info }.set_port_guid(port.guid).set_local_port(at.number),
            name: node.name(),
            info: *{ port.info }.set_m_key(Key::NONE),
            peer: topology.peer(at).map(|far| (topology.node(far.node).guid(), far.number)),
        }
    }
}
