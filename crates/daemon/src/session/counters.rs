//! Runs the performance manager on the real clock. The manager outlasts a session, so totals survive a driver reload.
//!
//! The performance manager has its own thread and descriptor, and shares only the published snapshot with the sweep.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::{debug, info};
use weft_config::Settings;
use weft_fabric::PortKey;
use weft_mad::Moment;
use weft_mad::transport::{Incoming, MadQueue, PortError};
use weft_perfmgr::{CounterReport, LARGEST_WINDOW, PerformanceManager};
use weft_reports::symptoms::isls_to_drain;
use weft_sm::drains::{DrainAction, DrainRequest, DrainStage};

use super::loops::LONGEST_WAIT;
use super::runtime::LiveRuntime;

pub(crate) struct CounterReader {
    perfmgr: Mutex<PerformanceManager>,
    started: Instant,
}

impl CounterReader {
    /// `None` without `perfmgr`.
    pub(crate) fn new(settings: &Settings) -> Option<Arc<Self>> {
        let new = || Self { perfmgr: Mutex::new(PerformanceManager::new(settings)), started: Instant::now() };
        settings.perfmgr.then(new).map(Arc::new)
    }

    pub(crate) fn report(&self) -> Arc<CounterReport> {
        self.perfmgr.lock().report()
    }

    /// `None` between rounds.
    pub(crate) fn outstanding(&self) -> Option<usize> {
        self.perfmgr.lock().outstanding()
    }

    pub(crate) fn reconfigure(&self, settings: &Settings) {
        self.perfmgr.lock().reconfigure(settings);
    }

    /// Returns how many of these ports had recent errors.
    pub(crate) fn forget_errors(&self, is_wanted: impl Fn(PortKey) -> bool) -> usize {
        self.perfmgr.lock().forget_errors(is_wanted)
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
    pub(super) fn step(&self, queue: &dyn MadQueue, runtime: &LiveRuntime) -> Result<(), PortError> {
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
            perfmgr.note_sweep(runtime.events.is_sweeping(), now);
            (perfmgr.tick(now, || runtime.published.get()), perfmgr.take_finished_round())
        };
        if let Some((report, topology)) = ended {
            runtime.events.note_counters(&report, &topology);
            if self.perfmgr.lock().settings().perfmgr_auto_drain {
                drain_erring_isls(&report, runtime);
            }
        }
        for datagram in outgoing {
            if let Err(cause) = queue.send(&datagram) {
                debug!("Cannot ask the PMA at LID {}: {cause}", datagram.to.lid);
            }
        }
        Ok(())
    }
}

/// The sweep refuses a drain that would cut hosts off or lose packets, as it does an operator's.
fn drain_erring_isls(report: &CounterReport, runtime: &LiveRuntime) {
    let Some(subnet) = runtime.published.get() else { return };
    for port in isls_to_drain(report, &subnet) {
        let name = subnet.topology.name(port);
        info!(target: "system", "From perfmgr_auto_drain: drain the ISL at {name}, which has errors");
        let report = Arc::new(move |stage| {
            if matches!(stage, DrainStage::Refused(_)) {
                info!("The ISL at {name} stays in use: a drain would cut hosts off or lose packets");
            }
            true
        });
        let port = PortKey::of(&subnet.topology, port);
        let request = DrainRequest { action: DrainAction::Drain, port, is_forced: false, report };
        runtime.try_control(|control, now| control.request_drain(request, now));
    }
}
