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
use weft_sm::{Configuration, Control, Duty, Host, Statistics, manage};

use super::counters::Counters;
use crate::session::Ending;
use crate::session::heartbeats::{Monitor, Pulses};
use crate::session::runtime::LiveHost;
use crate::session::sa_server::Desk;

/// The longest that a thread blocks before it looks for a stop. These wakes are much of what an idle manager costs.
pub const LONGEST_WAIT: Duration = Duration::from_millis(100);
/// The same for `-d1`'s one thread, while it has to notice the end of a computation.
const COMPUTING_WAIT: Duration = Duration::from_millis(1);
/// The most that are taken in before the window is refilled.
const SMPS_PER_BATCH: usize = 16;
/// How long a stop collects the answers that are still on their way.
const LONGEST_DRAIN: Duration = Duration::from_millis(500);
/// A silence of this length shows that none is.
const DRAINED: Duration = Duration::from_millis(10);

/// How long a stop waits for the handover, and then for the threads. Only a stalled manager needs that long.
const LONGEST_FAREWELL: Duration = Duration::from_millis(2500);

pub struct Shared {
    pub host: LiveHost,
    gsi: Box<dyn MadQueue>,
    /// Only with `perfmgr`.
    performance: Option<Box<dyn MadQueue>>,
    stopping: AtomicBool,
    pub pulses: Pulses,
    /// Advances with each round of the thread that watches all the others.
    pub watchdog_pulse: Progress,
    /// The count of MADs from QP0.
    pub received: AtomicU64,
    alarm: Arc<Alarm>,
    endings: Sender<Ending>,
}

/// Tells whichever thread polls the sweep that it can go on.
struct Alarm {
    has_rung: AtomicBool,
    sweep_thread: Unparker,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, Ordering::Release);
        self.sweep_thread.unpark();
    }
}

pub fn wait_for(mut has_come: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_come() && start.elapsed() < LONGEST_FAREWELL {
        std::thread::sleep(Duration::from_millis(1));
    }
}

impl Shared {
    pub fn new(
        host: LiveHost,
        gsi: Box<dyn MadQueue>,
        performance: Option<Box<dyn MadQueue>>,
        sweep_thread: Unparker,
        endings: Sender<Ending>,
    ) -> Self {
        let alarm = Arc::new(Alarm { has_rung: true.into(), sweep_thread });
        Self {
            host,
            gsi,
            performance,
            stopping: false.into(),
            pulses: Pulses::default(),
            watchdog_pulse: Progress::default(),
            received: 0.into(),

            alarm,
            endings,
        }
    }

    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        self.alarm.clone().wake();
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    /// Only the first ending counts.
    pub fn end(&self, ending: Ending) {
        _ = self.endings.try_send(ending);
    }

