//! What the threads of a session share, and the loop that each of them runs.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::{Context, Wake, Waker};
use std::time::{Duration, Instant};

use crossbeam::channel::Sender;
use crossbeam::sync::Unparker;
use tracing::{error, info};
use weft_mad::transport::{Incoming, MadQueue, PortError, PortEvents};
use weft_routing::Progress;
use weft_sm::{Configuration, Control, RunMode, Runtime, Statistics, manage};
use weft_text::counted;

use super::counters::CounterReader;
use super::cpu_pin::CpuPin;
use crate::session::SessionEnd;
use crate::session::heartbeats::{HeartbeatMonitor, Heartbeats};
use crate::session::runtime::LiveRuntime;
use crate::session::sa_server::SaServer;

/// The longest that a thread blocks before it checks for a stop. These wakeups are most of an idle SM's CPU time.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_millis(100);
// The SA's receiving thread must wake in time for a reply that a worker holds while that thread is blocked.
const _: () = assert!(LONGEST_WAIT.as_nanos() <= weft_sa::limits::LONGEST_HOLD.as_nanos());
/// The wait of `-d1`'s single thread, which has to notice a join well before the SA stops holding the reply.
const POLLING_WAIT: Duration = Duration::from_millis(10);
/// Its shorter wait while it must notice the end of a computation.
const COMPUTING_WAIT: Duration = Duration::from_millis(1);
/// The most SMPs that are received before the window is refilled.
const SMPS_PER_BATCH: usize = 16;
/// How long a stop collects the answers that are still on their way.
const LAST_REPLIES_TIMEOUT: Duration = Duration::from_millis(500);
/// After a silence of this length, no more answers are expected.
const LAST_REPLIES_SILENCE: Duration = Duration::from_millis(10);

/// How long a stop waits for the handover, and then for the threads. Only a stalled SM needs that long.
const STOP_TIMEOUT: Duration = Duration::from_millis(2500);

pub(crate) struct SessionState {
    pub runtime: LiveRuntime,
    gsi: Box<dyn MadQueue>,
    /// Only with `perfmgr`.
    performance: Option<Box<dyn MadQueue>>,
    stopping: AtomicBool,
    pub heartbeats: Heartbeats,
    /// Advances with each iteration of the watchdog thread.
    pub watchdog_heartbeat: Progress,
    /// The count of MADs from QP0.
    pub received: AtomicU64,
    cpu_pin: CpuPin,
    sweep_waker: Arc<SweepWaker>,
    endings: Sender<SessionEnd>,
}

/// Wakes the thread that polls the sweep's future.
struct SweepWaker {
    is_woken: AtomicBool,
    sweep_thread: Unparker,
}

impl Wake for SweepWaker {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::Release);
        self.sweep_thread.unpark();
    }
}

pub(crate) fn wait_for(mut has_come: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_come() && start.elapsed() < STOP_TIMEOUT {
        std::thread::sleep(Duration::from_millis(1));
    }
}

impl SessionState {
    pub(crate) fn new(
        runtime: LiveRuntime,
        gsi: Box<dyn MadQueue>,
        performance: Option<Box<dyn MadQueue>>,
        sweep_thread: Unparker,
        endings: Sender<SessionEnd>,
    ) -> Self {
        let sweep_waker = Arc::new(SweepWaker { is_woken: true.into(), sweep_thread });
        Self {
            runtime,
            gsi,
            performance,
            stopping: false.into(),
            heartbeats: Heartbeats::default(),
            watchdog_heartbeat: Progress::default(),
            received: 0.into(),
            cpu_pin: CpuPin::default(),

            sweep_waker,
            endings,
        }
    }

    pub(crate) fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        self.sweep_waker.clone().wake();
        self.runtime.replication.wake();
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    /// Tells the main thread why the session ends. Only the first call has an effect.
    pub(crate) fn end(&self, ending: SessionEnd) {
        _ = self.endings.try_send(ending);
    }

