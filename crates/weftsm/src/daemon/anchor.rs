//! Keeps the receiving thread on one core during a burst of SMPs.
//!
//! It sleeps every few SMPs, and the scheduler wakes it on whichever core is idle, away from all that it had cached.
//! Another thread sets it free again at each round, so it cannot be left waiting for a core that is taken.

use parking_lot::Mutex;
use rustix::thread::{CpuSet, Pid, gettid, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// This many SMPs since the last release make a burst.
const BURST: usize = 128;

#[derive(Default)]
pub struct Anchor(Mutex<State>);

#[derive(Default)]
struct State {
    smps: usize,
    hold: Option<Hold>,
}

struct Hold {
    thread: Pid,
    core: CpuSet,
    allowed: CpuSet,
}

impl Anchor {
    /// The calling thread has received this many more. If the system refuses, it just stays free.
    pub fn note(&self, smps: usize) {
        let mut state = self.0.lock();
        let was_burst = state.smps >= BURST;
        state.smps = state.smps.saturating_add(smps);
        if state.smps >= BURST && !was_burst {
            state.hold = Hold::here();
        }
    }

    pub fn release(&self) {
        // The watchdog must not wait for a thread that is held up.
        let Some(mut state) = self.0.try_lock() else { return };
        let Some(Hold { thread, core, allowed }) = std::mem::take(&mut *state).hold else { return };
        // An administrator may have chosen other cores meanwhile.
        if sched_getaffinity(Some(thread)) == Ok(core) {
            _ = sched_setaffinity(Some(thread), &allowed);
        }
    }
}

impl Hold {
    fn here() -> Option<Self> {
        let (allowed, mut core) = (sched_getaffinity(None).ok()?, CpuSet::new());
        core.set(Some(sched_getcpu()).filter(|&number| number < CpuSet::MAX_CPU)?);
        sched_setaffinity(None, &core).ok()?;
        Some(Self { thread: gettid(), core, allowed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_holds_a_thread_until_another_releases_it() {
        let (anchor, cores) = (Anchor::default(), || sched_getaffinity(None).unwrap());
        let allowed = cores();
        for _ in 0..2 {
            anchor.note(BURST - 1);
            assert_eq!(cores(), allowed);
            (0..2).for_each(|_| anchor.note(BURST));
            assert_eq!(cores().count(), 1);
            std::thread::scope(|scope| _ = scope.spawn(|| anchor.release()));
            assert_eq!(cores(), allowed);
        }
    }
}
