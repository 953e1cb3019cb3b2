//! The election's entry point: what each event changes in the knowledge of the peers, before the next decision.

use std::collections::BTreeMap;

use weft_mad::{Guid, SmState};

use super::handover::HandoverBackoff;
use super::peer::{Peer, PollRate};
use super::{
    Action, DiscoveredSm, Election, ElectionConfig, ElectionNotice, Event, HandoverReply, PollOutcome, Role, Ticks,
    View,
};

impl Election {
    #[must_use]
    pub fn handle(&mut self, event: Event) -> Vec<Action> {
        match event {
            Event::Tick => self.tick(),
            Event::PeerMoved => self.view = View::DiscoveryDue,
            Event::DiscoveryBegun => self.view = View::InDiscovery,
            Event::SmsDiscovered { sms, has_hidden_master } => self.on_sms_discovered(&sms, has_hidden_master),
            Event::DiscoveryEnded if self.view == View::InDiscovery => {
                self.view = View::Fresh;
                for peer in self.peers.values_mut() {
                    peer.mark_stale_if_responsive(&self.config.timers);
                }
            }
            Event::DiscoveryEnded => {}
            Event::Polled(guid, poll) => self.on_poll_outcome(guid, poll),
            Event::Replied(guid, reply) => self.on_handover_reply(guid, reply),
            Event::PolledByPeer { guid, state } => self.on_polled_by_peer(guid, state),
            Event::SetReceived { sender, control } => self.on_set(sender, control),
            Event::Paused => self.on_paused(),
            Event::Resumed => self.mark_all_stale(),
            Event::LinkLost => self.lose_link(),
            Event::Reconfigured(config) => self.reconfigure(config),
            Event::SteppedAside(successor) => self.step_aside(successor),
            Event::SteppedForward => self.step_forward(),
            Event::Resigned => self.resign(),
        }
        self.decide();
        self.is_returning &= self.state() == SmState::Master && !self.may_write();
        self.send_polls();
        std::mem::take(&mut self.actions)
    }

    fn tick(&mut self) {
        let timers = self.config.timers;
        if self.is_waiting() {
            let was_within_timeout = self.waited < timers.peer_timeout;
            self.waited.advance_to(timers.longest_wait(self.peers.len()));
            if was_within_timeout && self.waited == timers.peer_timeout && self.state() == SmState::Master {
                self.log(ElectionNotice::SecondMasterTimedOut);
            }
        }
        if let Some(hidden) = &mut self.hidden {
            hidden.advance_to(timers.peer_timeout);
        }
        self.handover_backoff.tick(self.master(), &timers);
        self.until_trap_144.count_down();
        for peer in self.peers.values_mut() {
            peer.tick(&timers);
        }
        // Polls of a silent peer slow down, so check its port at each tick: its exit must still show at once.
        let silent =
            self.peers.iter().filter(|&(&guid, peer)| peer.is_silent() && self.poll_rate(guid) == PollRate::Fast);
        let checks: Vec<Action> = silent.map(|(&guid, _)| Action::CheckPort(guid)).collect();
        self.actions.extend(checks);
    }

    fn is_waiting(&self) -> bool {
        match self.role {
            Role::Master { has_second_master } => has_second_master,
            Role::Deferring { .. } | Role::HandingOver { .. } => true,
            Role::Leaving { successor } => successor.is_some(),
            Role::NotActive | Role::Discovering | Role::Standby { .. } => false,
        }
    }

    fn on_sms_discovered(&mut self, sms: &[DiscoveredSm], has_hidden_master: bool) {
        let sms = if self.config.ignores_others { &[] } else { sms };
        let has_hidden_master = has_hidden_master && !self.config.ignores_others;
        let discovered: BTreeMap<Guid, &DiscoveredSm> =
            sms.iter().map(|discovered_sm| (discovered_sm.guid, discovered_sm)).collect();
        // A master that answers SMInfo stays a peer, even if its node cannot be read.
        let stays = |guid: &Guid, peer: &mut Peer| discovered.contains_key(guid) || peer.answers_as_master();
        self.peers.retain(|guid, peer| !self.config.ignores_others && stays(guid, peer));
        for (guid, discovered_sm) in discovered {
            self.peers.entry(guid).or_default().note_discovery(discovered_sm, &self.config.timers);
        }
        if has_hidden_master && self.hidden.is_none() {
            self.log(ElectionNotice::MasterHidden);
        }
        self.hidden = has_hidden_master.then(|| self.hidden.unwrap_or_default());
    }

