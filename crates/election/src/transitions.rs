//! The state transitions of the SM (IBA volume 1, SMInfo:SMState): what each role does, given what is now known of
//! the peers. The first row that applies counts. `handover/` has the rows that send HANDOVER to a successor.
//!
//! | Role | Peers | Result |
//! |---|---|---|
//! | Discovering, standby | A master | Standby for it |
//! | | A port that claims to be master but has not answered SMInfo | Waits until that peer times out |
//! | | A better SM, within the deferral time | Standby for it |
//! | | None of these, after a fresh discovery | Master |
//! | Master | A better master or, after a pause, any weftsm master | HANDOVER to it; standby |
//! | | Any other master | Writes nothing until that master steps down (C14-60.2.1), or a timeout |
//! | | A better standby, or a better SM of another implementation that is discovering | HANDOVER to it; handing over |
//! | Handing over | A master | Standby for it |
//! | | The successor, which was discovering, is now a standby | HANDOVER to it again |
//! | | The successor refuses, vanishes or lets the handover time out | Master again |

use weft_mad::{Guid, SmControl, SmState};

use super::peer::{Peer, PeerClass};
use super::{Action, Election, ElectionNotice, Implementation, MasterLoss, Role, Ticks, View};

impl Election {
    pub(super) fn decide(&mut self) {
        match self.role {
            Role::Discovering | Role::Standby { .. } | Role::Deferring { .. } => self.decide_as_candidate(),
            Role::Master { has_second_master } => self.decide_as_master(has_second_master),
            Role::HandingOver { successor, reply, is_early } => {
                self.decide_while_handing_over(successor, reply, is_early)
            }
            Role::Leaving { .. } if self.waited >= self.config.timers.handover_timeout => {
                self.role = Role::Leaving { successor: None }
            }
            Role::NotActive | Role::Leaving { .. } => {}
        }
    }

    fn decide_as_candidate(&mut self) {
        self.check_master();
        if let Some(master) = self.best(PeerClass::Master, |peer| peer.reports(SmState::Master)) {
            // Keep following the same master while two masters settle it, so as not to switch back and forth.
            let master = self.master().unwrap_or(master);
            self.enter(Role::Standby { master: Some(master) }, ElectionNotice::StandsByFor(master));
            self.waited = Ticks::ZERO;
            self.send_trap_144_if_outranking(master);
            return self.let_view_age();
        }
        if self.has_stale_peers() {
            return;
        }
        let silent_master = self.best(PeerClass::Master, |_| true);
        if silent_master.is_some() || self.suspects_hidden() {
            if let Some(master) = silent_master
                && self.view == View::Fresh
            {
                self.log(ElectionNotice::MasterNotResponding(master));
            }
            return self.let_view_age();
        }
        let better = self.awaited_candidates();
        let is_deferring = self.waited < self.config.timers.deferral_to(better.len());
        match (self.view, better.last().copied()) {
            (View::DiscoveryDue | View::InDiscovery, _) => {}
            // The subnet may have gone to an SM that we have not discovered yet.
            (View::Aged, _) if self.role == (Role::Standby { master: None }) => self.view = View::DiscoveryDue,
            (_, Some(candidate)) if is_deferring => {
                self.enter(Role::Deferring { candidate }, ElectionNotice::Defers(candidate));
                self.let_view_age();
            }
            (View::Aged, _) => self.view = View::DiscoveryDue,
            (View::Fresh, skipped) => {
                // In the standard, a standby passes through DISCOVERING, and scripts look for that line in the log.
                if self.role != Role::Discovering {
                    self.actions.push(Action::LogState(SmState::Discovering));
                }
                self.enter(Role::Master { has_second_master: false }, ElectionNotice::TakesOver { skipped });
                self.decide_as_master(false);
            }
        }
    }

