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

/// Asks for Prometheus's text format, which is far quicker to pass on than the samples.
#[derive(Serialize, Deserialize)]
pub struct MetricsTextRequest {}

impl Request for MetricsTextRequest {
    const COMMAND: &'static str = "metrics_text";
    type Answer = String;

    fn changes_anything(&self) -> bool {
        false
    }
}
