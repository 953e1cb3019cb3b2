//! `weft priority`: shows or sets the SM's priority.

use serde::{Deserialize, Serialize};

use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct PriorityRequest {
    pub priority: Option<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct PriorityInForce {
    pub priority: u8,
    /// `None` if the request only asked for the priority.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_priority: Option<u8>,
}

impl Request for PriorityRequest {
    const COMMAND: &'static str = "priority";
    type Answer = PriorityInForce;

    fn changes_anything(&self) -> bool {
        self.priority.is_some()
    }
}

pub const HIGHEST_PRIORITY: u8 = 15;
