//! The SMInfo state machine (IBA volume 1; the attribute is in section 14.2.5.13): which SM is master, and when that
//! changes.
//!
//! The election knows nothing of MADs, paths or clocks. Each event updates what is known of the peers, and the election
//! then decides afresh from that knowledge, so no lost or repeated message can leave it waiting. Time is counted in
//! ticks, which a paused process does not get.
//!
//! ```text
//! events        the inputs and outputs
//! handle_event  what each event changes
//! transitions   the table of roles: when to become master or standby
//! handover/     when a master hands over, and to which successor
//! sm_info_set   what an SMInfo Set does in each state
//! peer          what is known of one other SM, and when to poll it
//! config        ranks and timers
//! status        what the operator is told
//! ```

mod config;
mod events;
mod handle_event;
mod handover;
mod peer;
mod sm_info_set;
mod status;
mod transitions;

use std::collections::BTreeMap;

pub use config::{ElectionConfig, Rank, TICK, Ticks, Timers};
pub use events::{
    Action, DiscoveredSm, ElectionNotice, Event, HandoverReply, Implementation, MasterLoss, PollOutcome, PollResponse,
};
use handover::HandoverBackoff;
pub use handover::{HandoverError, Ineligibility};
use peer::{Peer, PeerClass, PollRate};
pub use sm_info_set::SetRefusal;
pub use status::{Blocker, PeerStatus};
use weft_mad::{Guid, SmState};

/// SMInfo:SMState in more detail. [`Election::state`] maps each role to the standard's four states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Role {
    NotActive,
    Discovering,
    /// A standby without a master is about to look for one.
    Standby {
        master: Option<Guid>,
    },
    /// A standby for a better SM that is expected to become master.
    Deferring {
        candidate: Guid,
    },
    Master {
        has_second_master: bool,
    },
    /// Peers see a standby, but the term lasts until the successor is seen as master.
    HandingOver {
        successor: Guid,
        reply: Option<HandoverReply>,
        /// The successor was still discovering, and may yet become a standby.
        is_early: bool,
    },
    /// The process is exiting. It may end once a successor has accepted, or the handover has timed out.
    Leaving {
        successor: Option<Guid>,
    },
}

/// How current the sweep's view of the fabric is. An SM becomes master only on a fresh view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum View {
    DiscoveryDue,
    InDiscovery,
    Fresh,
    Aged,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Election {
    config: ElectionConfig,
    role: Role,
    /// This SM has handed over at the operator's request, and ranks last until it is master again.
    is_aside: bool,
    /// This master was paused or stuck, and has not yet found that it is still the only one.
    is_returning: bool,
    view: View,
    peers: BTreeMap<Guid, Peer>,
    /// How long this role has waited for a better standby or a successor to take over, or a second master to step down.
    waited: Ticks,
    /// How long a master has seemed to be on a node that cannot be read.
    hidden: Option<Ticks>,
    handover_backoff: HandoverBackoff,
    until_trap_144: Ticks,
    actions: Vec<Action>,
}

impl Election {
    pub fn new(config: ElectionConfig) -> Self {
        Self {
            role: if config.is_inactive { Role::NotActive } else { Role::Discovering },
            config,
            is_aside: false,
            is_returning: false,
            view: View::DiscoveryDue,
            peers: BTreeMap::new(),
            waited: Ticks::ZERO,
            hidden: None,
            handover_backoff: HandoverBackoff::default(),
            until_trap_144: Ticks::ZERO,
            actions: Vec::new(),
        }
    }

    /// The value of SMInfo:SMState.
    pub fn state(&self) -> SmState {
        match self.role {
            // No peer must hand the subnet back to an SM that is exiting.
            Role::NotActive | Role::Leaving { .. } => SmState::NotActive,
            Role::Discovering => SmState::Discovering,
            Role::Standby { .. } | Role::Deferring { .. } | Role::HandingOver { .. } => SmState::Standby,
            Role::Master { .. } => SmState::Master,
        }
    }

    /// Whether this SM's term as master lasts, so that hosts' registrations with its SA still count.
    pub fn is_in_term(&self) -> bool {
        matches!(self.role, Role::Master { .. } | Role::HandingOver { .. })
    }

    pub fn may_write(&self) -> bool {
        let Role::Master { has_second_master } = self.role else { return false };
        let awaits_second_master = has_second_master && self.waited < self.config.timers.peer_timeout;
        matches!(self.view, View::Fresh | View::Aged)
            && !self.has_stale_peers()
            && !awaits_second_master
            && !self.suspects_hidden()
    }

