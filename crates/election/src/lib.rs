//! The SMInfo state machine: who is master, and when that changes.
//!
//! It knows nothing of MADs, paths or clocks. Events update what it believes of its peers, and after each one it decides
//! afresh from those beliefs, so no lost or repeated message can leave it waiting. Time is counted in beats, which a
//! paused process does not get.
//!
//! ```text
//! events     what goes in and what comes out
//! updates    what each event changes in the beliefs
//! orders     the table of state and SMInfo Set
//! decisions  the table of state and what the peers are
//! aside      a handover by the operator's order
//! disgrace   the peers that are passed over
//! peer       what is believed of one peer, and when to ask it again
//! rules      ranks and timers
//! standing   what an operator is told
//! ```

mod aside;
mod decisions;
mod disgrace;
mod events;
mod orders;
mod peer;
mod rules;
mod standing;
mod updates;

use std::collections::BTreeMap;

pub use aside::{Obstacle, Unfitness};
use disgrace::Disgraced;
pub use events::{Action, Answer, Event, Loss, Make, News, Poll, Reply, Sighting};
pub use orders::Refusal;
use peer::{Pace, Peer, Stance};
pub use rules::{BEAT, Beats, Rank, Rules, Timers};
pub use standing::{Hindrance, PeerStanding};
use weft_mad::{Guid, SmState};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Role {
    NotActive,
    Discovering,
    /// Without a master, it is about to look for one.
    Standby {
        master: Option<Guid>,
    },
    /// A standby for a better manager that is expected to become master.
    Deferring {
        contender: Guid,
    },
    Master {
        is_contested: bool,
    },
    /// A standby to its peers, but its term lasts until the heir is seen as master.
    HandingOver {
        heir: Guid,
        reply: Option<Reply>,
        /// The heir was still discovering, and may yet end as a standby.
        is_early: bool,
    },
    /// On its way out of the process. It has left when an heir has accepted, or the time of uptake is over.
    Leaving {
        heir: Option<Guid>,
    },
}

/// How far the sweep's picture of the fabric can be trusted. Nobody becomes master on an old one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum View {
    SurveyDue,
    Surveying,
    Fresh,
    Aged,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Election {
    rules: Rules,
    role: Role,
    /// It has handed over by order, and ranks last until it is master again.
    is_aside: bool,
    view: View,
    peers: BTreeMap<Guid, Peer>,
    /// How long the role has waited for a peer: a better standby to take over, a rival to step down, an heir to lead.
    waited: Beats,
    /// How long a master has seemed to be on a node that cannot be read.
    hidden: Option<Beats>,
    disgraced: Disgraced,
    until_nudge: Beats,
    actions: Vec<Action>,
}

impl Election {
    pub fn new(rules: Rules) -> Self {
        Self {
            role: if rules.is_inactive { Role::NotActive } else { Role::Discovering },
            rules,
            is_aside: false,
            view: View::SurveyDue,
            peers: BTreeMap::new(),
            waited: Beats::ZERO,
            hidden: None,
            disgraced: Disgraced::default(),
            until_nudge: Beats::ZERO,
            actions: Vec::new(),
        }
    }

    /// As SMInfo shows it.
    pub fn state(&self) -> SmState {
        match self.role {
            // Nobody must hand the subnet back to a manager that is leaving.
            Role::NotActive | Role::Leaving { .. } => SmState::NotActive,
            Role::Discovering => SmState::Discovering,
            Role::Standby { .. } | Role::Deferring { .. } | Role::HandingOver { .. } => SmState::Standby,
            Role::Master { .. } => SmState::Master,
        }
    }

    /// Whether hosts' registrations with this manager still count.
    pub fn is_in_office(&self) -> bool {
        matches!(self.role, Role::Master { .. } | Role::HandingOver { .. })
    }

