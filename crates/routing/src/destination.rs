//! The end ports that routes lead to.

use weft_fabric::{Node, PortRef, SwitchGraph, SwitchId, Topology};
use weft_mad::{Guid, LidRange, PortNum};

/// The vendor and device IDs of NVIDIA's aggregation nodes.
const AGGREGATION_DEVICE: (u32, u16) = (0x02c9, 0xcf09);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DestinationKind {
    /// An HCA port of a host.
    Host,
    /// A SHARP aggregation node: an HCA inside a switch. It has little traffic, and must not skew the hosts' balance.
    Aggregation,
    /// A switch's own port 0, which takes too little traffic to count as load.
    Switch,
}

impl DestinationKind {
    pub fn of(node: &Node) -> Self {
        if node.is_switch() {
            Self::Switch
        } else if (node.info.vendor_id(), node.info.device_id()) == AGGREGATION_DEVICE
            || node.description.bytes().ends_with(b"Aggregation Node")
        {
            Self::Aggregation
        } else {
            Self::Host
        }
    }
}

/// An end port, with the last switch on the path to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Destination {
    /// The port GUID.
    pub guid: Guid,
    pub lids: LidRange,
    pub switch: SwitchId,
    /// The LFT entry at `switch`. [`PortNum::NONE`] for an absent port that keeps its routes and its share of the load.
    pub egress: PortNum,
    pub kind: DestinationKind,
}

impl Destination {
    /// `None` if the end port is cabled directly to another HCA.
    pub fn of(topology: &Topology, graph: &SwitchGraph, port: PortRef, lids: LidRange) -> Option<Self> {
        let kind = DestinationKind::of(topology.node(port.node));
        let last_hop = topology.peer(port).unwrap_or(port);
        let switch = graph.find(topology.node(last_hop.node).guid())?;
        Some(Self { guid: topology.port(port).guid, lids, switch, egress: last_hop.number, kind })
    }
}
