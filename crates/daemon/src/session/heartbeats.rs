//! Heartbeats of the threads that receive and answer MADs. `Control` watches the sweep, but cannot see these threads.

use std::time::Duration;

use weft_routing::Progress;
use weft_sm::STALL;

/// Each counter advances with every iteration of its thread's loop, busy or idle.
#[derive(Default)]
pub(crate) struct Heartbeats {
    pub qp0: Progress,
    pub qp1: Progress,
    /// This counter also advances while no request waits for a worker.
    pub workers: Progress,
}

impl Heartbeats {
    fn named(&self) -> [(&Progress, &'static str); 3] {
        [(&self.qp0, "receiving SMPs"), (&self.qp1, "receiving SA requests"), (&self.workers, "answering SA requests")]
    }
}

/// Sums the intervals that its caller reports and reads no clock, so a pause of the whole process is not a stall.
#[derive(Default)]
pub(super) struct HeartbeatMonitor([(u64, Duration); 3]);

impl HeartbeatMonitor {
    /// Returns why the SM counts as stalled, if it does.
    pub(super) fn check(&mut self, heartbeats: &Heartbeats, interval: Duration) -> Option<String> {
        let mut stalled = None;
        for ((heartbeat, activity), (seen, still)) in heartbeats.named().into_iter().zip(&mut self.0) {
            let steps = heartbeat.steps();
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
        let heartbeats = Heartbeats::default();
        let mut monitor = HeartbeatMonitor::default();
        let mut check = |moving: &[&Progress]| {
            for heartbeat in moving {
                heartbeat.advance();
            }
            monitor.check(&heartbeats, STALL / 2)
        };
        assert_eq!(check(&[&heartbeats.qp0, &heartbeats.workers]), None);
        assert_eq!(check(&[&heartbeats.qp0, &heartbeats.qp1]), None);
        assert!(check(&[&heartbeats.qp0]).is_some_and(|cause| cause.ends_with("while answering SA requests")));
    }
}
