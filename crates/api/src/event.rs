//! An event, as the journal keeps it and `weft events --json` prints it.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weft_mad::Guid;

use crate::names::{GuidText, NodeName, PortName};

/// The most items in each list of an event. The counts still include all items.
pub const LONGEST_LIST: usize = 1000;
const BYTES_PER_WEIGHT: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    SubnetUp,
    SwitchDown,
    SwitchUp,
    SwitchReplaced,
    HostDown,
    HostUp,
    CableDown,
    CableUp,
    LinkSlower,
    LinkFaster,
    LinkErrors,
    Discards,
    Congestion,
    LeftOut,
    NodeSilent,
    NodeAnswers,
    Drained,
    Undrained,
    Disabled,
    Enabled,
    HeldDown,
    Released,
    Forgotten,
    RoleChanged,
    MasterChanged,
    PortLost,
    PortDown,
    Reloaded,
    ReloadFailed,
    PolicyDiffers,
    PolicyAgrees,
    /// Stands for events that have left the journal.
    Missed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventSeverity {
    Info,
    Warning,
    Critical,
}

impl EventKind {
    fn severity(self) -> EventSeverity {
        match self {
            Self::SwitchDown | Self::PortLost | Self::PortDown => EventSeverity::Critical,
            Self::SubnetUp
            | Self::SwitchUp
            | Self::SwitchReplaced
            | Self::Forgotten
            | Self::HostUp
            | Self::CableUp
            | Self::LinkFaster
            | Self::NodeAnswers
            | Self::Drained
            | Self::Undrained
            | Self::Disabled
            | Self::Enabled
            | Self::Released
            | Self::RoleChanged
            | Self::MasterChanged
            | Self::PolicyAgrees
            | Self::Reloaded => EventSeverity::Info,
            _ => EventSeverity::Warning,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// Assigned by the journal.
    pub sequence: u64,
    /// When the first change of the incident was seen.
    pub time: Timestamp,
    /// The port GUID of the SM that has recorded the event. A standby also has the events of its master.
    pub sm_guid: GuidText,
    pub kind: EventKind,
    pub severity: EventSeverity,
    pub message: String,
    pub switch_count: usize,
    pub host_count: usize,
    pub cable_count: usize,
    /// How many HCAs had a route across an ISL that went down, not counting HCAs that were cut off.
    pub rerouted_host_count: Option<usize>,
    pub switches: Vec<NodeName>,
    pub hosts: Vec<NodeName>,
    pub cables: Vec<Cable>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cable {
    /// Both ends, or one if the far end is unknown.
    pub ends: Vec<PortName>,
    pub rate: Option<String>,
    /// `None` unless the rate has changed.
    pub former_rate: Option<String>,
    /// Why the cable is unused although its link is up.
    pub cause: Option<String>,
}

impl Event {
    /// An event with the present time.
    pub fn new(kind: EventKind, message: impl Into<String>) -> Self {
        Self {
            sequence: 0,
            time: Timestamp::now(),
            sm_guid: GuidText(Guid(0)),
            kind,
            severity: kind.severity(),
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
        let switch_count = switches.len();
        let host_count = hosts.len();
        Self { switch_count, host_count, switches: bounded(switches), hosts: bounded(hosts), ..self }
    }

    /// The event's share of the journal's capacity: 1, plus 1 for each item in its lists, and more for a long message.
    pub fn weight(&self) -> usize {
        1 + self.switches.len() + self.hosts.len() + self.cables.len() + self.message.len() / BYTES_PER_WEIGHT
    }

    /// Whether a list lacks some of the items that the event counts.
    pub fn is_cut_short(&self) -> bool {
        let lists = [
            (self.switches.len(), self.switch_count),
            (self.hosts.len(), self.host_count),
            (self.cables.len(), self.cable_count),
        ];
        lists.into_iter().any(|(listed, count)| listed == LONGEST_LIST && count > listed)
    }
}

/// Prints the JSON value.
impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Prints the JSON value.
impl fmt::Display for EventSeverity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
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
