//! `weft port`: disables, enables or resets a switch port.

use serde::{Deserialize, Serialize};

use crate::commands::standbys::StandbyReceipt;
use crate::names::PortName;
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct PortRequest {
    pub action: PortAction,
    pub name: String,
    /// Whether to go on even if packets are lost while the routes move, or if a standby is cut off.
    #[serde(default)]
    pub force: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PortAction {
    Disable,
    Enable,
    Reset,
}

#[derive(Serialize, Deserialize)]
pub struct PortOutcome {
    /// The switch port, even if the request has named the HCA behind it.
    pub port: PortName,
    /// The far end of the cable that the port has or last had.
    pub cabled_to: Option<PortName>,
    /// False if the port was already in the requested state.
    pub changed: bool,
    pub warnings: Vec<String>,
    pub standbys: Vec<StandbyReceipt>,
}

impl Request for PortRequest {
    const COMMAND: &'static str = "port";
    type Answer = PortOutcome;

    fn changes_anything(&self) -> bool {
        true
    }
}