    pub fn is_discovery_due(&self) -> bool {
        self.view == View::DiscoveryDue && self.state() != SmState::NotActive
    }

    /// Whether a stale peer has yet to respond to its polls, or to miss them all.
    pub fn has_stale_peers(&self) -> bool {
        self.state() != SmState::NotActive
            && self.peers.iter().any(|(&guid, it)| it.is_stale() && self.config.allows(guid))
    }

    /// The master that this SM is a standby for.
    pub fn master(&self) -> Option<Guid> {
        if let Role::Standby { master } = self.role { master } else { None }
    }

    pub fn is_handing_over(&self) -> bool {
        matches!(self.role, Role::HandingOver { .. })
    }

    pub fn is_aside(&self) -> bool {
        self.is_aside
    }

    /// Whether other weftsms are told to rank this SM last.
    pub fn ranks_last(&self) -> bool {
        self.is_aside || self.is_returning
    }

    pub fn rank(&self) -> Rank {
        let is_master = self.state() == SmState::Master;
        if is_master { self.config.master_rank } else { self.config.rank }.with_aside(self.is_aside)
    }

    pub fn has_left(&self) -> bool {
        self.role == Role::Leaving { successor: None }
    }

    pub fn is_inactive(&self) -> bool {
        self.role == Role::NotActive
    }

    pub fn has_peers(&self) -> bool {
        self.peers.keys().any(|&guid| self.config.allows(guid))
    }

    pub fn knows(&self, peer: Guid) -> bool {
        self.peers.contains_key(&peer)
    }

    pub fn allows(&self, peer: Guid) -> bool {
        self.config.allows(peer)
    }

    pub fn timers(&self) -> &Timers {
        &self.config.timers
    }

    fn send_polls(&mut self) {
        if self.state() == SmState::NotActive {
            return;
        }
        let due: Vec<Guid> = self.peers.iter().filter(|(_, peer)| peer.is_poll_due()).map(|(&guid, _)| guid).collect();
        for guid in due {
            let poll_rate = self.poll_rate(guid);
            self.peers.entry(guid).and_modify(|peer| peer.start_poll(poll_rate, &self.config.timers));
            self.actions.push(Action::Poll(guid));
        }
    }

    fn poll_rate(&self, guid: Guid) -> PollRate {
        let is_awaited = match self.role {
            Role::HandingOver { successor, .. } => successor == guid,
            Role::Deferring { candidate } => candidate == guid,
            Role::Master { .. } => self.is_outranked_by(guid) && self.peers.get(&guid).is_some_and(Peer::is_syncing),
            _ => false,
        };
        let has_timed_out = self.peers.get(&guid).is_none_or(|peer| peer.has_timed_out(&self.config.timers));
        match () {
            () if has_timed_out || !self.config.allows(guid) || self.state() == SmState::NotActive => PollRate::Slow,
            () if is_awaited || self.class(guid) == PeerClass::Master => PollRate::Fast,
            () => PollRate::Normal,
        }
    }

    fn class(&self, guid: Guid) -> PeerClass {
        let Some(peer) = self.peers.get(&guid) else { return PeerClass::Ignored };
        if !self.config.allows(guid) {
            return PeerClass::Ignored;
        }
        match peer.class(&self.config.timers) {
            class if peer.shares_key() => class,
            // We do not take over from a master with another SM_Key, but as master we do not yield to it either.
            PeerClass::Master if !self.is_in_term() => PeerClass::Master,
            _ => PeerClass::Ignored,
        }
    }

    fn suspects_hidden(&self) -> bool {
        self.hidden.is_some_and(|hidden| hidden < self.config.timers.peer_timeout)
    }

    fn mark_stale(&mut self, guid: Guid) {
        self.peers.entry(guid).and_modify(|peer| peer.mark_stale(&self.config.timers));
    }

    fn enter(&mut self, role: Role, reason: ElectionNotice) {
        let before = self.state();
        if matches!(role, Role::Master { .. }) {
            self.is_aside = false;
        }
        if self.role != role {
            self.role = role;
            self.log(reason);
        }
        if self.state() != before {
            self.waited = Ticks::ZERO;
            self.actions.push(Action::LogState(self.state()));
        }
    }

    fn log(&mut self, notice: ElectionNotice) {
        self.actions.push(Action::Log(notice));
    }
}
