//! `weft map`: the data that the page draws.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::commands::nodes::NodeKind;
use crate::finding::Finding;
use crate::names::{GuidText, PortName};
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct MapRequest {}

#[derive(Serialize, Deserialize)]
pub struct MapData {
    pub title: String,
    pub time: Timestamp,
    pub engine: Option<String>,
    /// Why the engines before `engine` could not route the fabric.
    pub engine_failures: Vec<String>,
    pub nodes: Vec<MapNode>,
    pub links: Vec<MapLink>,
    pub findings: Vec<Finding>,
}

#[derive(Serialize, Deserialize)]
pub struct MapNode {
    pub name: String,
    pub description: String,
    pub guid: GuidText,
    pub kind: NodeKind,
    /// The tier of a switch in a tree. The top tier is 0.
    pub tier: Option<u16>,
    pub has_manager: bool,
    pub is_missing: bool,
    pub is_aggregation_node: bool,
    pub end_ports: Vec<MapEndPort>,
}

#[derive(Serialize, Deserialize)]
pub struct MapEndPort {
    pub port: u8,
    pub guid: GuidText,
    pub gid: String,
    pub lid: Option<u16>,
    pub lmc: u8,
}

#[derive(Serialize, Deserialize)]
pub struct MapLink {
    pub ends: [MapLinkEnd; 2],
    /// `None` if the cable is missing.
    pub rate: Option<String>,
    /// Why routes avoid the cable although its link is up.
    pub note: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct MapLinkEnd {
    #[serde(flatten)]
    pub port: PortName,
    /// How many routes between HCAs leave through this end of an ISL.
    pub routes: Option<u64>,
}

impl Request for MapRequest {
    const COMMAND: &'static str = "map";
    type Answer = MapData;

    fn changes_anything(&self) -> bool {
        false
    }
}
