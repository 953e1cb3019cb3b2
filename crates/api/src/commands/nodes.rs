//! `weft nodes`: the nodes of the subnet, with their end ports.

use serde::{Deserialize, Serialize};
use weft_mad::NodeType;

use crate::names::{GuidText, PortName};
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct NodesRequest {
    pub name: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct NodeList {
    pub nodes: Vec<NodeEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct NodeEntry {
    pub name: String,
    pub guid: GuidText,
    pub description: String,
    pub kind: NodeKind,
    pub port_count: u8,
    pub cabled_ports: usize,
    pub end_ports: Vec<EndPortEntry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    Switch,
    Adapter,
    Router,
}

#[derive(Serialize, Deserialize)]
pub struct EndPortEntry {
    pub port: u8,
    pub guid: GuidText,
    pub gid: String,
    /// `None` until the port has accepted its LID.
    pub lid: Option<u16>,
    pub lmc: u8,
    /// `state` and `cabled_to` are `None` for port 0 of a switch.
    pub state: Option<String>,
    pub cabled_to: Option<PortName>,
    /// Why no SMP reaches the port.
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub virtual_port: Option<VirtualPortEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct VirtualPortEntry {
    pub index: u16,
    /// The GUID and description of the virtual node.
    pub node_guid: GuidText,
    pub description: String,
}

impl Request for NodesRequest {
    const COMMAND: &'static str = "nodes";
    type Answer = NodeList;

    fn changes_anything(&self) -> bool {
        false
    }
}

impl NodeKind {
    pub fn of(node_type: NodeType) -> Self {
        match node_type {
            NodeType::Switch => Self::Switch,
            NodeType::Router => Self::Router,
            NodeType::ChannelAdapter | NodeType::Other(_) => Self::Adapter,
        }
    }
}