    pub fn desk(&self) -> Desk<'_> {
        Desk { host: &self.host, gsi: self.gsi.as_ref(), pulse: &self.pulses.workers }
    }

    pub fn repeat(&self, mut step: impl FnMut() -> Result<(), PortError>) -> Result<(), PortError> {
        while !self.is_stopping() {
            step()?;
        }
        Ok(())
    }

    pub fn repeat_with(
        &self,
        pulse: &Progress,
        mut step: impl FnMut() -> Result<(), PortError>,
    ) -> Result<(), PortError> {
        self.repeat(|| {
            pulse.advance();
            step()
        })
    }

    /// Waits for an SMP. Those that have come with it share one turn at the control, and one burst of sends.
    fn receive_smps(&self, mut wait: Duration) -> Result<(), PortError> {
        self.pulses.qp0.advance();
        let next = || self.host.smi.receive(std::mem::take(&mut wait)).transpose();
        let batch: Vec<Incoming> = std::iter::from_fn(next).take(SMPS_PER_BATCH).collect::<Result<_, _>>()?;
        if !batch.is_empty() {
            let mads = batch.iter().filter(|incoming| matches!(incoming, Incoming::Mad { .. }));
            self.received.fetch_add(mads.count() as u64, Ordering::Relaxed);
            self.host.control(|control, now| batch.iter().for_each(|incoming| control.receive(incoming, now)));
        }
        Ok(())
    }

    pub fn receive_until_stopped(&self) -> Result<(), PortError> {
        self.repeat(|| self.receive_smps(self.host.tick(LONGEST_WAIT)))
    }

    /// Polls the sweep whenever it has been woken, and otherwise calls `wait` with the time to the next deadline.
    pub fn sweep(
        &self,
        configuration: Arc<Configuration>,
        duty: Duty,
        wait: impl Fn(Duration) -> Result<(), PortError>,
    ) -> Result<(), PortError> {
        let waker = Waker::from(self.alarm.clone());
        let sweep = pin!(manage(&self.host, configuration, duty));
        let mut sweep: Option<Pin<&mut _>> = Some(sweep);
        self.repeat(|| {
            let has_rung = self.alarm.has_rung.swap(false, Ordering::Acquire);
            if sweep.take_if(|it| has_rung && it.as_mut().poll(&mut Context::from_waker(&waker)).is_ready()).is_some() {
                self.end(Ending::Done);
            }
            let longest = self.host.tick(Duration::MAX);
            if self.alarm.has_rung.load(Ordering::Acquire) { Ok(()) } else { wait(longest) }
        })
    }

    /// For `-d1`'s one thread, which no alarm can wake while it receives.
    pub fn receive_between_polls(&self, wait: Duration) -> Result<(), PortError> {
        self.receive_smps(wait.min(if self.host.is_computing() { COMPUTING_WAIT } else { LONGEST_WAIT }))
    }

    pub fn forward_events(&self, events: &mut dyn PortEvents) -> Result<(), PortError> {
        self.repeat(|| {
            if events.wait(LONGEST_WAIT)? {
                self.host.control(Control::local_port_changed);
            }
            Ok(())
        })
    }

    pub fn read_counters(&self, counters: &Counters) -> Result<(), PortError> {
        let Some(queue) = &self.performance else { return Ok(()) };
        let outcome = self.repeat(|| counters.step(queue.as_ref(), || self.host.administrator.snapshot()));
        counters.resign();
        outcome
    }

    pub fn watch(&self) -> Result<(), PortError> {
        let mut monitor = Monitor::default();
        self.repeat_with(&self.watchdog_pulse, || {
            std::thread::sleep(LONGEST_WAIT);

            let cause = monitor.check(&self.pulses, LONGEST_WAIT);
            // Its ticks also keep the election going while `-d1`'s one thread is busy.
            let is_stalled = self.host.try_control(|control, now| {
                control.tick(now);
                cause.iter().for_each(|cause| control.stall(cause, now));
                control.is_stalled()
            });
            match (is_stalled, cause) {
                (Some(false), _) | (None, None) => return Ok(()),
                (Some(true), _) => {}
                (None, Some(cause)) => error!(target: "system", code = "8301", "Stalled: {cause}. Exiting"),
            }
            self.end(Ending::Stalled);
            Ok(())
        })
    }

    /// Takes in the last replies, and the trap for our own IsSM, so that nothing arrives at a closed descriptor. A
    /// manager that has left still answers polls, since its heir would wait for it.
    pub fn drain(&self, threads_have_ended: impl Fn() -> bool) {
        let take_smp = || {
            let Ok(Some(incoming)) = self.host.smi.receive(DRAINED) else { return false };
            self.host.try_control(|control, now| control.has_left().then(|| control.receive(&incoming, now)));
            true
        };
        wait_for(|| {
            take_smp();
            threads_have_ended()
        });
        let start = Instant::now();
        for queue in self.performance.iter().chain([&self.gsi]) {
            while start.elapsed() < LONGEST_DRAIN && matches!(queue.receive(DRAINED), Ok(Some(_))) {}
        }
        while start.elapsed() < LONGEST_DRAIN && take_smp() {}
    }

    pub fn log_statistics(&self) {
        let weft_sa::Statistics { answered, repeats, stale, overflowed, ignored, .. } =
            self.host.administrator.statistics();
        info!(
            "Answered {answered} SA requests, and dropped {repeats} repeats, {stale} stale ones, \
             {overflowed} under load and {ignored} as invalid"
        );
        let Statistics { sent, traps, malformed, unexpected, send_failures } =
            self.host.control(|control, _| control.statistics());
        info!(
            "Sent {sent} SMPs ({send_failures} refused by the kernel), received {traps} traps, \
             and dropped {malformed} malformed and {unexpected} unexpected MADs"
        );
    }
}
