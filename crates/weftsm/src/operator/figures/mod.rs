//! All that `status` and the metrics are made from, taken at one time and in any role.

mod degraded;

use std::fmt;

pub use degraded::{Degradation, DegradationKind};
use serde::{Deserialize, Serialize};
use weft_mad::SmState;
use weft_sm::{ManagerPort, Overview};
use weft_subnet::Snapshot;

use super::naming::{GuidText, Names, PortName};
use crate::daemon::{Observation, View};

pub struct Figures {
    pub view: View,
    /// `None` while the port is away, or the manager is stuck.
    pub seen: Option<Observation>,
    /// `None` unless this manager is master and has routed the subnet.
    pub subnet: Option<Snapshot>,
}

/// A manager's state, or why it shows none.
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

impl Figures {
    pub fn take(view: View) -> Self {
        Self { seen: view.observer.observe(), subnet: view.observer.snapshot(), view }
    }

    pub fn overview(&self) -> Option<&Overview> {
        self.seen.as_ref().map(|seen| &seen.overview)
    }

    pub fn role(&self) -> Role {
        let unseen = if self.view.absence.is_some() { Role::PortAway } else { Role::Unknown };
        self.overview().map_or(unseen, |overview| Role::of(Some(overview.state)))
    }

    pub fn names(&self) -> Option<Names<'_>> {
        self.subnet.as_ref().map(|subnet| Names::new(&subnet.topology))
    }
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

/// As in JSON.
impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Only a master has `names`, and so knows which names are shared.
pub fn name_of(port: &ManagerPort, names: Option<&Names<'_>>) -> PortName {
    let in_subnet = names.and_then(|names| Some(names.name(names.topology.find(port.node_guid)?)));
    let own = Some(port.node_name.to_string().trim().to_owned()).filter(|name| !name.is_empty());
    let node = in_subnet.or(own).unwrap_or_else(|| port.node_guid.to_string());
    PortName { node, node_guid: GuidText(port.node_guid), port: port.number.0 }
}
