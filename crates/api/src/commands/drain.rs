//! `weft drain` and `weft undrain`, and the list of drains and hold-downs.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::names::{NodeName, PortName};
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct Drain {
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct Undrain {
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct DrainOutcome {
    /// False if it was as asked already.
    pub changed: bool,
    /// What keeps it out of the routes now.
    pub kept_out: Vec<KeptOutEntry>,
    pub warnings: Vec<String>,
}

impl Request for Drain {
    const COMMAND: &'static str = "drain";
    type Answer = DrainOutcome;

    fn changes_anything(&self) -> bool {
        true
    }
}

impl Request for Undrain {
    const COMMAND: &'static str = "undrain";
    type Answer = DrainOutcome;

    fn changes_anything(&self) -> bool {
        true
    }
}

#[derive(Serialize, Deserialize)]
pub struct Drained {}

#[derive(Serialize, Deserialize)]
pub struct KeptOutList {
    pub kept_out: Vec<KeptOutEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct KeptOutEntry {
    /// `None` for a cable.
    pub switch: Option<NodeName>,
    /// Those of a cable that are known. Empty for a switch.
    pub ends: Vec<PortName>,
    pub cause: Cause,
    pub condition: Condition,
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
pub enum Cause {
    Drained,
    Flapping,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    /// No traffic between hosts crosses it.
    Idle,
    /// The switches may not hold the new tables yet.
    Moving,
    /// Routes use it, since hosts have no other way.
    Needed,
    Absent,
}

impl Request for Drained {
    const COMMAND: &'static str = "drained";
    type Answer = KeptOutList;

    fn changes_anything(&self) -> bool {
        false
    }
}

impl fmt::Display for KeptOutEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.switch {
            Some(switch) => write!(f, "switch {switch}"),
            None => write!(f, "cable {}", Vec::from_iter(self.ends.iter().map(PortName::to_string)).join(" <-> ")),
        }
    }
}
