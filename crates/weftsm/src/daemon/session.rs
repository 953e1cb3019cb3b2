//! The threads that serve a port from its opening until it is lost.
//!
//! ```text
//!             +--------+  replies, traps  +---------+  wakes, per batch  +-------+       +---------+
//!  QP0 <----> | qp0    | ---------------> | Control | -----------------> | sweep | ----> | compute |
//!             +--------+                  | (lock)  | <----------------- +-------+       +---------+
//!  verbs ---> | events | ---------------> |         |  requests           |  ^  | LIDs, snapshots
//!             +--------+  port changed    +---------+                     |  |  +------> | store |
//!  main: reload, port changed --------------^    ^ "there are demands"    |  |
//!             +--------+                  +---------------+  snapshots    |  | demands
//!  QP1 -----> | qp1    | ---- requests -> | Administrator | <-------------+  |
//!      <----- | sa x N | <--------------- | (locks)       | -----------------+
//!             +--------+                  +---------------+
//! ```
//!
//! Whichever thread feeds the control also sends what that releases, so a reply refills the window without a hand-off.
//! With `-d1` there is no sweep thread: the qp0 thread polls the sweep between datagrams, and the qp1 thread answers.
//! The watchdog thread does no other work, and ends the session when the sweep or any of these threads has stalled.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Wake, Waker};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, Sender};
use crossbeam::sync::{Parker, Unparker};
use tracing::{error, info, warn};
use weft_mad::PortState;
use weft_mad::transport::{MadQueue, PortError, PortEvents, QueuePair, Transport};
use weft_routing::Progress;
use weft_sm::{Configuration, Control, Duty, Host, Statistics, manage};

use super::administration::{Desk, worker_count};
use super::host::LiveHost;
use super::pulses::{Monitor, Pulses};
use crate::StartError;
use crate::port_choice::ChosenPort;
use crate::store::Store;

/// The longest that a thread blocks before it looks for a stop.
const LONGEST_WAIT: Duration = Duration::from_millis(50);
/// The same for `-d1`'s one thread, while it has to notice the end of a computation.
const COMPUTING_WAIT: Duration = Duration::from_millis(1);
/// How long a stop collects the answers that are still on their way.
const LONGEST_DRAIN: Duration = Duration::from_millis(500);

/// How long a stop waits for the handover, and then for the threads. Only a stalled manager needs that long.
const LONGEST_FAREWELL: Duration = Duration::from_millis(2500);

pub enum Ending {
    /// The work of `-o`.
    Done,
    PortLost(PortError),
    Stalled,
}

/// Dropping it stops the threads and closes the port.
pub struct Session {
    shared: Arc<Shared>,
    endings: Receiver<Ending>,
    threads: Vec<JoinHandle<()>>,
    port_state: PortState,
}

struct Shared {
    host: LiveHost,
    gsi: Box<dyn MadQueue>,
    stopping: AtomicBool,
    pulses: Pulses,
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

impl Session {
    pub fn start(
        transport: &Arc<dyn Transport>,
        port: ChosenPort,
        configuration: &Arc<Configuration>,
        duty: Duty,
        store: &Arc<Store>,
    ) -> Result<Self, StartError> {
        let on_smi = |cause| StartError::Port { port: port.smi.clone(), cause };
        let on_gsi = |cause| StartError::Port { port: port.gsi.clone(), cause };
        // IsSM comes last, because others send to us as soon as they see it.
        let smi = transport.open(&port.smi, QueuePair::Smi).map_err(on_smi)?;
        let gsi = transport.open(&port.gsi, QueuePair::Gsi).map_err(on_gsi)?;
        let is_sm = transport.claim_is_sm(&port.smi).map_err(on_smi)?;

        let host =
            LiveHost::new(transport.clone(), port.smi.clone(), smi, is_sm, &configuration.settings, store.clone());
        let (parker, (sender, endings)) = (Parker::new(), channel::bounded(1));
        let alarm = Arc::new(Alarm { has_rung: true.into(), sweep_thread: parker.unparker().clone() });
        let shared =
            Arc::new(Shared { host, gsi, stopping: false.into(), pulses: Pulses::default(), alarm, endings: sender });
        let mut session = Self { shared, endings, threads: Vec::new(), port_state: port.smi.state };

        let configuration = configuration.clone();
        session.spawn_administration(configuration.settings.single_thread)?;
        if configuration.settings.single_thread {
            session.spawn("qp0", move |shared| shared.sweep(configuration, duty, |wait| shared.receive_smp(wait)))?;
        } else {
            session.spawn("qp0", |shared| shared.repeat(|| shared.receive_smp(shared.host.tick(LONGEST_WAIT))))?;
            session.spawn("sweep", move |shared| {
                shared.sweep(configuration, duty, |wait| {
                    parker.park_timeout(wait);
                    Ok(())
                })
            })?;
        }
        if let Some(mut events) = transport.events(&port.gsi) {
            // Polling goes on if the events fail.
            session.spawn("events", move |shared| shared.forward_events(events.as_mut()).or(Ok(())))?;
        }
        session.spawn("watchdog", Shared::watch)?;
        Ok(session)
    }

    pub fn endings(&self) -> Receiver<Ending> {
        self.endings.clone()
    }

