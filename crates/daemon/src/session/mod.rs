//! The threads that serve a port from its opening until it is lost.
//!
//! ```text
//!             +--------+  replies, traps  +---------+  wakes, per batch  +-------+       +---------+
//!  QP0 <----> | qp0    | ---------------> | Control | -----------------> | sweep | ----> | compute |
//!             +--------+                  | (lock)  | <----------------- +-------+       +---------+
//!  verbs ---> | events | ---------------> |         |  requests           |  ^  | LIDs, snapshots
//!             +--------+  port changed    +---------+                     |  |  +------> | store |
//!  main: reload, port changed --------------^    ^ "there are changes"    |  |
//!             +--------+                  +---------------+  snapshots    |  | SA changes
//!  QP1 -----> | qp1    | ---- requests -> | SubnetAdmin   | <-------------+  |
//!      <----- | sa x N | <--------------- | (locks)       | -----------------+
//!             +--------+                  +---------------+
//!             +-------------+
//!  qp1 -----> | replication | <--> Control and SubnetAdmin
//!             +-------------+
//!             +---------+
//!  QP1 <----> | perfmgr | <--- the published snapshot
//!             +---------+
//! ```
//!
//! The thread that feeds `Control` also sends the SMPs that result, so a reply refills the window without a hand-off.
//! With `-d1` there is no sweep thread: the qp0 thread polls the sweep between datagrams, and the qp1 thread answers.
//! The watchdog thread does no other work, and ends the session when the sweep or any of these threads has stalled.

pub(crate) mod counters;
mod cpu_pin;
mod heartbeats;
pub(crate) mod loops;
pub(crate) mod observer;
mod replication;
mod runtime;
mod sa_server;

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam::channel::{self, Receiver};
use crossbeam::sync::Parker;
use tracing::warn;
use weft_mad::transport::{LocalPort, PortError, QueuePair, Transport};
use weft_sm::{Configuration, Control, RunMode, SweepRequest};
use weft_state::store::Store;
use weft_state::thread::spawn;

use crate::StartError;
use crate::events::Events;
use crate::port_choice::ChosenPort;
use crate::service_faults::{Service, ServiceFaults};
use crate::session::counters::CounterReader;
use crate::session::loops::{LONGEST_WAIT, SessionState, wait_for};
use crate::session::observer::Observer;
use crate::session::runtime::LiveRuntime;
use crate::session::sa_server::worker_count;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) enum SessionEnd {
    /// The single sweep of `-o` is done.
    Done,
    PortLost(PortError),
    Stalled,
}

/// An open port and the threads that serve it. Dropping the session stops the threads and closes the port.
pub(crate) struct Session {
    shared: Arc<SessionState>,
    endings: Receiver<SessionEnd>,
    threads: Vec<JoinHandle<()>>,
    /// The local port, in the state that `Control` was last told of.
    port: LocalPort,
    /// A reload and a sweep request wait here while `Control` is locked, because the main thread must stay free to end
    /// a stuck SM.
    reloaded: Option<Arc<Configuration>>,
    sweep_request: Option<SweepRequest>,
    watchdog_steps: u64,
}

impl Session {
    pub(crate) fn start(
        transport: &Arc<dyn Transport>,
        port: ChosenPort,
        configuration: &Arc<Configuration>,
        duty: RunMode,
        store: &Arc<Store>,
        events: &Events,
        counters: Option<&Arc<CounterReader>>,
    ) -> Result<Self, StartError> {
        let on_smi = |cause| StartError::Port { port: port.smi.clone(), cause };
        let on_gsi = |cause| StartError::Port { port: port.gsi.clone(), cause };
        // IsSM is set last, because other SMs start sending to this port as soon as they see it.
        let smi = transport.open(&port.smi, QueuePair::Smi).map_err(on_smi)?;
        let gsi = transport.open(&port.gsi, QueuePair::Gsi).map_err(on_gsi)?;
        let faults = ServiceFaults::default();
        let performance = counters.and_then(|_| {
            let what = format!("Reading no counters through {}", port.gsi);
            faults.note(Service::Counters, what, transport.open_performance(&port.gsi))
        });
        let is_sm = transport.claim_is_sm(&port.smi).map_err(on_smi)?;

        let settings = &configuration.settings;
        let events = events.clone();
        let mut runtime =
            LiveRuntime::new(transport.clone(), port.smi.clone(), smi, is_sm, settings, store.clone(), events)?;
        runtime.service_faults = faults;
        let parker = Parker::new();
        let (sender, endings) = channel::bounded(1);
        let shared = Arc::new(SessionState::new(runtime, gsi, performance, parker.unparker().clone(), sender));
        let mut session = Self {
            shared,
            endings,
            threads: Vec::new(),
            port: port.smi.clone(),
            reloaded: None,
            sweep_request: None,
            watchdog_steps: 0,
        };

        let configuration = configuration.clone();
        session.spawn_sa(configuration.settings.single_thread)?;
        if configuration.settings.single_thread {
            session.spawn("qp0", move |shared| {
                shared.sweep(configuration, duty, |wait| shared.receive_between_polls(wait))
            })?;
        } else {
            session.spawn("qp0", SessionState::receive_until_stopped)?;
            session.spawn("sweep", move |shared| {
                shared.sweep(configuration, duty, |wait| {
                    parker.park_timeout(wait);
                    Ok(())
                })
            })?;
        }
        if let Some(mut events) = transport.events(&port.gsi) {
            // A failure of the port events does not end the session: the main thread still polls the port's state.
            session.spawn("events", move |shared| shared.forward_events(events.as_mut()).or(Ok(())))?;
        }
        if let Some(counters) = counters.cloned() {
            session.spawn("perfmgr", move |shared| shared.read_counters(&counters))?;
        }
        session.spawn("replication", SessionState::replicate)?;
        session.spawn("watchdog", SessionState::watch)?;
        Ok(session)
    }

