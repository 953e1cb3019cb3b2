//! What each role does about the peers as it now believes them to be. The first row that applies counts.
//!
//! | Role | Peers | Result |
//! |---|---|---|
//! | Discovering, standby | A master | Standby for it |
//! | | A port that seems to be master but has not said so | Waits until it is given up |
//! | | A better manager, within the time of deference | Standby for it |
//! | | None of these, after a fresh survey | Master |
//! | Master | A better master | HANDOVER to it; standby |
//! | | Any other master | Writes nothing until that has stepped down, or patience ends |
//! | | A better standby, or a better manager of another make that is discovering | HANDOVER to it; handing over |
//! | Handing over | A master | Standby for it |
//! | | The heir, which was discovering, stands by | HANDOVER to it again |
//! | | The heir refuses, vanishes or lets the time of uptake pass | Master again |

use weft_mad::{Guid, SmControl, SmState};

use super::peer::{Peer, Stance};
use super::{Action, Beats, Election, Loss, Make, News, Reply, Role, View};

impl Election {
    pub(super) fn decide(&mut self) {
        match self.role {
            Role::Discovering | Role::Standby { .. } | Role::Deferring { .. } => self.decide_as_candidate(),
            Role::Master { is_contested } => self.decide_as_master(is_contested),
            Role::HandingOver { heir, reply, is_early } => self.decide_while_handing_over(heir, reply, is_early),
            Role::Leaving { .. } if self.waited >= self.rules.timers.uptake => self.role = Role::Leaving { heir: None },
            Role::NotActive | Role::Leaving { .. } => {}
        }
    }

    fn decide_as_candidate(&mut self) {
        self.check_master();
        if let Some(master) = self.best(Stance::Master, |peer| peer.says(SmState::Master)) {
            // A second master is the first one's business, and must not make us change back and forth.
            let master = self.master().unwrap_or(master);
            self.enter(Role::Standby { master: Some(master) }, News::Follows(master));
            self.waited = Beats::ZERO;
            self.nudge_if_lesser(master);
            return self.let_view_age();
        }
        if self.is_asking() {
            return;
        }
        let silent_master = self.best(Stance::Master, |_| true);
        if silent_master.is_some() || self.suspects_hidden() {
            self.actions.extend(
                silent_master.filter(|_| self.view == View::Fresh).map(|it| Action::Tell(News::MasterSilent(it))),
            );
            return self.let_view_age();
        }
        let better = self.awaited_contenders();
        let is_deferring = self.waited < self.rules.timers.deference_to(better.len());
        match (self.view, better.last().copied()) {
            (View::SurveyDue | View::Surveying, _) => {}
            // The subnet may have gone to a manager that we have not seen yet.
            (View::Aged, _) if self.role == (Role::Standby { master: None }) => self.view = View::SurveyDue,
            (_, Some(contender)) if is_deferring => {
                self.enter(Role::Deferring { contender }, News::Defers(contender));
                self.let_view_age();
            }
            (View::Aged, _) => self.view = View::SurveyDue,
            (View::Fresh, passed_over) => {
                // A standby passes through this state in the standard, and scripts look for its line in the log.
                if self.role != Role::Discovering {
                    self.actions.push(Action::Announce(SmState::Discovering));
                }
                self.enter(Role::Master { is_contested: false }, News::TakesOver { passed_over });
                self.decide_as_master(false);
            }
        }
    }

    fn decide_as_master(&mut self, was_contested: bool) {
        let master = self.best(Stance::Master, |peer| peer.is_surely(SmState::Master));
        if let Some(master) = master.filter(|&master| self.is_outranked_by(master)) {
            self.actions.push(Action::Order(master, SmControl::Handover));
            return self.enter(Role::Standby { master: Some(master) }, News::YieldsTo(master));
        }
        // A port that only names itself is no rival until it has been asked, and nothing is written meanwhile.
        let rival = self.best(Stance::Master, |peer| was_contested || !peer.is_in_doubt());
        match rival {
            Some(rival) => {
                self.enter(Role::Master { is_contested: true }, News::Contested(rival));
                self.nudge_if_lesser(rival);
            }
            None if was_contested => {
                self.enter(Role::Master { is_contested: false }, News::ContestEnded);
                (self.view, self.waited) = (View::SurveyDue, Beats::ZERO);
            }
            None if self.is_asking() => {}
            None => self.hand_over(),
        }
    }

