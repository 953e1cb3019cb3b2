//! What is remembered of a port that has left.

use weft_fabric::{PortRef, Topology};
use weft_mad::{Guid, NodeDescription, NodeInfo, PortInfo, PortNum};

#[derive(Clone, Debug)]
pub struct Departure {
    /// Its port GUID and local port are those of the port that has left.
    pub node: NodeInfo,
    pub name: NodeDescription,
    pub info: PortInfo,
    /// The node GUID and the port at the far end of its cable. `None` for a switch.
    pub cabled_to: Option<(Guid, PortNum)>,
}

impl Departure {
    pub fn new(topology: &Topology, at: PortRef) -> Self {
        let (node, port) = (topology.node(at.node), topology.port(at));
        Self {
            node: *{ node.info }.set_port_guid(port.guid).set_local_port(at.number),
            name: node.name(),
            info: port.info,
            cabled_to: topology.peer(at).map(|far| (topology.node(far.node).guid(), far.number)),
        }
    }
}
