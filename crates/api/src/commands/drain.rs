//! `weft drain` and `weft undrain`, and the list of drains and hold-downs.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::commands::standbys::StandbyReceipt;
use crate::names::{NodeName, PortName};
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct DrainRequest {
    pub name: String,
    /// Whether to drain even if packets are lost on the way.
    #[serde(default)]
    pub force: bool,
}

#[derive(Serialize, Deserialize)]
pub struct UndrainRequest {
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct DrainOutcome {
    /// False if the switch or cable was already in the requested state.
    pub changed: bool,
    /// The drains and hold-downs that now apply to the switch or cable.
    pub kept_out: Vec<ExclusionEntry>,
    pub warnings: Vec<String>,
    #[serde(default)]
    pub standbys: Vec<StandbyReceipt>,
}

impl Request for DrainRequest {
    const COMMAND: &'static str = "drain";
    type Answer = DrainOutcome;

    fn changes_anything(&self) -> bool {
        true
    }
}

impl Request for UndrainRequest {
    const COMMAND: &'static str = "undrain";
    type Answer = DrainOutcome;

    fn changes_anything(&self) -> bool {
        true
    }
}

#[derive(Serialize, Deserialize)]
pub struct DrainListRequest {}

#[derive(Serialize, Deserialize)]
pub struct ExclusionList {
    pub kept_out: Vec<ExclusionEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct ExclusionEntry {
    /// `None` for a cable.
    pub switch: Option<NodeName>,
    /// The known ends of a cable. Empty for a switch.
    pub ends: Vec<PortName>,
    pub cause: ExclusionCause,
    pub condition: ExclusionState,
    /// `None` for a drain.
    pub hold_down: Option<HoldDownEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct HoldDownEntry {
    pub flaps: u32,
    pub length_seconds: u64,
    pub remaining_seconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExclusionCause {
    Drained,
    Disabled,
    Flapping,
    LinkErrors,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExclusionState {
    /// No traffic between hosts crosses the switch or cable.
    Idle,
    /// The switches may not hold the new LFTs yet.
    Moving,
    /// Routes still use the switch or cable, because some hosts have no other path.
    Needed,
    Absent,
}

impl Request for DrainListRequest {
    const COMMAND: &'static str = "drained";
    type Answer = ExclusionList;

    fn changes_anything(&self) -> bool {
        false
    }
}

impl fmt::Display for ExclusionEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.switch {
            Some(switch) => write!(f, "switch {switch}"),
            None => write!(f, "cable {}", Vec::from_iter(self.ends.iter().map(PortName::to_string)).join(" <-> ")),
        }
    }
}
