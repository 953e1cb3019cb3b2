//! Finds and edits the parts of a test's topology by node description.

use weft_fabric::{NodeId, Topology};
use weft_mad::{Guid, LinkRate, LinkSpeed, LinkWidth, NodeDescription, PortNum};

#[track_caller]
pub(crate) fn find_node(topology: &Topology, name: &str) -> NodeId {
    let found = topology.nodes().find(|(_, node)| node.description.bytes() == name.as_bytes());
    found.unwrap_or_else(|| panic!("no node is named {name}")).0
}

/// The GUID of the node's first end port.
#[track_caller]
pub(crate) fn first_port_guid(topology: &Topology, name: &str) -> Guid {
    let port = topology.end_ports_of(find_node(topology, name)).next().unwrap();
    topology.port(port).guid
}

pub(crate) fn set_description(topology: &mut Topology, name: &str, description: &str) {
    let node = find_node(topology, name);
    topology.node_mut(node).description = NodeDescription::new(description);
}

/// Sets the rate at both ends of the link.
pub(crate) fn set_link_rate(topology: &mut Topology, name: &str, port_number: u8, width: LinkWidth, speed: LinkSpeed) {
    let port = find_node(topology, name).port(PortNum(port_number));
    for end in [port, topology.peer(port).unwrap()] {
        topology.port_mut(end).info.set_rate(LinkRate { width, speed });
    }
}
