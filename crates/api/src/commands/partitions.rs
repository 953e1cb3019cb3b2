//! `weft partitions`: which ports hold which P_Keys, and how the partitions are defined.

use serde::{Deserialize, Serialize};

use crate::commands::partition::Membership;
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
    /// Whether `weft partition` has created it, as opposed to the partition file.
    #[serde(default)]
    pub by_command: bool,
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

/// Asks for the partitions in force as a partitions.conf.
#[derive(Serialize, Deserialize)]
pub struct ExportRequest {}

#[derive(Serialize, Deserialize)]
pub struct Export {
    pub partitions_conf: String,
}

impl Request for ExportRequest {
    const COMMAND: &'static str = "export_partitions";
    type Answer = Export;

    fn changes_anything(&self) -> bool {
        false
    }
}

/// Asks for the definitions, which also cover absent ports.
#[derive(Serialize, Deserialize)]
pub struct DefinitionsRequest {
    /// With a P_Key, the answer has that partition or none.
    pub pkey: Option<u16>,
}

#[derive(Serialize, Deserialize)]
pub struct Definitions {
    /// Sorted by P_Key.
    pub partitions: Vec<Definition>,
}

#[derive(Serialize, Deserialize)]
pub struct Definition {
    pub pkey: u16,
    pub name: Option<String>,
    pub ipoib: bool,
    pub mtu_bytes: u16,
    pub rate_gbps: f64,
    pub sl: u8,
    /// The membership of an HCA port that is not listed.
    pub others: Option<Membership>,
    /// The ports that are listed by GUID.
    pub members: Vec<DefinedMember>,
}

#[derive(Serialize, Deserialize)]
pub struct DefinedMember {
    pub guid: GuidText,
    pub membership: Membership,
    pub index0: bool,
}

impl Request for DefinitionsRequest {
    const COMMAND: &'static str = "partition_definitions";
    type Answer = Definitions;

    fn changes_anything(&self) -> bool {
        false
    }
}
