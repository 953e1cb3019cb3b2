//! `weft partitions`: which ports hold which P_Keys.

use serde::{Deserialize, Serialize};

use crate::names::{GuidText, PortName};
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct PartitionsRequest {
    /// A partition's name or P_Key, or a member.
    pub name: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct PartitionList {
    pub partitions: Vec<PartitionEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct PartitionEntry {
    /// The P_Key without the full-membership bit.
    pub pkey: String,
    pub name: Option<String>,
    pub full_members: Vec<PortName>,
    pub limited_members: Vec<PortName>,
    /// The GUIDs that the partition's definition lists, and that no port of the subnet has.
    pub absent: Vec<GuidText>,
}

impl Request for PartitionsRequest {
    const COMMAND: &'static str = "partitions";
    type Answer = PartitionList;

    fn changes_anything(&self) -> bool {
        false
    }
}
