//! An event, as the journal keeps it and `weft events --json` prints it.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::names::{NodeName, PortName};

/// Of each list in an event. The counts are of all.
pub const LONGEST_LIST: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    SubnetUp,
    SwitchDown,
    SwitchUp,
    HostDown,
    HostUp,
    CableDown,
    CableUp,
    LinkSlower,
    LinkFaster,
    LinkErrors,
    LeftOut,
    Drained,
    Undrained,
    HeldDown,
    Released,
    RoleChanged,
    MasterChanged,
    PortLost,
    Reloaded,
    ReloadFailed,
    PolicyDiffers,
    PolicyAgrees,
    /// Stands for events that have left the journal.
    Missed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gravity {
    Info,
    Warning,
    Critical,
}

impl EventKind {
    fn gravity(self) -> Gravity {
        match self {
            Self::SwitchDown | Self::PortLost => Gravity::Critical,
            Self::SubnetUp
            | Self::SwitchUp
            | Self::HostUp
            | Self::CableUp
            | Self::LinkFaster
            | Self::Drained
            | Self::Undrained
            | Self::Released
            | Self::RoleChanged
            | Self::MasterChanged
            | Self::PolicyAgrees
            | Self::Reloaded => Gravity::Info,
            _ => Gravity::Warning,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// The journal gives it.
    pub sequence: u64,
    /// When the first of it was seen.
    pub time: Timestamp,
    pub kind: EventKind,
    pub severity: Gravity,
    pub message: String,
    pub switch_count: usize,
    pub host_count: usize,
    pub cable_count: usize,
    /// The hosts, other than those cut off, to which a route crossed a trunk that went down.
    pub rerouted_host_count: Option<usize>,
    pub switches: Vec<NodeName>,
    pub hosts: Vec<NodeName>,
    pub cables: Vec<Cable>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cable {
    /// Two, unless the far end is not known.
    pub ends: Vec<PortName>,
    pub rate: Option<String>,
    /// If it was another.
    pub former_rate: Option<String>,
    /// Why it is out of use, if that is not for lack of a link.
    pub cause: Option<String>,
}

impl Event {
    /// One that happens now.
    pub fn new(kind: EventKind, message: impl Into<String>) -> Self {
        Self {
            sequence: 0,
            time: Timestamp::now(),
            kind,
            severity: kind.gravity(),
            message: message.into(),
            switch_count: 0,
            host_count: 0,
            cable_count: 0,
            rerouted_host_count: None,
            switches: Vec::new(),
            hosts: Vec::new(),
            cables: Vec::new(),
        }
    }

    pub fn with_cables(self, cables: Vec<Cable>) -> Self {
        Self { cable_count: cables.len(), cables: bounded(cables), ..self }
    }

    pub fn with_nodes(self, switches: Vec<NodeName>, hosts: Vec<NodeName>) -> Self {
        let (switch_count, host_count) = (switches.len(), hosts.len());
        Self { switch_count, host_count, switches: bounded(switches), hosts: bounded(hosts), ..self }
    }

    /// What it costs the journal: one for itself, and one for each thing that it lists.
    pub fn weight(&self) -> usize {
        1 + self.switches.len() + self.hosts.len() + self.cables.len()
    }
}

impl Cable {
    pub fn between(ends: impl IntoIterator<Item = PortName>) -> Self {
        Self { ends: ends.into_iter().collect(), rate: None, former_rate: None, cause: None }
    }
}

fn bounded<T>(mut list: Vec<T>) -> Vec<T> {
    list.truncate(LONGEST_LIST);
    list.shrink_to_fit();
    list
}

impl fmt::Display for Cable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.ends.iter().map(ToString::to_string)).join(" <-> "))
    }
}