    pub(crate) fn sa_server(&self) -> SaServer<'_> {
        SaServer { runtime: &self.runtime, gsi: self.gsi.as_ref(), heartbeat: &self.heartbeats.workers }
    }

    pub(crate) fn repeat(&self, mut step: impl FnMut() -> Result<(), PortError>) -> Result<(), PortError> {
        while !self.is_stopping() {
            step()?;
        }
        Ok(())
    }

    pub(crate) fn repeat_with(
        &self,
        heartbeat: &Progress,
        mut step: impl FnMut() -> Result<(), PortError>,
    ) -> Result<(), PortError> {
        self.repeat(|| {
            heartbeat.advance();
            step()
        })
    }

    /// Waits for an SMP, and handles it and those that came with it as a batch: one lock of `Control`, and one burst of
    /// sends.
    /// Returns the number received.
    fn receive_smps(&self, mut wait: Duration) -> Result<usize, PortError> {
        self.heartbeats.qp0.advance();
        let next = || self.runtime.smi.receive(std::mem::take(&mut wait)).transpose();
        let batch: Vec<Incoming> = std::iter::from_fn(next).take(SMPS_PER_BATCH).collect::<Result<_, _>>()?;
        if !batch.is_empty() {
            let mads = batch.iter().filter(|incoming| matches!(incoming, Incoming::Mad { .. }));
            self.received.fetch_add(mads.count() as u64, Ordering::Relaxed);
            self.runtime.control(|control, now| batch.iter().for_each(|incoming| control.receive(incoming, now)));
        }
        Ok(batch.len())
    }

    pub(crate) fn receive_until_stopped(&self) -> Result<(), PortError> {
        self.repeat(|| {
            let count = self.receive_smps(self.runtime.tick(LONGEST_WAIT))?;
            self.cpu_pin.note_received(count);
            Ok(())
        })
    }

    /// Polls the sweep whenever it has been woken, and otherwise calls `wait` with the time to the next deadline.
    pub(crate) fn sweep(
        &self,
        configuration: Arc<Configuration>,
        duty: RunMode,
        wait: impl Fn(Duration) -> Result<(), PortError>,
    ) -> Result<(), PortError> {
        let waker = Waker::from(self.sweep_waker.clone());
        let sweep = pin!(manage(&self.runtime, configuration, duty));
        let mut sweep: Option<Pin<&mut _>> = Some(sweep);
        self.repeat(|| {
            let is_woken = self.sweep_waker.is_woken.swap(false, Ordering::Acquire);
            if sweep.take_if(|it| is_woken && it.as_mut().poll(&mut Context::from_waker(&waker)).is_ready()).is_some() {
                self.end(SessionEnd::Done);
            }
            self.sa_server().send_due_replies();
            let longest = self.runtime.tick(Duration::MAX);
            if self.sweep_waker.is_woken.load(Ordering::Acquire) { Ok(()) } else { wait(longest) }
        })
    }

    /// The wait of `-d1`'s single thread. No waker can interrupt a receive, so the wait is short.
    pub(crate) fn receive_between_polls(&self, wait: Duration) -> Result<(), PortError> {
        self.receive_smps(wait.min(if self.runtime.is_computing() { COMPUTING_WAIT } else { POLLING_WAIT })).map(drop)
    }

    pub(crate) fn forward_events(&self, events: &mut dyn PortEvents) -> Result<(), PortError> {
        self.repeat(|| {
            if events.wait(LONGEST_WAIT)? {
                self.runtime.control(Control::local_port_changed);
            }
            Ok(())
        })
    }

    pub(crate) fn read_counters(&self, counters: &CounterReader) -> Result<(), PortError> {
        let Some(queue) = &self.performance else { return Ok(()) };
        let outcome = self.repeat(|| counters.step(queue.as_ref(), &self.runtime));
        counters.resign();
        outcome
    }

    pub(crate) fn replicate(&self) -> Result<(), PortError> {
        super::replication::replicate(&self.runtime, self.gsi.as_ref(), || self.is_stopping());
        Ok(())
    }

    pub(crate) fn watch(&self) -> Result<(), PortError> {
        let mut monitor = HeartbeatMonitor::default();
        self.repeat_with(&self.watchdog_heartbeat, || {
            std::thread::sleep(LONGEST_WAIT);
            self.cpu_pin.release();

            let cause = monitor.check(&self.heartbeats, LONGEST_WAIT);
            // This tick also keeps the election going while `-d1`'s single thread is busy.
            let is_stalled = self.runtime.try_control(|control, now| {
                control.tick(now);
                if let Some(cause) = &cause {
                    control.stall(cause, now);
                }
                control.is_stalled()
            });
            match (is_stalled, cause) {
                (Some(false), _) | (None, None) => return Ok(()),
                (Some(true), _) => {}
                (None, Some(cause)) => error!(target: "system", code = "8301", "Stalled: {cause}. Exiting"),
            }
            self.end(SessionEnd::Stalled);
            Ok(())
        })
    }

    /// Receives the last replies, and the trap for our own IsSM, so that nothing arrives at a closed descriptor. An SM
    /// that has handed over still answers polls here, because its successor would otherwise wait for a timeout.
    pub(crate) fn receive_last_replies(&self, threads_have_ended: impl Fn() -> bool) {
        let take_smp = || {
            let Ok(Some(incoming)) = self.runtime.smi.receive(LAST_REPLIES_SILENCE) else { return false };
            self.runtime.try_control(|control, now| control.has_left().then(|| control.receive(&incoming, now)));
            true
        };
        wait_for(|| {
            take_smp();
            threads_have_ended()
        });
        let start = Instant::now();
        for queue in self.performance.iter().chain([&self.gsi]) {
            while start.elapsed() < LAST_REPLIES_TIMEOUT && matches!(queue.receive(LAST_REPLIES_SILENCE), Ok(Some(_))) {
            }
        }
        while start.elapsed() < LAST_REPLIES_TIMEOUT && take_smp() {}
    }

    pub(crate) fn log_statistics(&self) {
        let weft_sa::Statistics { answered, repeats, stale, overflowed, ignored, .. } =
            self.runtime.subnet_admin.statistics();
        info!(
            "Answered {}, and dropped {repeats} as repeated, {stale} as stale, \
             {overflowed} under load and {ignored} as invalid",
            counted(answered, "SA request")
        );
        let Statistics { sent, traps, malformed, unexpected, send_failures } =
            self.runtime.control(|control, _| control.statistics());
        info!(
            "Sent {} ({send_failures} refused by the kernel), received {}, and dropped {malformed} malformed and {}",
            counted(sent, "SMP"),
            counted(traps, "trap"),
            counted(unexpected, "unexpected MAD")
        );
    }
}
