//! `weft handover`: the master gives the subnet to a standby.

use serde::{Deserialize, Serialize};

use crate::commands::status::SmEntry;
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct HandoverRequest {
    pub manager: Option<String>,
    #[serde(default)]
    pub despite_drains: bool,
}

#[derive(Serialize, Deserialize)]
pub struct HandedOver {
    pub master: SmEntry,
}

impl Request for HandoverRequest {
    const COMMAND: &'static str = "handover";
    type Answer = HandedOver;

    fn changes_anything(&self) -> bool {
        true
    }
}