    fn hand_over(&mut self) {
        let mut heirs = self.ranked(Stance::Contender).into_iter().filter(|&guid| !self.disgraced.contains(guid));
        let heir = heirs.rfind(|guid| self.peers[guid].awaits_handover());
        if let Some(heir) = heir.filter(|&heir| self.is_outranked_by(heir)) {
            self.offer(heir, News::HandsOver(heir));
        }
    }

    pub(super) fn offer(&mut self, heir: Guid, reason: News) {
        let is_early = self.peers[&heir].says(SmState::Discovering);
        self.peers.entry(heir).and_modify(Peer::note_offer);
        self.actions.push(Action::Order(heir, SmControl::Handover));
        self.enter(Role::HandingOver { heir, reply: None, is_early }, reason);
        self.waited = Beats::ZERO;
    }

    fn decide_while_handing_over(&mut self, heir: Guid, reply: Option<Reply>, is_early: bool) {
        if let Some(master) = self.best(Stance::Master, |peer| peer.says(SmState::Master)) {
            return self.enter(Role::Standby { master: Some(master) }, News::Follows(master));
        }
        if is_early && reply.is_some() && self.peers.get(&heir).is_some_and(|peer| peer.is_surely(SmState::Standby)) {
            return self.offer(heir, News::HandsOver(heir));
        }
        let timers = &self.rules.timers;
        let is_awaited = self.peers.get(&heir).is_some_and(|peer| match reply {
            Some(Reply::Refused) => false,
            // It may have gone straight to work, and be unable to answer.
            Some(Reply::Accepted) if peer.is_silent() => !peer.is_given_up(timers),
            _ => self.waited < timers.uptake,
        });
        if !is_awaited {
            // A large fabric takes long to discover, and that is no fault of the heir's.
            let disgrace = (!is_early).then(|| self.disgraced.add(heir, timers));
            self.enter(Role::Master { is_contested: false }, News::Resumes { heir, disgrace });
            self.view = View::SurveyDue;
        }
    }

    /// Lets go of a master that no longer is one.
    fn check_master(&mut self) {
        let is_lost =
            |master: &Guid| self.stance(*master) != Stance::Master || !self.peers[master].says(SmState::Master);
        let Some(master) = self.master().filter(is_lost) else { return };
        let loss = match self.peers.get(&master) {
            None => Loss::Vanished,
            Some(_) if !self.rules.allows(master) => Loss::Disallowed,
            Some(peer) => peer.loss(&self.rules.timers),
        };
        if loss == Loss::Stuck {
            self.disgraced.add(master, &self.rules.timers);
        }
        self.enter(Role::Standby { master: None }, News::MasterLost(master, loss));
    }

    /// The better managers that will fill a vacancy by themselves, the best last. A standby of another make would take
    /// a minute to notice it, so we take the subnet and hand it over.
    fn awaited_contenders(&self) -> Vec<Guid> {
        let mut contenders = self.ranked(Stance::Contender);
        contenders.retain(|&guid| {
            let peer = &self.peers[&guid];
            self.is_outranked_by(guid) && (peer.make() == Make::Weftsm || peer.says(SmState::Discovering))
        });
        contenders
    }

    /// Another weftsm needs no trap: it polls us.
    fn nudge_if_lesser(&mut self, master: Guid) {
        let peer = &self.peers[&master];
        let is_due = peer.is_surely(SmState::Master) && peer.make() == Make::Other && peer.shares_key();
        if is_due && !self.is_outranked_by(master) && self.until_nudge == Beats::ZERO {
            self.until_nudge = self.rules.timers.slow_interval;
            self.actions.push(Action::Nudge(master));
        }
    }

    fn is_outranked_by(&self, guid: Guid) -> bool {
        self.peers.get(&guid).is_some_and(|peer| peer.rank(guid) > self.rank())
    }

    fn let_view_age(&mut self) {
        if self.view == View::Fresh {
            self.view = View::Aged;
        }
    }

    pub(super) fn best(&self, stance: Stance, is_fit: impl Fn(&Peer) -> bool) -> Option<Guid> {
        let fit = self.peers.iter().filter(|&(&guid, peer)| is_fit(peer) && self.stance(guid) == stance);
        fit.max_by_key(|&(&guid, peer)| peer.rank(guid)).map(|(&guid, _)| guid)
    }

    /// The best last.
    pub(super) fn ranked(&self, stance: Stance) -> Vec<Guid> {
        let mut guids: Vec<Guid> = self.peers.keys().copied().filter(|&guid| self.stance(guid) == stance).collect();
        guids.sort_by_key(|&guid| self.peers[&guid].rank(guid));
        guids
    }
}