    fn decide_as_master(&mut self, had_second_master: bool) {
        let master = self.best(PeerClass::Master, |peer| peer.is_confirmed(SmState::Master));
        if let Some(master) = master.filter(|&master| self.yields_to(master)) {
            self.actions.push(Action::SendSet(master, SmControl::Handover));
            let notice =
                if self.is_outranked_by(master) { ElectionNotice::YieldsTo } else { ElectionNotice::SupersededBy };
            return self.enter(Role::Standby { master: Some(master) }, notice(master));
        }
        // A port that only claims to be master does not count until it has been polled. Nothing is written meanwhile.
        let other_master = self.best(PeerClass::Master, |peer| had_second_master || !peer.is_stale());
        match other_master {
            Some(other_master) => {
                self.enter(Role::Master { has_second_master: true }, ElectionNotice::SecondMasterFound(other_master));
                self.send_trap_144_if_outranking(other_master);
            }
            None if had_second_master => {
                self.enter(Role::Master { has_second_master: false }, ElectionNotice::SecondMasterGone);
                self.view = View::DiscoveryDue;
                self.waited = Ticks::ZERO;
            }
            None if self.has_stale_peers() => {}
            None => self.hand_over_if_outranked(),
        }
    }

    /// A weftsm that took over during our pause has the newer state. As its standby, we fetch that and get the subnet back.
    fn yields_to(&self, master: Guid) -> bool {
        let peer = &self.peers[&master];
        let ranks_last = self.is_returning && peer.implementation() == Implementation::Weftsm;
        peer.rank(master) > self.rank().with_aside(ranks_last)
    }

    /// Stops following a master that no longer is one.
    fn check_master(&mut self) {
        let is_lost =
            |master: &Guid| self.class(*master) != PeerClass::Master || !self.peers[master].reports(SmState::Master);
        let Some(master) = self.master().filter(is_lost) else { return };
        let loss = match self.peers.get(&master) {
            None => MasterLoss::Vanished,
            Some(_) if !self.config.allows(master) => MasterLoss::Disallowed,
            Some(peer) => peer.loss(&self.config.timers),
        };
        if loss == MasterLoss::Stuck {
            self.handover_backoff.add(master, &self.config.timers);
        }
        self.enter(Role::Standby { master: None }, ElectionNotice::MasterLost(master, loss));
    }

    /// The better SMs that will take over by themselves, the best last. A standby of another implementation would need
    /// a minute to notice that the master has gone, so we take the subnet and then hand it over.
    fn awaited_candidates(&self) -> Vec<Guid> {
        let mut candidates = self.ranked(PeerClass::Candidate);
        candidates.retain(|&guid| {
            let peer = &self.peers[&guid];
            self.is_outranked_by(guid)
                && (peer.implementation() == Implementation::Weftsm || peer.reports(SmState::Discovering))
        });
        candidates
    }

    /// Sends trap 144 to a master that we outrank, so that it hands over. Another weftsm needs no trap: it polls us.
    fn send_trap_144_if_outranking(&mut self, master: Guid) {
        let peer = &self.peers[&master];
        let is_due =
            peer.is_confirmed(SmState::Master) && peer.implementation() == Implementation::Other && peer.shares_key();
        if is_due && !self.is_outranked_by(master) && self.until_trap_144 == Ticks::ZERO {
            self.until_trap_144 = self.config.timers.slow_interval;
            self.actions.push(Action::SendTrap144(master));
        }
    }

    pub(super) fn is_outranked_by(&self, guid: Guid) -> bool {
        self.peers.get(&guid).is_some_and(|peer| peer.rank(guid) > self.rank())
    }

    fn let_view_age(&mut self) {
        if self.view == View::Fresh {
            self.view = View::Aged;
        }
    }

    /// The highest-ranking peer of this class that `is_eligible` accepts.
    pub(super) fn best(&self, class: PeerClass, is_eligible: impl Fn(&Peer) -> bool) -> Option<Guid> {
        let eligible = self.peers.iter().filter(|&(&guid, peer)| is_eligible(peer) && self.class(guid) == class);
        eligible.max_by_key(|&(&guid, peer)| peer.rank(guid)).map(|(&guid, _)| guid)
    }

    /// The peers of this class, the best last.
    pub(super) fn ranked(&self, class: PeerClass) -> Vec<Guid> {
        let mut guids: Vec<Guid> = self.peers.keys().copied().filter(|&guid| self.class(guid) == class).collect();
        guids.sort_by_key(|&guid| self.peers[&guid].rank(guid));
        guids
    }
}
