//! What is known of another SM, and when to poll its SMInfo again. At most one poll per peer is in flight.

use weft_mad::{Guid, Priority, SmState};

use super::{DiscoveredSm, Implementation, MasterLoss, PollOutcome, PollResponse, Rank, Ticks, Timers};

/// What a peer counts as in the election. An exiting master offers the subnet to the greatest class first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PeerClass {
    Ignored,
    /// A standby, or an SM that is still discovering.
    Candidate,
    Master,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PollRate {
    Fast,
    Normal,
    Slow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum PollInFlight {
    #[default]
    None,
    Current,
    /// The poll was sent before a change that its response may not show.
    Outdated,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Peer {
    /// The peer's last SMInfo, unless a poll has been refused since.
    answer: Option<PollResponse>,
    is_discovered: bool,
    claims_master: bool,
    /// The peer's port has begun to claim that it is master, and the peer has not responded since.
    is_presumed_master: bool,
    /// The last poll got no response.
    is_silent: bool,
    was_sent_handover: bool,
    /// The polls in a row that got no response or, from a weftsm, the same ActCount. Then the time since the first.
    misses: u8,
    unresponsive_for: Ticks,
    /// The polls that a stale peer still gets before a decision is made without it. Zero if the peer is not stale.
    tries_left: u8,
    in_flight: PollInFlight,
    until_poll: Ticks,
}

impl Peer {
    pub(crate) fn note_discovery(&mut self, discovered_sm: &DiscoveredSm, timers: &Timers) {
        let is_new = !self.is_discovered;
        self.is_discovered = true;
        let has_claimed = discovered_sm.claims_master && !self.claims_master;
        self.claims_master = discovered_sm.claims_master;
        self.is_presumed_master =
            discovered_sm.claims_master && (self.is_presumed_master || has_claimed && !self.reports(SmState::Master));
        if is_new || has_claimed || discovered_sm.is_rerouted && self.is_silent {
            self.mark_stale(timers);
        } else if discovered_sm.is_stale {
            self.mark_stale_if_responsive(timers);
        }
    }

    pub(crate) fn mark_stale(&mut self, timers: &Timers) {
        self.tries_left = timers.tries;
        if self.in_flight == PollInFlight::Current {
            self.in_flight = PollInFlight::Outdated;
        }
    }

    /// Skips a peer that has missed all its tries: waiting for it would hold up every sweep.
    pub(crate) fn mark_stale_if_responsive(&mut self, timers: &Timers) {
        if self.is_responsive(timers) {
            self.mark_stale(timers);
        }
    }

    /// The peer has sent HANDOVER, which overrides its last SMInfo and its port's MasterSMLID.
    pub(crate) fn step_down(&mut self, timers: &Timers) {
        if let Some(answer) = &mut self.answer {
            answer.state = SmState::Standby;
        }
        self.is_presumed_master = false;
        self.mark_stale(timers);
    }

    pub(crate) fn time_out_if_silent(&mut self, timers: &Timers) {
        if self.is_silent && !self.is_responsive(timers) {
            self.misses = timers.misses;
            self.unresponsive_for = timers.peer_timeout;
        }
    }

    pub(crate) fn note_poll_from(&mut self, state: SmState) {
        if !self.reports(state) || self.misses > 0 {
            self.until_poll = self.until_poll.min(Ticks::ONE);
        }
    }

    pub(crate) fn tick(&mut self, timers: &Timers) {
        self.until_poll.count_down();
        if self.misses > 0 {
            self.unresponsive_for.advance_to(timers.peer_timeout);
        }
    }

    pub(crate) fn is_poll_due(&self) -> bool {
        self.in_flight == PollInFlight::None && (self.until_poll == Ticks::ZERO || self.is_stale())
    }

    pub(crate) fn start_poll(&mut self, poll_rate: PollRate, timers: &Timers) {
        self.in_flight = PollInFlight::Current;
        self.until_poll = match poll_rate {
            PollRate::Fast if self.misses < timers.misses => Ticks::ONE,
            // Poll less often: each poll waits in the queue of a busy SM, which has to work through them all.
            PollRate::Fast | PollRate::Normal => timers.normal_interval,
            PollRate::Slow => timers.slow_interval,
        };
    }

    pub(crate) fn on_poll_outcome(&mut self, poll: PollOutcome, timers: &Timers) {
        // An outdated poll still counts as a miss. Otherwise a peer marked stale during each poll would never time out.
        let is_current = std::mem::take(&mut self.in_flight) == PollInFlight::Current;
        if !is_current && poll != PollOutcome::Unanswered {
            return;
        }
        self.is_silent = poll == PollOutcome::Unanswered;
        let is_alive = match poll {
            PollOutcome::Answered(answer) => answer.has_advanced || answer.implementation == Implementation::Other,
            PollOutcome::Refused => true,
            PollOutcome::Unanswered => false,
        };
        if is_alive {
            if self.misses > 0 {
                self.until_poll = self.until_poll.min(Ticks::ONE);
            }
            self.misses = 0;
            self.unresponsive_for = Ticks::ZERO;
        } else {
            self.misses = self.misses.saturating_add(1).min(timers.misses.max(timers.tries));
        }
        self.answer = match poll {
            PollOutcome::Answered(answer) => Some(answer),
            PollOutcome::Refused => None,
            PollOutcome::Unanswered => self.answer,
        };
        if poll != PollOutcome::Unanswered {
            self.is_presumed_master = false;
            self.tries_left = 0;
        } else if is_current {
            self.tries_left = self.tries_left.saturating_sub(1);
        }
    }

    pub(crate) fn class(&self, timers: &Timers) -> PeerClass {
        let is_candidate = self.reports(SmState::Standby) || self.reports(SmState::Discovering);
        match () {
            () if self.has_timed_out(timers) => PeerClass::Ignored,
            () if self.is_presumed_master || self.reports(SmState::Master) => PeerClass::Master,
            () if is_candidate && self.is_responsive(timers) => PeerClass::Candidate,
            () => PeerClass::Ignored,
        }
    }

    /// Why the peer is no longer master. The caller has found that it is not.
    pub(crate) fn loss(&self, timers: &Timers) -> MasterLoss {
        match self.answer {
            _ if self.is_silent => MasterLoss::NotResponding,
            None => MasterLoss::Exited,
            Some(_) if !self.is_responsive(timers) => MasterLoss::Stuck,
            Some(_) => MasterLoss::SteppedDown,
        }
    }

    pub(crate) fn rank(&self, guid: Guid) -> Rank {
        Rank::new(self.answer.map_or(Priority(0), |answer| answer.priority), guid).with_aside(self.is_aside())
    }

    pub(crate) fn is_aside(&self) -> bool {
        self.answer.is_some_and(|answer| answer.is_aside)
    }

    pub(crate) fn is_syncing(&self) -> bool {
        self.answer.is_some_and(|answer| answer.is_syncing)
    }

    pub(crate) fn has_answered(&self) -> bool {
        self.answer.is_some()
    }

    pub(crate) fn implementation(&self) -> Implementation {
        self.answer.map_or(Implementation::Other, |answer| answer.implementation)
    }

    pub(crate) fn reports(&self, state: SmState) -> bool {
        self.answer.is_some_and(|answer| answer.state == state)
    }

    /// Whether the last poll showed the peer healthy and in `state`, and the peer has not become stale since.
    pub(crate) fn is_confirmed(&self, state: SmState) -> bool {
        self.reports(state) && self.misses == 0 && !self.is_stale()
    }

    /// OpenSM hands over to an SM that is still discovering, and expects the same. Another weftsm gets HANDOVER only as
    /// a standby with its replica, when it can take over at once.
    pub(crate) fn awaits_handover(&self) -> bool {
        let is_new = self.implementation() == Implementation::Other && !self.was_sent_handover;
        self.is_confirmed(SmState::Standby) && !self.is_syncing() || is_new && self.is_confirmed(SmState::Discovering)
    }

    pub(crate) fn note_handover_sent(&mut self) {
        self.was_sent_handover = true;
    }

    pub(crate) fn answers_as_master(&self) -> bool {
        self.reports(SmState::Master) && !self.is_silent
    }

    pub(crate) fn shares_key(&self) -> bool {
        self.answer.is_none_or(|answer| answer.shares_key)
    }

    pub(crate) fn is_silent(&self) -> bool {
        self.is_silent
    }

    pub(crate) fn is_stale(&self) -> bool {
        self.tries_left > 0
    }

    pub(crate) fn is_responsive(&self, timers: &Timers) -> bool {
        self.misses < timers.tries
    }

    pub(crate) fn has_timed_out(&self, timers: &Timers) -> bool {
        let timeout =
            if self.implementation() == Implementation::Weftsm { timers.weftsm_timeout } else { timers.peer_timeout };
        self.misses >= timers.misses && self.unresponsive_for >= timeout
    }
}
