//! `weft check`: what is wrong with the fabric.

use serde::{Deserialize, Serialize};

use crate::finding::Finding;
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct Check {
    /// For `--expect`, whose file only the client reads.
    #[serde(default)]
    pub wants_topology: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Examined {
    pub nodes: usize,
    pub links: usize,
    pub findings: Vec<Finding>,
    pub topology: Option<String>,
}

impl Request for Check {
    const COMMAND: &'static str = "check";
    type Answer = Examined;

    fn changes_anything(&self) -> bool {
        false
    }
}
