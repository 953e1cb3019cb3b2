//! `weft map`: the data that the page draws.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::commands::nodes::NodeKind;
use crate::finding::Finding;
use crate::names::{GuidText, PortName};
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct Map {}

#[derive(Serialize, Deserialize)]
pub struct Chart {
    pub title: String,
    pub time: Timestamp,
    pub engine: Option<String>,
    pub nodes: Vec<ChartNode>,
    pub links: Vec<ChartLink>,
    pub findings: Vec<Finding>,
}

#[derive(Serialize, Deserialize)]
pub struct ChartNode {
    pub name: String,
    pub guid: GuidText,
    pub kind: NodeKind,
    /// Of a switch in a tree. The top is 0.
    pub tier: Option<u16>,
    pub has_manager: bool,
    pub is_missing: bool,
    pub end_ports: Vec<ChartAddress>,
}

#[derive(Serialize, Deserialize)]
pub struct ChartAddress {
    pub port: u8,
    pub guid: GuidText,
    pub lid: Option<u16>,
}

#[derive(Serialize, Deserialize)]
pub struct ChartLink {
    pub ends: [ChartEnd; 2],
    /// `None` if the cable is missing.
    pub rate: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ChartEnd {
    #[serde(flatten)]
    pub port: PortName,
    /// Those between adapters that leave by this end of a trunk.
    pub routes: Option<u64>,
}

impl Request for Map {
    const COMMAND: &'static str = "map";
    type Answer = Chart;

    fn changes_anything(&self) -> bool {
        false
    }
}
