//! What each event changes in the election's beliefs.

use std::collections::BTreeMap;

use weft_mad::{Guid, SmControl, SmState};

use super::disgrace::Disgraced;
use super::peer::{Pace, Peer, Stance};
use super::{Action, Beats, Election, Event, News, Poll, Reply, Role, Rules, Sighting, View};

impl Election {
    #[must_use]
    pub fn handle(&mut self, event: Event) -> Vec<Action> {
        match event {
            Event::Beat => self.beat(),
            Event::Displaced => self.view = View::SurveyDue,
            Event::SurveyBegun => self.view = View::Surveying,
            Event::Sighted { managers, hides_master } => self.take_sightings(&managers, hides_master),
            Event::SurveyEnded if self.view == View::Surveying => {
                self.view = View::Fresh;
                self.peers.values_mut().for_each(|peer| peer.doubt_unless_silent(&self.rules.timers));
            }
            Event::SurveyEnded => {}
            Event::Polled(guid, poll) => self.take_poll(guid, poll),
            Event::Replied(guid, reply) => self.take_reply(guid, reply),
            Event::Greeted { guid, state } => self.take_greeting(guid, state),
            Event::Ordered { sender, control } => self.take_order(sender, control),
            Event::Paused => self.wake_up(),
            Event::Returned => self.doubt_all(),
            Event::LinkLost => self.lose_link(),
            Event::Reconfigured(rules) => self.reconfigure(rules),
            Event::SteppedAside(heir) => self.step_aside(heir),
            Event::SteppedForward => self.step_forward(),
            Event::Resigned => self.resign(),
        }
        self.decide();
        self.send_polls();
        std::mem::take(&mut self.actions)
    }

    fn beat(&mut self) {
        let timers = self.rules.timers;
        if self.is_waiting() {
            let had_patience = self.waited < timers.patience;
            self.waited.advance_to(timers.longest_wait(self.peers.len()));
            if had_patience && self.waited == timers.patience && self.state() == SmState::Master {
                self.tell(News::ContestOutlasted);
            }
        }
        self.hidden.iter_mut().for_each(|hidden| hidden.advance_to(timers.patience));
        self.disgraced.beat();
        self.until_nudge.count_down();
        self.peers.values_mut().for_each(|peer| peer.beat(&timers));
        // Polls of a silent peer slow down, but its death must still show at once.
        let silent = self.peers.iter().filter(|&(&guid, peer)| peer.is_silent() && self.pace(guid) == Pace::Watchful);
        let looks: Vec<Action> = silent.map(|(&guid, _)| Action::LookAt(guid)).collect();
        self.actions.extend(looks);
    }

    fn is_waiting(&self) -> bool {
        match self.role {
            Role::Master { is_contested } => is_contested,
            Role::Deferring { .. } | Role::HandingOver { .. } => true,
            Role::Leaving { heir } => heir.is_some(),
            Role::NotActive | Role::Discovering | Role::Standby { .. } => false,
        }
    }

    fn take_sightings(&mut self, managers: &[Sighting], hides_master: bool) {
        let (managers, hides_master) =
            if self.rules.ignores_others { (&[][..], false) } else { (managers, hides_master) };
        let sighted: BTreeMap<Guid, &Sighting> = managers.iter().map(|sighting| (sighting.guid, sighting)).collect();
        // A master that answers is there, even if its node cannot be read.
        let stays = |guid: &Guid, peer: &mut Peer| sighted.contains_key(guid) || peer.answers_as_master();
        self.peers.retain(|guid, peer| !self.rules.ignores_others && stays(guid, peer));
        for (guid, sighting) in sighted {
            self.peers.entry(guid).or_default().sight(sighting, &self.rules.timers);
        }
        if hides_master && self.hidden.is_none() {
            self.tell(News::MasterHidden);
        }
        self.hidden = hides_master.then(|| self.hidden.unwrap_or_default());
    }

