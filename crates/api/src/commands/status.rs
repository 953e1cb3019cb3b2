//! `weft status`: what this SM is doing and why, in any role.

use std::fmt;

use serde::{Deserialize, Serialize};
use weft_mad::SmState;

use crate::degradation::Degradation;
use crate::names::{GuidText, PortName};
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct StatusRequest {
    /// Saves the time that counting the findings takes.
    #[serde(default)]
    pub skips_findings: bool,
}

/// A field is `None` if the SM does not know it in its present role, or not yet.
#[derive(Serialize, Deserialize)]
pub struct StatusReport {
    pub release: String,
    /// The kernel's name for the local port.
    pub device: String,
    pub port_guid: GuidText,
    pub port: Option<PortName>,
    pub lid: Option<u16>,
    pub role: Role,
    pub reason: String,
    pub role_age_seconds: Option<f64>,
    pub priority: u8,
    pub standing_aside: bool,
    /// A standby's replica of its master's state.
    pub replica: Option<ReplicaEntry>,
    /// What keeps a standby from getting that state.
    pub replica_problem: Option<String>,
    pub other_managers: Vec<SmEntry>,
    pub routing: Option<RoutingEntry>,
    pub current_sweep: Option<SweepEntry>,
    pub last_sweep: Option<SweepEntry>,
    pub last_heavy_sweep: Option<SweepEntry>,
    pub outstanding_mads: Option<usize>,
    pub degraded: Vec<Degradation>,
    /// How many findings `weft check` has. Only a master counts them.
    pub findings: Option<FindingCounts>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FindingCounts {
    pub critical: usize,
    pub warning: usize,
}

#[derive(Serialize, Deserialize)]
pub struct SmEntry {
    pub port: PortName,
    pub port_guid: GuidText,
    pub lid: Option<u16>,
    /// `role`, `priority` and `is_weftsm` are from that SM's last SMInfo.
    pub role: Role,
    pub priority: Option<u8>,
    pub is_weftsm: bool,
    pub answering: bool,
    pub allowed: bool,
    pub standing_aside: bool,
    /// Only a master knows this of its standbys.
    pub replica: Option<ReplicaEntry>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ReplicaEntry {
    /// The standby has every change that is older than this.
    pub lag_seconds: f64,
    pub in_step: bool,
    /// A takeover would not have to read the fabric first.
    pub warm: bool,
}

#[derive(Serialize, Deserialize)]
pub struct RoutingEntry {
    pub engine: Option<String>,
    pub reason: String,
    pub remarks: Vec<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct SweepEntry {
    pub kind: String,
    pub cause: String,
    /// The time since the sweep began.
    pub age_seconds: f64,
    pub duration_seconds: f64,
    pub passes: u32,
    /// `None` for a sweep that has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    pub phases: Vec<PhaseEntry>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct PhaseEntry {
    pub phase: String,
    pub seconds: f64,
}

impl Request for StatusRequest {
    const COMMAND: &'static str = "status";
    type Answer = StatusReport;

    fn changes_anything(&self) -> bool {
        false
    }
}

/// An SM's SMInfo state, or why it has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Master,
    Standby,
    Discovering,
    NotActive,
    PortAway,
    #[serde(other)]
    Unknown,
}

impl Role {
    pub const ALL: [Self; 6] =
        [Self::Master, Self::Standby, Self::Discovering, Self::NotActive, Self::PortAway, Self::Unknown];

    pub fn of(state: Option<SmState>) -> Self {
        match state {
            Some(SmState::Master) => Self::Master,
            Some(SmState::Standby) => Self::Standby,
            Some(SmState::Discovering) => Self::Discovering,
            Some(SmState::NotActive) => Self::NotActive,
            Some(SmState::Other(_)) | None => Self::Unknown,
        }
    }
}

/// Prints the JSON value.
impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