    pub(crate) fn endings(&self) -> Receiver<SessionEnd> {
        self.endings.clone()
    }

    pub(crate) fn reload(&mut self, configuration: Arc<Configuration>) {
        self.shared.runtime.subnet_admin.reconfigure(&configuration.settings);
        self.reloaded = Some(configuration);
        self.deliver();
    }

    pub(crate) fn request_sweep(&mut self, sweep_request: SweepRequest) {
        self.sweep_request = self.sweep_request.max(Some(sweep_request));
        self.deliver();
    }

    /// Gives `Control` the waiting reload and sweep request, unless `Control` is stuck.
    pub(crate) fn deliver(&mut self) {
        if self.reloaded.is_some() || self.sweep_request.is_some() {
            self.shared.runtime.try_control(|control, now| {
                if let Some(configuration) = self.reloaded.take() {
                    control.reload(configuration, now);
                }
                if let Some(sweep_request) = self.sweep_request.take() {
                    control.request_sweep(sweep_request, now);
                }
            });
        }
    }

    /// Whether the watchdog thread has run since the last call. As long as it runs, it will end a stuck session.
    pub(crate) fn is_watched(&mut self) -> bool {
        let steps = self.shared.watchdog_heartbeat.steps();
        std::mem::replace(&mut self.watchdog_steps, steps) != steps
    }

    pub(crate) fn observer(&self) -> Observer {
        Observer(Arc::downgrade(&self.shared))
    }

    /// The status line for systemd.
    pub(crate) fn status(&self) -> Option<String> {
        let own = self.shared.runtime.try_control(|control, _| control.sm_info())?;
        let link = if self.port.state.is_up() { "" } else { ", which has no link" };
        Some(format!("{} with priority {} on {}{link}", own.state(), own.priority(), self.port))
    }

    pub(crate) fn poll_port(&mut self, transport: &dyn Transport) {
        let Some(state) = transport.state(&self.port) else { return };
        if self.port.state != state && self.shared.runtime.try_control(Control::local_port_changed).is_some() {
            self.port.state = state;
        }
    }

    pub(crate) fn is_inactive(&self) -> Option<bool> {
        self.shared.runtime.try_control(|control, _| control.is_inactive())
    }

    /// Hands the subnet over, if this SM is master, and then closes the port.
    pub(crate) fn leave(self) {
        let runtime = &self.shared.runtime;
        runtime.try_control(Control::resign);
        wait_for(|| runtime.try_control(|control, _| control.has_left()).unwrap_or(true));
    }

    fn spawn_sa(&mut self, single_thread: bool) -> Result<(), StartError> {
        if single_thread {
            return self.spawn("qp1", |shared| {
                shared.repeat_with(&shared.heartbeats.qp1, || shared.sa_server().receive_and_serve(LONGEST_WAIT))
            });
        }
        let (wakeup, wakeups) = channel::bounded(worker_count());
        for wakeups in std::iter::repeat_n(wakeups, worker_count()) {
            self.spawn("sa", move |shared| {
                shared.sa_server().work(&wakeups, || shared.is_stopping());
                Ok(())
            })?;
        }
        self.spawn("qp1", move |shared| {
            shared.repeat_with(&shared.heartbeats.qp1, || shared.sa_server().receive(LONGEST_WAIT, &wakeup))
        })
    }

    fn spawn(
        &mut self,
        name: &str,
        work: impl FnOnce(&SessionState) -> Result<(), PortError> + Send + 'static,
    ) -> Result<(), StartError> {
        let shared = self.shared.clone();
        self.threads.push(spawn(name, move || {
            if let Err(cause) = work(&shared) {
                shared.end(SessionEnd::PortLost(cause));
            }
        })?);
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Clear IsSM first, so that no other SM waits for an answer from this one.
        self.shared.runtime.release_is_sm();
        self.shared.stop();
        self.shared.runtime.try_control(|control, _| control.withdraw());
        self.shared.receive_last_replies(|| self.threads.iter().all(JoinHandle::is_finished));
        self.shared.runtime.tenant_file.flush(FLUSH_TIMEOUT);
        self.shared.runtime.registry_file.flush(FLUSH_TIMEOUT);
        let (ended, stuck): (Vec<_>, Vec<_>) = self.threads.drain(..).partition(JoinHandle::is_finished);
        for thread in ended {
            _ = thread.join();
        }
        if stuck.is_empty() {
            return self.shared.log_statistics();
        }
        let names: Vec<&str> = stuck.iter().filter_map(|thread| thread.thread().name()).collect();
        warn!("Not waiting any longer for these threads: {}", names.join(", "));
    }
}
