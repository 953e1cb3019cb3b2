//! Runs the performance manager on the real clock. The manager outlasts a session, so totals survive a driver reload.
//!
//! The performance manager has its own thread and descriptor, and shares only the published snapshot with the sweep.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::debug;
use weft_config::Settings;
use weft_mad::Moment;
use weft_mad::transport::{Incoming, MadQueue, PortError};
use weft_perfmgr::{CounterReport, LARGEST_WINDOW, PerformanceManager};
use weft_subnet::Snapshot;

use super::loops::LONGEST_WAIT;
use crate::events::Events;

pub(crate) struct CounterReader {
    perfmgr: Mutex<PerformanceManager>,
    started: Instant,
    events: Events,
}

impl CounterReader {
    /// `None` without `perfmgr`.
    pub(crate) fn new(settings: &Settings, events: &Events) -> Option<Arc<Self>> {
        let new = || Self {
            perfmgr: Mutex::new(PerformanceManager::new(settings)),
            started: Instant::now(),
            events: events.clone(),
        };
        settings.perfmgr.then(new).map(Arc::new)
    }

    pub(crate) fn report(&self) -> Arc<CounterReport> {
        self.perfmgr.lock().report()
    }

    /// `None` between rounds.
    pub(crate) fn outstanding(&self) -> Option<usize> {
        self.perfmgr.lock().outstanding()
    }

    pub(crate) fn request_round(&self) {
        self.perfmgr.lock().request_round();
    }

    /// The present time, on the clock that the report uses.
    pub(crate) fn now(&self) -> Moment {
        Moment::START + self.started.elapsed()
    }

    pub(super) fn resign(&self) {
        self.perfmgr.lock().resign();
    }

    /// Waits for answers or for a deadline, and sends what follows.
    pub(super) fn step(
        &self,
        queue: &dyn MadQueue,
        subnet: impl Fn() -> Option<Arc<Snapshot>>,
    ) -> Result<(), PortError> {
        let mut wait: Duration = LONGEST_WAIT.min(self.perfmgr.lock().next_deadline() - self.now());
        // Receive all waiting answers before the tick, so that a delay of this thread does not make a PMA seem silent.
        let next = || queue.receive(std::mem::take(&mut wait)).transpose();
        let answers: Vec<Incoming> = std::iter::from_fn(next).take(LARGEST_WINDOW).collect::<Result<_, _>>()?;
        let (outgoing, ended) = {
            let mut perfmgr = self.perfmgr.lock();
            let now = self.now();
            for answer in &answers {
                perfmgr.receive(answer, now);
            }
            perfmgr.note_sweep(self.events.is_sweeping(), now);
            (perfmgr.tick(now, subnet), perfmgr.take_finished_round())
        };
        if let Some((report, topology)) = ended {
            self.events.note_counters(&report, &topology);
        }
        for datagram in outgoing {
            if let Err(cause) = queue.send(&datagram) {
                debug!("Cannot ask the PMA at LID {}: {cause}", datagram.to.lid);
            }
        }
        Ok(())
    }
}
