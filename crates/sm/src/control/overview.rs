//! The SM's state as status and the metrics report it. An overview holds no M_Key or SM_Key.

use std::fmt;
use std::sync::atomic::Ordering;

use weft_election::{Blocker, PeerStatus};
use weft_fabric::{PortKey, Topology};
use weft_mad::{DirectedPath, Guid, Lid, Moment, NodeDescription, PortNum, Priority, SmState};

use super::port_keys::LidOwners;
use super::{Control, Health, Statistics, SweepHistory};
use crate::fabric_policy::Difference;
use crate::keys::{KeyScheme, Secret};
use crate::replica::ReplicaStatus;
use crate::routing_verdict::RoutingVerdict;

#[derive(Clone, Debug)]
pub struct Overview {
    pub now: Moment,
    pub state: SmState,
    /// When the SM entered `state`.
    pub since: Moment,
    /// The sentence that the log gave for `state`.
    pub reason: String,
    /// The SM has handed over at the operator's request, and ranks last.
    pub is_aside: bool,
    /// The master that this SM is a standby for.
    pub master: Option<Guid>,
    pub blocker: Option<Blocker>,
    /// `None` until a discovery has read the SM's own port.
    pub own_port: Option<SmPort>,
    /// Known even while the port has no link.
    pub own_port_key: Option<PortKey>,
    pub others: Vec<OtherSm>,
    /// This master had a standby, and has none now.
    pub has_lost_last_standby: bool,
    /// A standby's own replica.
    pub replica: Option<ReplicaStatus>,
    /// What keeps a standby from getting its master's state.
    pub replica_fault: Option<String>,
    pub health: Health,
    pub port_fault: Option<PortFault>,
    /// The SM's own port hides its M_Key from every key that this SM holds.
    pub is_m_key_hidden: bool,
    /// The ports that keep sending traps about link errors, each by the LID of its node.
    pub unhealthy_ports: Vec<(Lid, PortNum)>,
    /// Whether a sweep of this term as master has ended.
    pub is_subnet_up: bool,
    /// The last routing in this term as master.
    pub routing: Option<RoutingVerdict>,
    pub policy_differences: Vec<Difference>,
    pub sweeps: SweepHistory,
    /// The value of [`Control::outstanding`].
    pub outstanding: usize,
    pub statistics: Statistics,
}

/// The port that an SM runs on.
#[derive(Clone, Copy, Debug, Default)]
pub struct SmPort {
    pub node_name: NodeDescription,
    pub node_guid: Guid,
    pub number: PortNum,
    pub guid: Guid,
    pub lid: Lid,
}

#[derive(Clone, Debug)]
pub struct OtherSm {
    pub port: SmPort,
    /// The state and the priority are from the SM's last SMInfo.
    pub state: Option<SmState>,
    pub priority: Option<Priority>,
    pub status: PeerStatus,
    /// Only a master knows this of its standbys.
    pub replica: Option<ReplicaStatus>,
}

/// Why the SM cannot reach the subnet through its own port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortFault {
    NotResponding,
    Down,
    NeighborUnusable,
}

/// Completes the sentence "the port ...".
impl fmt::Display for PortFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotResponding => "does not answer SMPs",
            Self::Down => "has no link",
            Self::NeighborUnusable => "leads to a node that cannot be read",
        })
    }
}

/// What the sweep has reported in the current term as master.
#[derive(Debug, Default)]
pub(super) struct TermState {
    pub topology: Topology,
    /// An index of `topology`, built when a trap needs it.
    pub lid_owners: Option<LidOwners>,
    pub key_scheme: Option<KeyScheme>,
    pub standby_links: Option<(Topology, Secret)>,
    pub last_poller: Option<DirectedPath>,
    pub is_subnet_up: bool,
    pub routing: Option<RoutingVerdict>,
}

impl Control {
    pub fn overview(&self, now: Moment) -> Overview {
        let election = self.election();
        let mut sweeps = self.history.clone();
        sweeps.catch_up(now);
        let mut others = self.sm_info_agent.others();
        for other in others.iter_mut().filter(|_| self.standbys.has_state_of(self.epoch())) {
            other.replica = self.standbys.status(other.port.guid, now);
        }
        Overview {
            now,
            state: election.state(),
            since: self.sm_info_agent.since,
            reason: self.sm_info_agent.reason().to_owned(),
            is_aside: election.is_aside(),
            master: election.master(),
            blocker: election.blocker(),
            own_port: self
                .sm_info_agent
                .location
                .map(|location| SmPort { lid: self.sm_info_agent.own_port.lid, ..location }),
            own_port_key: self.own_port_key,
            others,
            has_lost_last_standby: self.has_lost_last_standby(),
            replica: self.replica_status(now),
            replica_fault: self.why_no_replica(),
            health: self.watchdog.health(),
            port_fault: self.port_fault,
            is_m_key_hidden: self.sm_info_agent.is_m_key_hidden(),
            unhealthy_ports: self.link_error_traps.unhealthy_ports(now).collect(),
            is_subnet_up: self.term.is_subnet_up,
            routing: self.term.routing.clone(),
            policy_differences: self.policy_differences.clone(),
            sweeps,
            outstanding: self.outstanding.load(Ordering::Relaxed),
            statistics: self.statistics,
        }
    }
}
