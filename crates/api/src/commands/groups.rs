//! `weft groups`: the multicast groups and their members.

use serde::{Deserialize, Serialize};

use crate::names::PortName;
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct GroupsRequest {
    /// An MGID, an MLID, or a member.
    pub name: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct GroupList {
    pub groups: Vec<GroupEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct GroupEntry {
    pub mgid: String,
    pub mlid: u16,
    pub pkey: String,
    pub qkey: String,
    pub mtu_bytes: Option<u16>,
    pub megabits_per_second: Option<u32>,
    pub sl: u8,
    /// The group belongs to a partition, and exists even without members.
    pub is_permanent: bool,
    pub members: Vec<Member>,
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    #[serde(flatten)]
    pub port: PortName,
    /// False for a send-only member.
    pub receives: bool,
}

impl Request for GroupsRequest {
    const COMMAND: &'static str = "groups";
    type Answer = GroupList;

    fn changes_anything(&self) -> bool {
        false
    }
}
