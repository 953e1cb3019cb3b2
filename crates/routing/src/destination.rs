//! The endpoints that routes lead to.

use weft_fabric::{Endpoint, Node, PortRef, SwitchGraph, SwitchId, Topology};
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

/// An endpoint, with the last switch on the path to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Destination {
    /// The endpoint's GUID.
    pub guid: Guid,
    pub lids: LidRange,
    pub switch: SwitchId,
    /// The LFT entry at `switch`. [`PortNum::NONE`] for an absent port that keeps its routes and its share of the load.
    pub egress: PortNum,
    pub kind: DestinationKind,
}

impl Destination {
    /// As [`Self::of_endpoint`], for the endpoint that an end port is itself.
    pub fn of(topology: &Topology, graph: &SwitchGraph, port: PortRef, lids: LidRange) -> Option<Self> {
        Self::of_endpoint(topology, graph, topology.endpoint(port), lids)
    }

    /// `lids` are those to route, which the endpoint may not have yet. `None` if its port is cabled to another HCA,
    /// and for a virtual port, which has the routes of its physical port.
    pub fn of_endpoint(topology: &Topology, graph: &SwitchGraph, endpoint: Endpoint, lids: LidRange) -> Option<Self> {
        let Endpoint { port, guid, vport: None, .. } = endpoint else { return None };
        let kind = DestinationKind::of(topology.node(port.node));
        let last_hop = topology.peer(port).unwrap_or(port);
        let switch = graph.find(topology.node(last_hop.node).guid())?;
        Some(Self { guid, lids, switch, egress: last_hop.number, kind })
    }
}
