//! The topology of a subnet and its forwarding tables.

pub mod ibnetdiscover;
pub mod shapes;
mod switch_graph;
mod tables;
mod topology;

pub use switch_graph::{SwitchGraph, SwitchId, Trunk};
pub use tables::ForwardingTables;
pub use topology::{Node, NodeId, Port, PortRef, Topology};
