//! Pins the receiving thread to one core during a burst of SMPs.
//!
//! That thread sleeps every few SMPs, and the scheduler would wake it on any idle core, away from its cached data. The
//! watchdog thread unpins it every 100 ms, so it cannot be left waiting for a busy core. The gain is in
//! `docs/internals/performance.md`.

use parking_lot::Mutex;
use rustix::thread::{CpuSet, Pid, gettid, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// This many SMPs since the last release make a burst.
const BURST: usize = 128;

#[derive(Default)]
pub(super) struct CpuPin(Mutex<State>);

#[derive(Default)]
struct State {
    smps: usize,
    pinned: Option<Pinned>,
}

struct Pinned {
    thread: Pid,
    core: CpuSet,
    allowed: CpuSet,
}

impl CpuPin {
    /// Counts the SMPs that the calling thread has received, and pins it once they make a burst. A failure is ignored.
    pub(super) fn note_received(&self, smps: usize) {
        let mut state = self.0.lock();
        let was_burst = state.smps >= BURST;
        state.smps = state.smps.saturating_add(smps);
        if state.smps >= BURST && !was_burst {
            state.pinned = Pinned::to_current_core();
        }
    }

    pub(super) fn release(&self) {
        // The watchdog must not wait for the receiving thread, which may be stuck.
        let Some(mut state) = self.0.try_lock() else { return };
        let Some(Pinned { thread, core, allowed }) = std::mem::take(&mut *state).pinned else { return };
        // Leave the affinity alone if the operator has changed it meanwhile.
        if sched_getaffinity(Some(thread)) == Ok(core) {
            _ = sched_setaffinity(Some(thread), &allowed);
        }
    }
}

impl Pinned {
    fn to_current_core() -> Option<Self> {
        let allowed = sched_getaffinity(None).ok()?;
        let mut core = CpuSet::new();
        core.set(Some(sched_getcpu()).filter(|&number| number < CpuSet::MAX_CPU)?);
        sched_setaffinity(None, &core).ok()?;
        Some(Self { thread: gettid(), core, allowed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_pins_a_thread_until_another_releases_it() {
        let pin = CpuPin::default();
        let cores = || sched_getaffinity(None).unwrap();
        let allowed = cores();
        for _ in 0..2 {
            pin.note_received(BURST - 1);
            assert_eq!(cores(), allowed);
            for _ in 0..2 {
                pin.note_received(BURST);
            }
            assert_eq!(cores().count(), 1);
            std::thread::scope(|scope| _ = scope.spawn(|| pin.release()));
            assert_eq!(cores(), allowed);
        }
    }
}
