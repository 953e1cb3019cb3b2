//! The topology of a subnet, and the linear and multicast forwarding tables (LFTs and MFTs) of its switches.

pub mod ibnetdiscover;
mod lfts;
pub mod lookup;
mod mfts;
pub mod shapes;
mod switch_graph;
mod topology;

pub use lfts::{LftRow, Lfts};
pub use mfts::{Mfts, MulticastTree, PortSet};
pub use switch_graph::{Isl, SwitchGraph, SwitchId};
pub use topology::{
    Endpoint, EndpointRef, Node, NodeId, Port, PortKey, PortLabel, PortRef, Revision, Topology, VirtualPort,
};