    pub fn reload(&self, configuration: Arc<Configuration>) {
        self.shared.host.administrator.reconfigure(&configuration.settings);
        self.shared.host.control(|control, now| control.reload(configuration, now));
    }

    pub fn observe_port(&mut self, state: PortState) {
        if self.port_state != state && self.shared.host.try_control(Control::local_port_changed).is_some() {
            self.port_state = state;
        }
    }

    pub fn is_inactive(&self) -> Option<bool> {
        self.shared.host.try_control(|control, _| control.is_inactive())
    }

    /// Hands the subnet over, if this is its master, and then closes the port.
    pub fn leave(self) {
        let host = &self.shared.host;
        host.try_control(Control::resign);
        wait_for(|| host.try_control(|control, _| control.has_left()).unwrap_or(true));
    }

    fn spawn_administration(&mut self, single_thread: bool) -> Result<(), StartError> {
        if single_thread {
            return self.spawn("qp1", |shared| {
                shared.repeat_with(&shared.pulses.qp1, || shared.desk().receive_and_serve(LONGEST_WAIT))
            });
        }
        let (bell, rung) = channel::bounded(worker_count());
        for rung in std::iter::repeat_n(rung, worker_count()) {
            self.spawn("sa", move |shared| {
                shared.desk().work(&rung, || shared.stopping.load(Ordering::Relaxed));
                Ok(())
            })?;
        }
        self.spawn("qp1", move |shared| {
            shared.repeat_with(&shared.pulses.qp1, || shared.desk().receive(LONGEST_WAIT, &bell))
        })
    }

    fn spawn(
        &mut self,
        name: &str,
        work: impl FnOnce(&Shared) -> Result<(), PortError> + Send + 'static,
    ) -> Result<(), StartError> {
        let shared = self.shared.clone();
        self.threads.push(super::spawn(name, move || {
            if let Err(cause) = work(&shared) {
                shared.end(Ending::PortLost(cause));
            }
        })?);
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // First, so that no peer waits for the answer of a manager that still seems to be there.
        self.shared.host.release_is_sm();
        self.shared.stopping.store(true, Ordering::Relaxed);
        self.shared.alarm.clone().wake();
        self.shared.host.try_control(|control, _| control.withdraw());
        self.shared.drain(|| self.threads.iter().all(JoinHandle::is_finished));
        let (ended, stuck): (Vec<_>, Vec<_>) = self.threads.drain(..).partition(JoinHandle::is_finished);
        ended.into_iter().for_each(|thread| _ = thread.join());
        if stuck.is_empty() {
            return self.shared.log_statistics();
        }
        let names: Vec<&str> = stuck.iter().filter_map(|thread| thread.thread().name()).collect();
        warn!("Not waiting any longer for these threads: {}", names.join(", "));
    }
}

fn wait_for(mut has_come: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_come() && start.elapsed() < LONGEST_FAREWELL {
        std::thread::sleep(Duration::from_millis(1));
    }
}

impl Shared {
    /// Only the first ending counts.
    fn end(&self, ending: Ending) {
        _ = self.endings.try_send(ending);
    }

    fn desk(&self) -> Desk<'_> {
        Desk { host: &self.host, gsi: self.gsi.as_ref(), pulse: &self.pulses.workers }
    }

    fn repeat(&self, mut step: impl FnMut() -> Result<(), PortError>) -> Result<(), PortError> {
        while !self.stopping.load(Ordering::Relaxed) {
            step()?;
        }
        Ok(())
    }

    fn repeat_with(&self, pulse: &Progress, mut step: impl FnMut() -> Result<(), PortError>) -> Result<(), PortError> {
        self.repeat(|| {
            pulse.advance();
            step()
        })
    }

    fn receive_smp(&self, wait: Duration) -> Result<(), PortError> {
        self.pulses.qp0.advance();
        if let Some(incoming) = self.host.smi.receive(wait)? {
            self.host.control(|control, now| control.receive(&incoming, now));
        }
        Ok(())
    }

    /// Polls the sweep whenever it has been woken, and otherwise calls `wait` with the longest time to wait.
    fn sweep(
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
            let longest = self.host.tick(if self.host.is_computing() { COMPUTING_WAIT } else { LONGEST_WAIT });
            if self.alarm.has_rung.load(Ordering::Acquire) { Ok(()) } else { wait(longest) }
        })
    }

    fn forward_events(&self, events: &mut dyn PortEvents) -> Result<(), PortError> {
        self.repeat(|| {
            if events.wait(LONGEST_WAIT)? {
                self.host.control(Control::local_port_changed);
            }
            Ok(())
        })
    }

    fn watch(&self) -> Result<(), PortError> {
        let mut monitor = Monitor::default();
        self.repeat(|| {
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
    fn drain(&self, threads_have_ended: impl Fn() -> bool) {
        let take_smp = || {
            let Ok(Some(incoming)) = self.host.smi.receive(LONGEST_WAIT / 5) else { return false };
            self.host.try_control(|control, now| control.has_left().then(|| control.receive(&incoming, now)));
            true
        };
        wait_for(|| {
            take_smp();
            threads_have_ended()
        });
        let start = Instant::now();
        while start.elapsed() < LONGEST_DRAIN && matches!(self.gsi.receive(LONGEST_WAIT / 5), Ok(Some(_))) {}
        while start.elapsed() < LONGEST_DRAIN && take_smp() {}
    }

    fn log_statistics(&self) {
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
