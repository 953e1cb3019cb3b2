//! `weft topology`: the subnet in `ibnetdiscover`'s format.

use serde::{Deserialize, Serialize};

use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct TopologyRequest {}

#[derive(Serialize, Deserialize)]
pub struct TopologyFile {
    pub text: String,
}

impl Request for TopologyRequest {
    const COMMAND: &'static str = "topology";
    type Answer = TopologyFile;

    fn changes_anything(&self) -> bool {
        false
    }
}
