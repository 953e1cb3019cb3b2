//! `nodes`: the nodes of the subnet, with the ports that have addresses.

use serde::{Deserialize, Serialize};
use weft_fabric::{NodeId, PortRef};
use weft_mad::{Gid, NodeType};
use weft_subnet::Snapshot;

use crate::operator::naming::{GuidText, Names, PortName};
use crate::operator::socket::{Caller, Refusal, Request};

#[derive(Serialize, Deserialize)]
pub struct Nodes {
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
    /// `None` until the port has taken the one that it was given.
    pub lid: Option<u16>,
    pub lmc: u8,
    /// These two are `None` for a switch's own port.
    pub state: Option<String>,
    pub cabled_to: Option<PortName>,
}

impl Request for Nodes {
    const COMMAND: &'static str = "nodes";
    type Answer = NodeList;

    fn changes_anything(&self) -> bool {
        false
    }

    fn answer(self, caller: &Caller<'_>) -> Result<NodeList, Refusal> {
        let subnet = caller.subnet()?;
        let names = Names::new(&subnet.topology);
        let nodes = names.select(self.name.as_deref())?;
        Ok(NodeList { nodes: nodes.into_iter().map(|id| describe(&subnet, &names, id)).collect() })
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

fn describe(subnet: &Snapshot, names: &Names<'_>, id: NodeId) -> NodeEntry {
    let (topology, node) = (&subnet.topology, subnet.topology.node(id));
    let end_port = |at: PortRef| {
        let port = topology.port(at);
        EndPortEntry {
            port: at.number.0,
            guid: GuidText(port.guid),
            gid: Gid::new(port.info.subnet_prefix(), port.guid).to_string(),
            lid: port.info.lids().filter(|_| !subnet.misaddressed.contains(&at)).map(|lids| lids.base().0),
            lmc: port.info.lmc().0,
            state: (!node.is_switch()).then(|| port.info.state().to_string()),
            cabled_to: topology.peer(at).map(|far| names.port(far)),
        }
    };
    NodeEntry {
        name: names.name(id),
        guid: GuidText(node.guid()),
        description: node.description.to_string(),
        kind: NodeKind::of(node.info.node_type()),
        port_count: node.info.port_count(),
        cabled_ports: topology.links_of(id).count(),
        end_ports: topology.end_ports_of(id).map(end_port).collect(),
    }
}