    pub fn may_write(&self) -> bool {
        let Role::Master { is_contested } = self.role else { return false };
        let is_outwaiting = is_contested && self.waited < self.rules.timers.patience;
        matches!(self.view, View::Fresh | View::Aged) && !self.is_asking() && !is_outwaiting && !self.suspects_hidden()
    }

    pub fn is_survey_due(&self) -> bool {
        self.view == View::SurveyDue && self.state() != SmState::NotActive
    }

    /// Whether a peer that is in doubt has yet to answer, or to fail to.
    pub fn is_asking(&self) -> bool {
        self.state() != SmState::NotActive
            && self.peers.iter().any(|(&guid, it)| it.is_in_doubt() && self.rules.allows(guid))
    }

    /// The master that this manager stands by for.
    pub fn master(&self) -> Option<Guid> {
        if let Role::Standby { master } = self.role { master } else { None }
    }

    pub fn is_handing_over(&self) -> bool {
        matches!(self.role, Role::HandingOver { .. })
    }

    pub fn is_aside(&self) -> bool {
        self.is_aside
    }

    pub fn rank(&self) -> Rank {
        self.rules.rank.with_aside(self.is_aside)
    }

    pub fn has_left(&self) -> bool {
        self.role == Role::Leaving { heir: None }
    }

    pub fn is_inactive(&self) -> bool {
        self.role == Role::NotActive
    }

    pub fn has_peers(&self) -> bool {
        self.peers.keys().any(|&guid| self.rules.allows(guid))
    }

    pub fn knows(&self, peer: Guid) -> bool {
        self.peers.contains_key(&peer)
    }

    pub fn allows(&self, peer: Guid) -> bool {
        self.rules.allows(peer)
    }

    pub fn timers(&self) -> &Timers {
        &self.rules.timers
    }

    fn send_polls(&mut self) {
        if self.state() == SmState::NotActive {
            return;
        }
        let due: Vec<Guid> = self.peers.iter().filter(|(_, peer)| peer.is_poll_due()).map(|(&guid, _)| guid).collect();
        for guid in due {
            let pace = self.pace(guid);
            self.peers.entry(guid).and_modify(|peer| peer.start_poll(pace, &self.rules.timers));
            self.actions.push(Action::Poll(guid));
        }
    }

    fn pace(&self, guid: Guid) -> Pace {
        let is_awaited =
            matches!(self.role, Role::HandingOver { heir: it, .. } | Role::Deferring { contender: it } if it == guid);
        let is_given_up = self.peers.get(&guid).is_none_or(|peer| peer.is_given_up(&self.rules.timers));
        match () {
            () if is_given_up || !self.rules.allows(guid) || self.state() == SmState::NotActive => Pace::Slow,
            () if is_awaited || self.stance(guid) == Stance::Master => Pace::Watchful,
            () => Pace::Easy,
        }
    }

    fn stance(&self, guid: Guid) -> Stance {
        let Some(peer) = self.peers.get(&guid).filter(|_| self.rules.allows(guid)) else { return Stance::Nobody };
        match peer.stance(&self.rules.timers) {
            stance if peer.shares_key() => stance,
            // We start no fight with a master that has another key, but nor do we give way to it.
            Stance::Master if !self.is_in_office() => Stance::Master,
            _ => Stance::Nobody,
        }
    }

    fn suspects_hidden(&self) -> bool {
        self.hidden.is_some_and(|hidden| hidden < self.rules.timers.patience)
    }

    fn doubt(&mut self, guid: Guid) {
        self.peers.entry(guid).and_modify(|peer| peer.doubt(&self.rules.timers));
    }

    fn enter(&mut self, role: Role, reason: News) {
        let before = self.state();
        self.is_aside &= !matches!(role, Role::Master { .. });
        if std::mem::replace(&mut self.role, role) != role {
            self.tell(reason);
        }
        if self.state() != before {
            self.waited = Beats::ZERO;
            self.actions.push(Action::Announce(self.state()));
        }
    }

    fn tell(&mut self, news: News) {
        self.actions.push(Action::Tell(news));
    }
}
