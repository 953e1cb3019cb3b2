//! Signs of life from the threads that receive and answer. The control watches the sweep, but cannot see these.

use std::time::Duration;

use weft_routing::Progress;
use weft_sm::STALL;

/// Each advances whenever its loop comes round, busy or idle.
#[derive(Default)]
pub struct Pulses {
    pub qp0: Progress,
    pub qp1: Progress,
    /// Also while no request waits for a worker.
    pub workers: Progress,
}

impl Pulses {
    fn named(&self) -> [(&Progress, &'static str); 3] {
        [(&self.qp0, "receiving SMPs"), (&self.qp1, "receiving SA requests"), (&self.workers, "answering SA requests")]
    }
}

/// It adds up the intervals that it is told of, so a pause of the whole process counts as one of them.
#[derive(Default)]
pub struct Monitor([(u64, Duration); 3]);

impl Monitor {
    /// Returns why the manager counts as stalled, if it does.
    pub fn check(&mut self, pulses: &Pulses, interval: Duration) -> Option<String> {
        let mut stalled = None;
        for ((pulse, activity), (seen, still)) in pulses.named().into_iter().zip(&mut self.0) {
            let steps = pulse.steps();
            *still = if std::mem::replace(seen, steps) == steps { *still + interval } else { Duration::ZERO };
            stalled = stalled.or((*still >= STALL).then_some(activity));
        }
        stalled.map(|activity| format!("a thread has made no progress for {} s while {activity}", STALL.as_secs()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_thread_that_stands_still_for_the_whole_time_is_blamed() {
        let (pulses, mut monitor) = (Pulses::default(), Monitor::default());
        let mut check = |moving: &[&Progress]| {
            moving.iter().for_each(|pulse| pulse.advance());
            monitor.check(&pulses, STALL / 2)
        };
        assert_eq!(check(&[&pulses.qp0, &pulses.workers]), None);
        assert_eq!(check(&[&pulses.qp0, &pulses.qp1]), None);
        assert!(check(&[&pulses.qp0]).is_some_and(|cause| cause.ends_with("while answering SA requests")));
    }
}
