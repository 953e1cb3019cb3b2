//! Distinguishes a slow sweep from a stuck one.
//!
//! The watchdog counts ticks and not seconds, so a pause of the whole process is not a stall.

use std::time::Duration;

use weft_election::Ticks;
use weft_routing::Progress;

use super::Phase;

/// After this long without progress, ActCount stops advancing, so that a standby's timeout starts to run.
pub(crate) const GRACE: Duration = Duration::from_secs(3);
const GRACE_TICKS: Ticks = Ticks::of(GRACE);
/// How long any part of the SM may make no progress before the process exits.
pub const STALL: Duration = Duration::from_secs(10);
const STALL_TICKS: Ticks = Ticks::of(STALL);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Healthy,
    /// The sweep runs, but fails on the SM's own port. ActCount stops, and the sweep keeps trying.
    OwnPortFailing,
    /// The sweep does not run. ActCount stops, and nothing is written.
    NoProgress,
    /// The SM has resigned and will exit. This state is final.
    Stalled,
}

#[derive(Debug, Default)]
pub(crate) struct Watchdog {
    progress: Progress,
    steps_seen: u64,
    without_progress: Ticks,
    /// For how long every pass has failed on the SM's own port.
    own_port_failing: Option<Ticks>,
    health: Health,
    phase: Phase,
}

impl Watchdog {
    pub(crate) fn progress(&self) -> Progress {
        self.progress.clone()
    }

    pub(crate) fn note_step(&self) {
        self.progress.advance();
    }

    pub(crate) fn begin(&mut self, phase: Phase) {
        self.phase = phase;
        self.note_step();
    }

    pub(crate) fn set_own_port_failing(&mut self, is_failing: bool) {
        self.own_port_failing = is_failing.then(|| self.own_port_failing.unwrap_or(GRACE_TICKS));
    }

    /// Returns why the sweep counts as stalled, if it does.
    pub(crate) fn tick(&mut self, is_waiting: bool, has_peers: bool) -> Option<String> {
        if self.health == Health::Stalled {
            return None;
        }
        let steps = self.progress.steps();
        let has_advanced = steps != self.steps_seen;
        self.steps_seen = steps;
        if has_advanced || is_waiting {
            self.without_progress = Ticks::ZERO;
        } else {
            self.without_progress.advance_to(STALL_TICKS);
        }
        // An SM without peers keeps trying: no other SM could take over if it exited.
        if has_peers && let Some(own_port_failing) = &mut self.own_port_failing {
            own_port_failing.advance_to(STALL_TICKS);
        }
        self.health = match () {
            () if self.without_progress >= GRACE_TICKS => Health::NoProgress,
            () if self.own_port_failing.is_some() => Health::OwnPortFailing,
            () => Health::Healthy,
        };
        let seconds = STALL.as_secs();
        let activity = self.phase.activity();
        if self.own_port_failing == Some(STALL_TICKS) {
            return Some(format!("every sweep for {seconds} s has failed on the SM's own port"));
        }
        (self.without_progress == STALL_TICKS)
            .then(|| format!("the sweep has made no progress for {seconds} s while {activity}"))
    }

    pub(crate) fn declare_stall(&mut self) {
        self.health = Health::Stalled;
    }

    pub(crate) fn health(&self) -> Health {
        self.health
    }
}
