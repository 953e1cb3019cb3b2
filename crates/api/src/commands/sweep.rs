//! `weft sweep`: orders a sweep, and waits for its end.

use serde::{Deserialize, Serialize};

use crate::commands::status::SweepEntry;
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct SweepRequest {
    pub kind: SweepKind,
    /// Whether to reroute even if packets are lost on the way.
    #[serde(default)]
    pub force: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum SweepKind {
    /// Ask each switch whether a port has changed
    Light,
    /// Read every node, port and cable
    Heavy,
    /// A heavy sweep that routes afresh, without regard to the routes in use
    Reroute,
}

impl Request for SweepRequest {
    const COMMAND: &'static str = "sweep";
    type Answer = SweepEntry;

    fn changes_anything(&self) -> bool {
        true
    }
}
