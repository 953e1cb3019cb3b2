//! What an operator is told of the manager. It holds no key.

use weft_election::{Hindrance, PeerStanding};
use weft_fabric::Topology;
use weft_mad::{Guid, Lid, Moment, NodeDescription, PortNum, Priority, SmState};
use weft_routing::Engine;

use super::{Control, Health, Journal, Statistics};
use crate::fabric_policy::Difference;

#[derive(Clone, Debug)]
pub struct Overview {
    pub now: Moment,
    pub state: SmState,
    /// When it took that state.
    pub since: Moment,
    /// The sentence that the log gave for it.
    pub reason: String,
    /// It has handed over by order, and ranks last.
    pub is_aside: bool,
    /// The one that it stands by for.
    pub master: Option<Guid>,
    pub hindrance: Option<Hindrance>,
    /// Once a survey has found it.
    pub own_port: Option<ManagerPort>,
    pub others: Vec<OtherManager>,
    pub health: Health,
    pub port_fault: Option<PortFault>,
    /// Whether a sweep of this term as master has ended.
    pub is_subnet_up: bool,
    /// Of this term as master.
    pub routing: Option<RoutingVerdict>,
    pub policy_differences: Vec<Difference>,
    pub sweeps: Journal,
    pub outstanding: usize,
    pub statistics: Statistics,
}

/// Where a manager runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct ManagerPort {
    pub node_name: NodeDescription,
    pub node_guid: Guid,
    pub number: PortNum,
    pub guid: Guid,
    pub lid: Lid,
}

#[derive(Clone, Debug)]
pub struct OtherManager {
    pub port: ManagerPort,
    /// As it last answered.
    pub state: Option<SmState>,
    pub priority: Option<Priority>,
    pub standing: PeerStanding,
}

/// Why the manager's port leads nowhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortFault {
    Silent,
    Down,
    NeighborUnusable,
}

/// The outcome of the last routing, in the log's words.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RoutingVerdict {
    /// `None` if no engine can route the fabric.
    pub engine: Option<Engine>,
    pub reason: &'static str,
    /// Why each engine before it was passed over.
    pub failures: Vec<String>,
    pub credit_loop: Option<String>,
    /// What the engine has to say of its work.
    pub remarks: Vec<String>,
}

/// What the sweep has told of its term as master.
#[derive(Debug, Default)]
pub(super) struct Term {
    pub topology: Topology,
    pub is_subnet_up: bool,
    pub routing: Option<RoutingVerdict>,
}

impl Control {
    pub fn overview(&self, now: Moment) -> Overview {
        let (election, mut sweeps) = (self.election(), self.journal.clone());
        sweeps.catch_up(now);
        Overview {
            now,
            state: election.state(),
            since: self.liaison.since,
            reason: self.liaison.reason().to_owned(),
            is_aside: election.is_aside(),
            master: election.master(),
            hindrance: election.hindrance(),
            own_port: self.liaison.place.map(|place| ManagerPort { lid: self.liaison.own_port.lid, ..place }),
            others: self.liaison.others(),
            health: self.watchdog.health(),
            port_fault: self.port_fault,
            is_subnet_up: self.term.is_subnet_up,
            routing: self.term.routing.clone(),
            policy_differences: self.policy_differences.clone(),
            sweeps,
            outstanding: self.count_outstanding(),
            statistics: self.statistics,
        }
    }
}
