//! `weft path`: the path from one port to another, or why there is none.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::names::PortName;
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct PathRequest {
    pub from: String,
    pub to: String,
    pub pkey: Option<u16>,
}

#[derive(Serialize, Deserialize)]
pub struct PathAnswer {
    /// The only path. Of several, the first that has an obstacle, or else the first.
    #[serde(flatten)]
    pub path: PathResult,
    /// One for each pair of ports, if a host has several. Otherwise empty.
    pub rails: Vec<RailPath>,
}

#[derive(Serialize, Deserialize)]
pub struct RailPath {
    pub from: PortName,
    pub to: PortName,
    #[serde(flatten)]
    pub path: PathResult,
}

/// Exactly one of `record` and `obstacle` is set.
#[derive(Clone, Serialize, Deserialize)]
pub struct PathResult {
    /// The hops as far as a packet gets.
    pub hops: Vec<Hop>,
    pub record: Option<Record>,
    pub obstacle: Option<Obstacle>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Hop {
    pub from: PortName,
    pub to: PortName,
    pub rate: String,
    /// The errors that both ends have counted in the last hour. `None` without counters.
    pub errors: Option<BTreeMap<String, u64>>,
    /// The share of the time between the last two readings in which `from` had data and could not send it.
    pub wait_percent: Option<u64>,
}

/// The PathRecord that the source port would get from the SA.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub slid: u16,
    pub dlid: u16,
    pub mtu_bytes: Option<u16>,
    pub megabits_per_second: Option<u32>,
    pub sl: u8,
    pub pkey: String,
    pub partition: Option<String>,
    pub is_reversible: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Obstacle {
    pub kind: ObstacleKind,
    pub message: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObstacleKind {
    PortDown,
    OtherSubnet,
    NoSharedPartition,
    BothLimited,
    NoRoute,
    QosPolicy,
}

impl Request for PathRequest {
    const COMMAND: &'static str = "path";
    type Answer = PathAnswer;

    fn changes_anything(&self) -> bool {
        false
    }
}

impl ObstacleKind {
    pub fn because(self, message: String) -> Obstacle {
        Obstacle { kind: self, message }
    }
}

impl From<Obstacle> for PathResult {
    fn from(obstacle: Obstacle) -> Self {
        Self { hops: Vec::new(), record: None, obstacle: Some(obstacle) }
    }
}
