//! Distinguishes a slow sweep from a stuck one.
//!
//! The watchdog counts ticks and not seconds, so a pause of the whole process is not a stall.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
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

/// What the watchdog sees of a background job. Clones share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct JobProgress {
    pub progress: Progress,
    has_ended: Arc<AtomicBool>,
}

impl JobProgress {
    pub(crate) fn note_end(&self) {
        self.has_ended.store(true, Ordering::Relaxed);
    }

    fn is_running(&self) -> bool {
        !self.has_ended.load(Ordering::Relaxed) && !self.progress.is_cancelled()
    }
}

/// Counts the ticks in which a counter stands still.
#[derive(Debug, Default)]
struct StallTimer {
    steps_seen: u64,
    ticks: Ticks,
}

impl StallTimer {
    fn tick(&mut self, progress: &Progress, is_excused: bool) -> Ticks {
        let steps = progress.steps();
        if steps != self.steps_seen || is_excused {
            self.ticks = Ticks::ZERO;
        } else {
            self.ticks.advance_to(STALL_TICKS);
        }
        self.steps_seen = steps;
        self.ticks
    }
}

/// The sweep and its background job each have a counter of their own, so neither can hide a stall of the other.
#[derive(Debug, Default)]
pub(crate) struct Watchdog {
    progress: Progress,
    sweep_timer: StallTimer,
    job: Option<(JobProgress, StallTimer)>,
    /// For how long every pass has failed on the SM's own port.
    own_port_failing: Option<Ticks>,
    health: Health,
    phase: Phase,
}

impl Watchdog {
    pub(crate) fn progress(&self) -> Progress {
        self.progress.clone()
    }

    pub(crate) fn job_progress(&self) -> Option<Progress> {
        self.job.as_ref().map(|(job, _)| job.progress.clone())
    }

    pub(crate) fn watch_job(&mut self, job: JobProgress) {
        self.job = Some((job, StallTimer::default()));
    }

    /// Cancels what the sweep was computing, and stops counting its steps: they are not those of the next term.
    pub(crate) fn end_term(&mut self) {
        std::mem::take(&mut self.progress).cancel();
        self.sweep_timer = StallTimer::default();
        self.job = None;
        self.own_port_failing = None;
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
        let of_sweep = self.sweep_timer.tick(&self.progress, is_waiting);
        let of_job = self.job.as_mut().map_or(Ticks::ZERO, |(job, timer)| timer.tick(&job.progress, !job.is_running()));
        let without_progress = of_sweep.max(of_job);
        // An SM without peers keeps trying: no other SM could take over if it exited.
        if has_peers && let Some(own_port_failing) = &mut self.own_port_failing {
            own_port_failing.advance_to(STALL_TICKS);
        }
        self.health = match () {
            () if without_progress >= GRACE_TICKS => Health::NoProgress,
            () if self.own_port_failing.is_some() => Health::OwnPortFailing,
            () => Health::Healthy,
        };
        let seconds = STALL.as_secs();
        let activity = if of_job > of_sweep { Phase::Routing } else { self.phase }.activity();
        if self.own_port_failing == Some(STALL_TICKS) {
            return Some(format!("every sweep for {seconds} s has failed on the SM's own port"));
        }
        (without_progress == STALL_TICKS)
            .then(|| format!("the sweep has made no progress for {seconds} s while {activity}"))
    }

    pub(crate) fn declare_stall(&mut self) {
        self.health = Health::Stalled;
    }

    pub(crate) fn health(&self) -> Health {
        self.health
    }
}
