//! The events that start a sweep. They merge while they wait, so a storm of traps causes one sweep.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_mad::{Guid, Lid, Notice, PortNum};

use crate::Configuration;
use crate::drains::DrainRequest;
use crate::sweep_query::TenantWaiter;

/// Further traps during one pass are acted on, but are not forwarded to subscribers.
const MAX_NOTICES: usize = 4096;
/// A further SM port is dropped. Whatever made it stale will do so again.
const MAX_SM_PORTS: usize = 64;
/// A further babbling port is dropped. It goes on sending traps, and so is noted again.
const MAX_BABBLING_PORTS: usize = 64;
/// The link errors of further ports are counted only once some of the watched ones have gone quiet.
pub(crate) const MAX_WATCHED_PORTS: usize = 1024;
/// A further request is dropped, which its sender sees.
const MAX_REQUESTS: usize = 64;

/// How much the sweep reads of an end port. Each depth includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ReadDepth {
    /// One read that shows whether anything changed: a switch's PortStateChange bit, or an HCA's PortInfo.
    ChangeBit,
    /// The node's identity and every port, and the neighbor of each port that is not known to have stayed Active.
    Ports,
    /// Reads the NodeDescription and the P_Key tables too, and probes the neighbor of every port.
    Full,
}

/// What an operator can ask of the sweep. Each request includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SweepRequest {
    LightSweep,
    HeavySweep,
    /// Route all destinations afresh, without regard to the routes in use, unless packets would be lost on the way.
    Reroute,
    ForcedReroute,
}

/// What has happened since the sweep last took its triggers.
#[derive(Debug, Default)]
pub(crate) struct SweepTriggers {
    pub request: Option<SweepRequest>,
    pub drain_requests: Vec<DrainRequest>,
    /// The stored tenants have changed, if there are any waiters.
    pub tenant_waiters: Vec<TenantWaiter>,
    /// The LIDs that have sent traps, each with the deepest read that its traps call for.
    pub trap_sources: BTreeMap<Lid, ReadDepth>,
    /// Ports that are to be disabled, by the LID of their node.
    pub babbling_ports: BTreeSet<(Lid, PortNum)>,
    /// Ports that keep reporting link errors, by the source LID of their traps. At most [`MAX_WATCHED_PORTS`].
    pub unhealthy_ports: BTreeSet<(Lid, PortNum)>,
    pub local_port_changed: bool,
    pub reloaded: Option<Arc<Configuration>>,
    /// The operator reloaded the files while this SM was master, which asks for their policy to be applied.
    pub is_reload_on_master: bool,
    /// The port GUIDs of the SMs that the election wants checked.
    pub sm_ports: BTreeSet<Guid>,
    /// A master that has polled us, and that the sweep has not found.
    pub other_master: Option<Guid>,
    /// This SM's role, or a peer's state or priority, has changed.
    pub has_election_changed: bool,
    /// The SA has work for the sweep.
    pub has_sa_changes: bool,
    /// A standby's replica has changed, or its stream has ended.
    pub has_new_replica: bool,
    /// Traps to forward after the pass that they start, so that a subscriber who then queries the SA sees the change.
    pub notices: Vec<Notice>,
}

impl SweepTriggers {
    pub(crate) fn note_trap(&mut self, source: Lid, depth: ReadDepth) {
        let noted = self.trap_sources.entry(source).or_insert(depth);
        *noted = depth.max(*noted);
    }

    pub(crate) fn note_notice(&mut self, notice: Notice) {
        if self.notices.len() < MAX_NOTICES {
            self.notices.push(notice);
        }
    }

    pub(crate) fn note_babbling_port(&mut self, source: Lid, number: PortNum) {
        if self.babbling_ports.len() < MAX_BABBLING_PORTS {
            self.babbling_ports.insert((source, number));
            self.note_trap(source, ReadDepth::ChangeBit);
        }
    }

    pub(crate) fn note_unhealthy_port(&mut self, source: Lid, number: PortNum) {
        if self.unhealthy_ports.len() < MAX_WATCHED_PORTS {
            self.unhealthy_ports.insert((source, number));
        }
    }

    pub(crate) fn note_drain_request(&mut self, request: DrainRequest) {
        if self.drain_requests.len() < MAX_REQUESTS {
            self.drain_requests.push(request);
        }
    }

    pub(crate) fn note_tenant_change(&mut self, waiter: TenantWaiter) {
        if self.tenant_waiters.len() < MAX_REQUESTS {
            self.tenant_waiters.push(waiter);
        }
    }

    pub(crate) fn note_sm_port(&mut self, port_guid: Guid) {
        if self.sm_ports.len() < MAX_SM_PORTS {
            self.sm_ports.insert(port_guid);
        }
    }

    /// Moves the triggers that the election has noted from `election_triggers` to `self`.
    pub(crate) fn merge_from_election(&mut self, election_triggers: &mut Self) {
        for guid in std::mem::take(&mut election_triggers.sm_ports) {
            self.note_sm_port(guid);
        }
        self.other_master = election_triggers.other_master.take().or(self.other_master);
        self.has_election_changed |= std::mem::take(&mut election_triggers.has_election_changed);
    }

    /// Whether any trigger makes part of the subnet model stale.
    pub(crate) fn has_events(&self) -> bool {
        let from_election = !self.sm_ports.is_empty() || self.other_master.is_some() || self.has_election_changed;
        from_election
            || self.request.is_some()
            || !self.drain_requests.is_empty()
            || !self.tenant_waiters.is_empty()
            || !self.trap_sources.is_empty()
            || !self.unhealthy_ports.is_empty()
            || self.local_port_changed
            || self.reloaded.is_some()
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.has_events() && !self.has_sa_changes && !self.has_new_replica && self.notices.is_empty()
    }
}
