//! `weft check`: what is wrong with the fabric.

use serde::{Deserialize, Serialize};

use crate::finding::Finding;
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct CheckRequest {
    /// `--expect` needs the topology, because only the client reads the file of expected cables.
    #[serde(default)]
    pub wants_topology: bool,
}

#[derive(Serialize, Deserialize)]
pub struct CheckResult {
    pub nodes: usize,
    pub links: usize,
    pub findings: Vec<Finding>,
    pub topology: Option<String>,
    /// The SM runs with `perfmgr`, but is a standby.
    pub lacks_counters: bool,
}

impl Request for CheckRequest {
    const COMMAND: &'static str = "check";
    type Answer = CheckResult;

    fn changes_anything(&self) -> bool {
        false
    }
}

/// `weft check --security`. As a field of [`CheckRequest`], an older daemon would ignore it, and report no exposure.
#[derive(Serialize, Deserialize)]
pub struct SecurityCheckRequest {}

impl Request for SecurityCheckRequest {
    const COMMAND: &'static str = "check_security";
    type Answer = CheckResult;

    fn changes_anything(&self) -> bool {
        false
    }
}
