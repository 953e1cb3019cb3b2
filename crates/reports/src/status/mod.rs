//! The inputs of `weft status` and of the metrics, gathered at one time and in any role.

mod degraded;
pub mod report;

use std::sync::Arc;
use std::time::Duration;

use weft_api::commands::status::Role;
use weft_api::finding::Finding;
use weft_api::names::{GuidText, PortName};
use weft_mad::{Guid, SmInfo};
use weft_perfmgr::CounterReport;
use weft_sm::{Configuration, Overview, SmPort};
use weft_subnet::Snapshot;

use super::naming::Names;

pub struct StatusInputs {
    pub daemon: DaemonState,
    /// `None` while the SM has lost its port, or is stuck.
    pub sm: Option<SmObservation>,
    /// `None` unless this SM is master and has routed the subnet.
    pub subnet: Option<Arc<Snapshot>>,
    /// The last reading of the counters, and its age. `None` without `perfmgr`.
    pub counters: Option<(Arc<CounterReport>, Duration)>,
    /// Those of `weft check`. `None` unless this SM is master, and the caller wants them.
    pub findings: Option<Vec<Finding>>,
}

/// What the daemon's main thread knows.
#[derive(Clone)]
pub struct DaemonState {
    pub configuration: Arc<Configuration>,
    /// False after the console's `sweep off`.
    pub is_sweeping: bool,
    pub port_guid: Guid,
    /// The kernel's last name for the port.
    pub device: String,
    /// Why the SM has lost its port, if it has.
    pub absence: Option<String>,
    pub reloads: ReloadHistory,
    /// One sentence for each file that cannot be written or read.
    pub file_faults: Vec<String>,
    /// One sentence for each part of the daemon that is wanted, and does not run.
    pub service_faults: Vec<String>,
}

#[derive(Clone, Default)]
pub struct ReloadHistory {
    pub applied: u64,
    pub refused: u64,
    /// Why the last one was refused, if it was.
    pub refusal: Option<String>,
}

pub struct SmObservation {
    pub own: SmInfo,
    pub peers: Vec<SmInfo>,
    pub overview: Overview,
    pub received: u64,
    pub sa_statistics: weft_sa::Statistics,
}

impl StatusInputs {
    pub fn overview(&self) -> Option<&Overview> {
        self.sm.as_ref().map(|sm| &sm.overview)
    }

    pub fn role(&self) -> Role {
        let unseen = if self.daemon.absence.is_some() { Role::PortAway } else { Role::Unknown };
        self.overview().map_or(unseen, |overview| Role::of(Some(overview.state)))
    }

    pub fn names(&self) -> Option<Names<'_>> {
        self.subnet.as_ref().map(|subnet| Names::new(&subnet.topology))
    }
}

/// Names an SM's port. Only a master has `names`, which tells apart the nodes that share a description.
pub fn name_of(port: &SmPort, names: Option<&Names<'_>>) -> PortName {
    let in_subnet = names.and_then(|names| Some(names.name(names.topology.find(port.node_guid)?)));
    let own = Some(port.node_name.to_string().trim().to_owned()).filter(|name| !name.is_empty());
    let node = in_subnet.or(own).unwrap_or_else(|| port.node_guid.to_string());
    PortName::new(node, GuidText(port.node_guid), port.number.0)
}
