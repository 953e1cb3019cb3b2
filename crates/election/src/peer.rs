//! What is believed of another manager, and when to ask it again. It has one poll in flight at most.

use weft_mad::{Guid, Priority, SmState};

use super::{Answer, Beats, Loss, Make, Poll, Rank, Sighting, Timers};

/// What a peer counts as. The order is that in which a leaving master offers it the subnet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stance {
    Nobody,
    /// A standby, or still discovering.
    Contender,
    Master,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Watchful,
    Easy,
    Slow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Flight {
    #[default]
    None,
    Current,
    /// Sent before something changed that its answer may not show.
    Outdated,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Peer {
    /// Its last answer, unless a refusal has come since.
    answer: Option<Answer>,
    is_sighted: bool,
    names_itself: bool,
    /// Its port has come to name itself as master, and it has not answered since.
    is_presumed_master: bool,
    is_silent: bool,
    was_offered_subnet: bool,
    /// Polls in a row without a sign of life, and the time since the first of them.
    misses: u8,
    lifeless: Beats,
    /// The polls that it gets before a decision is made without it.
    tries_left: u8,
    flight: Flight,
    until_poll: Beats,
}

impl Peer {
    pub fn sight(&mut self, sighting: &Sighting, timers: &Timers) {
        let is_new = !std::mem::replace(&mut self.is_sighted, true);
        let has_claimed = sighting.names_itself && !self.names_itself;
        self.names_itself = sighting.names_itself;
        self.is_presumed_master =
            sighting.names_itself && (self.is_presumed_master || has_claimed && !self.says(SmState::Master));
        if is_new || has_claimed || sighting.is_rerouted && self.is_silent {
            self.doubt(timers);
        } else if sighting.is_doubted {
            self.doubt_unless_silent(timers);
        }
    }

    pub fn doubt(&mut self, timers: &Timers) {
        self.tries_left = timers.tries;
        if self.flight == Flight::Current {
            self.flight = Flight::Outdated;
        }
    }

    /// Waiting for a peer that has had its tries would hold up every sweep.
    pub fn doubt_unless_silent(&mut self, timers: &Timers) {
        if self.is_responsive(timers) {
            self.doubt(timers);
        }
    }

    /// It has sent HANDOVER, which says more than its last answer or its port do.
    pub fn step_down(&mut self, timers: &Timers) {
        self.answer.iter_mut().for_each(|answer| answer.state = SmState::Standby);
        self.is_presumed_master = false;
        self.doubt(timers);
    }

    pub fn give_up_if_silent(&mut self, timers: &Timers) {
        if self.is_silent && !self.is_responsive(timers) {
            (self.misses, self.lifeless) = (timers.misses, timers.patience);
        }
    }

    pub fn greet(&mut self, state: SmState) {
        if !self.says(state) || self.misses > 0 {
            self.until_poll = self.until_poll.min(Beats::ONE);
        }
    }

    pub fn beat(&mut self, timers: &Timers) {
        self.until_poll.count_down();
        if self.misses > 0 {
            self.lifeless.advance_to(timers.patience);
        }
    }

    pub fn is_poll_due(&self) -> bool {
        self.flight == Flight::None && (self.until_poll == Beats::ZERO || self.is_in_doubt())
    }

    pub fn start_poll(&mut self, pace: Pace, timers: &Timers) {
        self.flight = Flight::Current;
        self.until_poll = match pace {
            Pace::Watchful if self.misses < timers.misses => Beats::ONE,
            // Each poll waits in the queue of a busy manager, which has to work through them.
            Pace::Watchful | Pace::Easy => timers.easy_interval,
            Pace::Slow => timers.slow_interval,
        };
    }

    pub fn take_poll(&mut self, poll: Poll, timers: &Timers) {
        // Silence counts even so. A peer that is put in doubt during each poll would otherwise never be given up.
        let is_current = std::mem::take(&mut self.flight) == Flight::Current;
        if !is_current && poll != Poll::Unanswered {
            return;
        }
        self.is_silent = poll == Poll::Unanswered;
        let shows_life = match poll {
            Poll::Answered(answer) => answer.has_advanced || answer.make == Make::Other,
            Poll::Refused => true,
            Poll::Unanswered => false,
        };
        if shows_life {
            if self.misses > 0 {
                self.until_poll = self.until_poll.min(Beats::ONE);
            }
            (self.misses, self.lifeless) = (0, Beats::ZERO);
        } else {
            self.misses = self.misses.saturating_add(1).min(timers.misses.max(timers.tries));
        }
        (self.answer, self.is_presumed_master, self.tries_left) = match poll {
            Poll::Answered(answer) => (Some(answer), false, 0),
            Poll::Refused => (None, false, 0),
            Poll::Unanswered => {
                (self.answer, self.is_presumed_master, self.tries_left.saturating_sub(is_current.into()))
            }
        };
    }

    pub fn stance(&self, timers: &Timers) -> Stance {
        let contends = self.says(SmState::Standby) || self.says(SmState::Discovering);
        match () {
            () if self.is_given_up(timers) => Stance::Nobody,
            () if self.is_presumed_master || self.says(SmState::Master) => Stance::Master,
            () if contends && self.is_responsive(timers) => Stance::Contender,
            () => Stance::Nobody,
        }
    }

    /// Why it is no longer master, given that it is not.
    pub fn loss(&self, timers: &Timers) -> Loss {
        match self.answer {
            _ if self.is_silent => Loss::Silent,
            None => Loss::Exited,
            Some(_) if !self.is_responsive(timers) => Loss::Stuck,
            Some(_) => Loss::SteppedDown,
        }
    }

    pub fn rank(&self, guid: Guid) -> Rank {
        Rank::new(self.answer.map_or(Priority(0), |answer| answer.priority), guid).with_aside(self.is_aside())
    }

    pub fn is_aside(&self) -> bool {
        self.answer.is_some_and(|answer| answer.is_aside)
    }

    pub fn has_answered(&self) -> bool {
        self.answer.is_some()
    }

    pub fn make(&self) -> Make {
        self.answer.map_or(Make::Other, |answer| answer.make)
    }

    pub fn says(&self, state: SmState) -> bool {
        self.answer.is_some_and(|answer| answer.state == state)
    }

    /// It is in this state and well, by its last poll, and nothing has put that in doubt.
    pub fn is_surely(&self, state: SmState) -> bool {
        self.says(state) && self.misses == 0 && !self.is_in_doubt()
    }

    /// OpenSM offers the subnet to a manager that is still discovering, and expects the same. Another weftsm gets it as
    /// a standby, when it can take over at once.
    pub fn awaits_handover(&self) -> bool {
        let is_new = self.make() == Make::Other && !self.was_offered_subnet;
        self.is_surely(SmState::Standby) || is_new && self.is_surely(SmState::Discovering)
    }

    pub fn note_offer(&mut self) {
        self.was_offered_subnet = true;
    }

    pub fn answers_as_master(&self) -> bool {
        self.says(SmState::Master) && !self.is_silent
    }

    pub fn shares_key(&self) -> bool {
        self.answer.is_none_or(|answer| answer.shares_key)
    }

    pub fn is_silent(&self) -> bool {
        self.is_silent
    }

    pub fn is_in_doubt(&self) -> bool {
        self.tries_left > 0
    }

    pub fn is_responsive(&self, timers: &Timers) -> bool {
        self.misses < timers.tries
    }

    pub fn is_given_up(&self, timers: &Timers) -> bool {
        let allowance = if self.make() == Make::Weftsm { timers.trust } else { timers.patience };
        self.misses >= timers.misses && self.lifeless >= allowance
    }
}