    fn take_poll(&mut self, guid: Guid, poll: Poll) {
        let is_watched = self.pace(guid) == Pace::Watchful;
        let Some(peer) = self.peers.get_mut(&guid) else { return };
        let was_silent = peer.is_silent();
        peer.take_poll(poll, &self.rules.timers);
        if peer.is_silent() && !was_silent && (is_watched || self.is_in_office()) {
            self.actions.push(Action::LookAt(guid));
        }
    }

    fn take_reply(&mut self, guid: Guid, reply: Reply) {
        match self.role {
            Role::HandingOver { heir, reply: None, is_early } if heir == guid => {
                self.role = Role::HandingOver { heir, reply: Some(reply), is_early };
                self.doubt(guid);
            }
            Role::Leaving { heir: Some(heir) } if heir == guid && reply == Reply::Accepted => {
                self.role = Role::Leaving { heir: None };
            }
            Role::Leaving { heir: Some(heir) } if heir == guid => {
                self.peers.remove(&guid);
                self.bequeath();
            }
            _ => {}
        }
    }

    /// Anyone can send a greeting, so it is only ever a reason to look.
    fn take_greeting(&mut self, guid: Guid, state: SmState) {
        let is_of_interest = self.is_in_office() && !self.rules.ignores_others && self.rules.allows(guid);
        match self.peers.get_mut(&guid) {
            Some(peer) => peer.greet(state),
            None if !is_of_interest => {}
            None if state == SmState::Master => self.actions.push(Action::SeekRival(guid)),
            None => self.actions.push(Action::LookAt(guid)),
        }
    }

    fn wake_up(&mut self) {
        if self.is_in_office() || self.view != View::Aged {
            self.view = View::SurveyDue;
        }
        self.doubt_all();
    }

    fn doubt_all(&mut self) {
        self.peers.values_mut().for_each(|peer| peer.doubt(&self.rules.timers));
    }

    /// The sweep goes on surveying until the port leads somewhere.
    fn lose_link(&mut self) {
        if self.state() != SmState::NotActive {
            self.enter(Role::Discovering, News::LinkLost);
            (self.view, self.hidden) = (View::Surveying, None);
            self.peers.clear();
        }
    }

    fn reconfigure(&mut self, rules: Rules) {
        let wakes = self.role == Role::NotActive && self.rules.is_inactive && !rules.is_inactive;
        if std::mem::replace(&mut self.rules, rules).rank != self.rules.rank {
            self.step_forward();
        }
        // A reload is how an administrator says that a peer is mended.
        self.disgraced = Disgraced::default();
        if wakes {
            self.enter(Role::Discovering, News::Activated);
        }
        // A master sweeps after a reload in any case.
        if !self.is_in_office() {
            self.view = View::SurveyDue;
        }
    }

    fn resign(&mut self) {
        match self.role {
            Role::Leaving { .. } => return,
            Role::HandingOver { heir, reply: None, .. } => self.role = Role::Leaving { heir: Some(heir) },
            Role::Master { .. } | Role::HandingOver { .. } => self.bequeath(),
            _ => self.role = Role::Leaving { heir: None },
        }
        self.waited = Beats::ZERO;
    }

    /// Offers the subnet to a second master if there is one, and otherwise to the best of the rest.
    fn bequeath(&mut self) {
        let heirs = self.peers.iter().filter(|(_, peer)| peer.shares_key() && peer.is_responsive(&self.rules.timers));
        let heirs = heirs.map(|(&guid, peer)| (self.stance(guid), peer.rank(guid), guid));
        let heir = heirs.filter(|&(stance, ..)| stance != Stance::Nobody).max().map(|(.., guid)| guid);
        self.role = Role::Leaving { heir };
        self.tell(News::Leaves { heir });
        self.actions.extend(heir.map(|heir| Action::Order(heir, SmControl::Handover)));
    }
}
