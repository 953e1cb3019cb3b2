//! The topology of a subnet and its forwarding tables.

pub mod ibnetdiscover;
pub mod lookup;
mod multicast;
pub mod shapes;
mod switch_graph;
mod tables;
mod topology;

pub use multicast::{MulticastTables, MulticastTree, PortSet};
pub use switch_graph::{SwitchGraph, SwitchId, Trunk};
pub use tables::{ForwardingTables, Row};
pub use topology::{Node, NodeId, Port, PortKey, PortLabel, PortRef, Revision, Topology};