    fn on_poll_outcome(&mut self, guid: Guid, poll: PollOutcome) {
        let is_watched = self.poll_rate(guid) == PollRate::Fast;
        let Some(peer) = self.peers.get_mut(&guid) else { return };
        let was_silent = peer.is_silent();
        peer.on_poll_outcome(poll, &self.config.timers);
        if peer.is_silent() && !was_silent && (is_watched || self.is_in_term()) {
            self.actions.push(Action::CheckPort(guid));
        }
    }

    fn on_handover_reply(&mut self, guid: Guid, reply: HandoverReply) {
        match self.role {
            Role::HandingOver { successor, reply: None, is_early } if successor == guid => {
                self.role = Role::HandingOver { successor, reply: Some(reply), is_early };
                self.mark_stale(guid);
            }
            Role::Leaving { successor: Some(successor) } if successor == guid && reply == HandoverReply::Accepted => {
                self.role = Role::Leaving { successor: None };
            }
            Role::Leaving { successor: Some(successor) } if successor == guid => {
                self.peers.remove(&guid);
                self.hand_over_at_exit();
            }
            _ => {}
        }
    }

    /// Anyone can send such a poll, so it only ever prompts a check.
    fn on_polled_by_peer(&mut self, guid: Guid, state: SmState) {
        let is_of_interest = self.is_in_term() && !self.config.ignores_others && self.config.allows(guid);
        match self.peers.get_mut(&guid) {
            Some(peer) => peer.note_poll_from(state),
            None if !is_of_interest => {}
            None if state == SmState::Master => self.actions.push(Action::FindMaster(guid)),
            None => self.actions.push(Action::CheckPort(guid)),
        }
    }

    fn on_paused(&mut self) {
        self.is_returning = self.state() == SmState::Master;
        if self.is_in_term() || self.view != View::Aged {
            self.view = View::DiscoveryDue;
        }
        self.mark_all_stale();
    }

    fn mark_all_stale(&mut self) {
        for peer in self.peers.values_mut() {
            peer.mark_stale(&self.config.timers);
        }
    }

    /// The sweep repeats its discovery until the SM's port has a usable link.
    fn lose_link(&mut self) {
        if self.state() != SmState::NotActive {
            self.enter(Role::Discovering, ElectionNotice::LinkLost);
            self.view = View::InDiscovery;
            self.hidden = None;
            self.peers.clear();
        }
    }

    fn reconfigure(&mut self, config: ElectionConfig) {
        let wakes = self.role == Role::NotActive && self.config.is_inactive && !config.is_inactive;
        let has_new_rank = config.rank != self.config.rank;
        self.config = config;
        if has_new_rank {
            self.step_forward();
        }
        // A reload is how the operator says that a failed peer has been repaired.
        self.handover_backoff = HandoverBackoff::default();
        if wakes {
            self.enter(Role::Discovering, ElectionNotice::Activated);
        }
        // A master sweeps after a reload in any case.
        if !self.is_in_term() {
            self.view = View::DiscoveryDue;
        }
    }

    fn resign(&mut self) {
        match self.role {
            Role::Leaving { .. } => return,
            Role::HandingOver { successor, reply: None, .. } => {
                self.role = Role::Leaving { successor: Some(successor) }
            }
            Role::Master { .. } | Role::HandingOver { .. } => self.hand_over_at_exit(),
            _ => self.role = Role::Leaving { successor: None },
        }
        self.waited = Ticks::ZERO;
    }
}
