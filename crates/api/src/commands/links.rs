//! `weft links`: the links of the subnet.

use serde::{Deserialize, Serialize};

use crate::names::PortName;
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct LinksRequest {
    pub name: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct LinkList {
    pub links: Vec<LinkEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct LinkEntry {
    pub from: PortName,
    /// `None` where the topology has no cable.
    pub to: Option<PortName>,
    /// The lower of the two ends' port states.
    pub state: String,
    /// The rate and the MTU are `None` for a link that is down.
    pub rate: Option<String>,
    pub megabits_per_second: Option<u32>,
    pub mtu_bytes: Option<u16>,
    /// Why no route uses the link, or why no SMP reaches one of its ends.
    pub note: Option<String>,
}

impl Request for LinksRequest {
    const COMMAND: &'static str = "links";
    type Answer = LinkList;

    fn changes_anything(&self) -> bool {
        false
    }
}
