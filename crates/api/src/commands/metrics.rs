//! `weft metrics`.

use serde::{Deserialize, Serialize};

use crate::exposition::Exposition;
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct MetricsRequest {}

impl Request for MetricsRequest {
    const COMMAND: &'static str = "metrics";
    type Answer = Exposition;

    fn changes_anything(&self) -> bool {
        false
    }
}
