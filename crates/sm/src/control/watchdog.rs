//! Tells a sweep that is slow from one that is stuck.
//!
//! It counts beats and not seconds, so a pause of the whole process is no stall.

use std::time::Duration;

use weft_election::Beats;
use weft_routing::Progress;

use super::Phase;

/// From here on ActCount stands still, so that a standby starts to count.
pub const GRACE: Duration = Duration::from_secs(3);
const AILING: Beats = Beats::of(GRACE);
/// How long any part of the manager may make no progress before the process gives up.
pub const STALL: Duration = Duration::from_secs(10);
const STALLED: Beats = Beats::of(STALL);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Well,
    /// The sweep runs, but fails on its own port. ActCount stands still, and it goes on trying.
    Unfit,
    /// The sweep does not run. ActCount stands still, and nothing is written.
    Ailing,
    /// For good.
    Stalled,
}

#[derive(Debug, Default)]
pub struct Watchdog {
    progress: Progress,
    steps_seen: u64,
    motionless: Beats,
    /// For how long every pass has failed on the manager's own port.
    unfit: Option<Beats>,
    health: Health,
    phase: Phase,
}

impl Watchdog {
    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    pub fn note_step(&self) {
        self.progress.advance();
    }

    pub fn begin(&mut self, phase: Phase) {
        self.phase = phase;
        self.note_step();
    }

    pub fn set_unfit(&mut self, is_unfit: bool) {
        self.unfit = is_unfit.then(|| self.unfit.unwrap_or(AILING));
    }

    /// Returns why the sweep counts as stalled, if it does.
    pub fn beat(&mut self, is_waiting: bool, has_peers: bool) -> Option<String> {
        if self.health == Health::Stalled {
            return None;
        }
        let steps = self.progress.steps();
        if std::mem::replace(&mut self.steps_seen, steps) != steps || is_waiting {
            self.motionless = Beats::ZERO;
        } else {
            self.motionless.advance_to(STALLED);
        }
        // A manager that is alone makes way for nobody by leaving.
        self.unfit.iter_mut().filter(|_| has_peers).for_each(|unfit| unfit.advance_to(STALLED));
        self.health = match () {
            () if self.motionless >= AILING => Health::Ailing,
            () if self.unfit.is_some() => Health::Unfit,
            () => Health::Well,
        };
        let (seconds, activity) = (STALL.as_secs(), self.phase.activity());
        if self.unfit == Some(STALLED) {
            return Some(format!("every sweep for {seconds} s has failed on the manager's own port"));
        }
        (self.motionless == STALLED).then(|| format!("the sweep has made no progress for {seconds} s while {activity}"))
    }

    /// Returns whether that is news.
    pub fn declare_stall(&mut self) -> bool {
        std::mem::replace(&mut self.health, Health::Stalled) != Health::Stalled
    }

    pub fn health(&self) -> Health {
        self.health
    }
}
