//! The main thread: it holds the port through driver reloads, and acts on signals and on the operator's calls.

mod changes;

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, select};
use tracing::dispatcher::with_default;
use tracing::{error, info, warn};
use weft_api::VERSION;
use weft_api::event::{Event, EventKind};
use weft_config::{Invocation, Settings};
use weft_mad::Guid;
use weft_mad::transport::PortError;
use weft_reports::status::DaemonState;
use weft_sm::{Configuration, Origin, RunMode, SweepRequest};
use weft_state::configuration::LoadedConfiguration;
use weft_state::store;
use weft_state::store::Store;
use weft_state::thread::spawn;

use crate::events::EventThreads;
use crate::handle::{Call, Handle};
use crate::log::{Log, LogOptions};
use crate::port_choice::ChosenPort;
use crate::process::Signal;
use crate::reloads::Reloads;
use crate::servers::console::Console;
use crate::servers::metrics::MetricsEndpoint;
use crate::servers::socket::ControlSocket;
use crate::service_faults::ServiceFaults;
use crate::session::counters::CounterReader;
use crate::session::{Session, SessionEnd, loops};
use crate::view::View;
use crate::{Environment, StartError};

/// How often the main thread reads the local port's state, or checks whether a removed device has returned.
const PORT_POLL_INTERVAL: Duration = Duration::from_millis(200);
/// How long an exit waits for the files, and then for the log.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);
const SHORTEST_FLUSH: Duration = Duration::from_millis(100);

/// Why the daemon has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// After [`Signal::Stop`], or when the work of `-o` is done.
    Requested,
    Stalled,
}

pub struct Daemon {
    invocation: Arc<Invocation>,
    configuration: Arc<Configuration>,
    /// The configuration's notices that are already in the log.
    notices: Vec<String>,
    log: Log,
    store: Arc<Store>,
    event_threads: EventThreads,
    counters: Option<Arc<CounterReader>>,
    port_guid: Guid,
    /// The kernel's last name for the port.
    device: String,
    /// No port was named and none has had a link yet, as at boot while the links train.
    is_choice_open: bool,
    /// Whether the SM was NOTACTIVE when it last lost its port. An SMInfo Set may have overridden `sm_inactive`.
    was_inactive: Option<bool>,
    /// `None` while the device is missing.
    session: Option<Session>,
    /// Why the port was last lost.
    loss: Option<String>,
    /// Why the port could not be reopened, as last logged.
    refusal: Option<String>,
    /// False after the console's `sweep off`.
    is_sweeping: bool,
    reloads: Reloads,
    service_faults: ServiceFaults,
    handle: Handle,
    calls: Receiver<Call>,
    socket: Option<ControlSocket>,
    console: Option<Console>,
    metrics: Option<MetricsEndpoint>,
    environment: Environment,
}

impl Daemon {
    /// Takes the port and starts to manage its subnet.
    pub fn start(
        invocation: &Invocation,
        configured: LoadedConfiguration,
        mut environment: Environment,
    ) -> Result<Self, StartError> {
        let LoadedConfiguration { configuration, notices } = configured;
        let configuration = Arc::new(configuration);
        let settings = &configuration.settings;
        let ports = environment.transport.ports().map_err(|cause| StartError::NoHardware(cause.to_string()))?;
        let port = ChosenPort::choose(&ports, settings.guid)?;
        let placements = environment.place_outputs(invocation, settings);
        let log = Log::start(log_options(settings, &environment))?;

        let started = with_default(&log.dispatch(), || {
            info!(target: "system", "{VERSION}");
            for line in &placements {
                info!(target: "system", "{line}");
            }
            for notice in &notices {
                warn!("{notice}");
            }
            info!("Managing the subnet of {}", port.smi);
            for other in port.others(&ports) {
                info!("{other} has a link too. If it is in another subnet, run a second weftsm with -g {}", other.guid);
            }
            let store =
                Store::start(&environment.state_folder, &environment.dump_folder, store::Options::new(settings))
                    .map_err(StartError::from)
                    .inspect_err(log_failed_start)?;
            let (handle, calls) = Handle::new();
            let event_threads =
                EventThreads::start(&store, port.smi.guid).map_err(StartError::from).inspect_err(log_failed_start)?;
            let mut daemon = Self {
                store: Arc::new(store),
                counters: CounterReader::new(settings),
                event_threads,
                invocation: Arc::new(invocation.clone()),
                configuration: configuration.clone(),
                notices,
                log: log.clone(),
                port_guid: port.smi.guid,
                device: String::new(),
                is_choice_open: settings.guid.is_none() && !port.smi.state.is_up(),
                was_inactive: None,
                session: None,
                loss: None,
                refusal: None,
                is_sweeping: true,
                reloads: Reloads::default(),
                service_faults: ServiceFaults::default(),
                handle,
                calls,
                socket: None,
                console: None,
                metrics: None,
                environment,
            };
            daemon.attach(port).inspect_err(log_failed_start)?;
            daemon.open_socket();
            daemon.console = Console::open(settings, daemon.handle.clone(), &daemon.service_faults);
            daemon.metrics = settings
                .metrics_listen
                .and_then(|at| MetricsEndpoint::open(at, daemon.handle.clone(), &daemon.service_faults));
            Ok(daemon)
        });
        started.inspect_err(|_| log.flush(FLUSH_TIMEOUT))
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn run(mut self, signals: &Receiver<Signal>) -> Exit {
        let exit = with_default(&self.log.dispatch(), || {
            self.environment.notifier.ready();
            let exit = self.supervise(signals);
            self.environment.notifier.stopping();
            // Dropping the channels tells waiting callers at once that the daemon is stopping.
            self.calls = channel::never();
            self.reloads = Reloads::default();
            // Close the listeners now, so that the next daemon can open them. Use another thread, since the
            // socket's file server may hang.
            let listeners = (self.socket.take(), self.console.take(), self.metrics.take());
            let closing = spawn("close", || drop(listeners));
            self.session.take().into_iter().for_each(Session::leave);
            loops::wait_for(|| closing.iter().all(JoinHandle::is_finished));
            let flush_began = Instant::now();
            self.store.flush(FLUSH_TIMEOUT);
            self.event_threads.flush(FLUSH_TIMEOUT.saturating_sub(flush_began.elapsed()).max(SHORTEST_FLUSH));
            self.environment.notifier.close();
            info!(target: "system", "Exiting SM");
            exit
        });
        self.log.flush(FLUSH_TIMEOUT);
        exit
    }

    fn supervise(&mut self, signals: &Receiver<Signal>) -> Exit {
        let polls = channel::tick(PORT_POLL_INTERVAL);
        loop {
            let endings = self.session.as_ref().map_or_else(channel::never, Session::endings);
            self.reloads.start_if_due(&self.invocation, &self.configuration);
            let calls = self.calls.clone();
            let readings = self.reloads.readings();
            select! {
                recv(signals) -> signal => match signal {
                    Ok(Signal::Reload) => self.begin_reload(None),
                    Ok(Signal::Sweep) => self.order(SweepRequest::HeavySweep),
                    Ok(Signal::ReopenLog) => self.log.reopen(),
                    Ok(Signal::Stop) | Err(_) => return Exit::Requested,
                },
                recv(endings) -> ending => match ending {
                    Ok(SessionEnd::PortLost(cause)) => self.detach(&cause),
                    Ok(SessionEnd::Stalled) => return Exit::Stalled,
                    Ok(SessionEnd::Done) | Err(_) => return Exit::Requested,
                },
                recv(calls) -> call => self.answer(call.expect("the daemon keeps a handle")),
                recv(readings) -> reading => self.finish_reload(reading.expect("a reader reports, or aborts")),
                recv(polls) -> _ => {
                    self.poll_port();
                    self.session.iter_mut().for_each(Session::deliver);
                    self.report_health();
                }
            }
        }
    }

    fn answer(&mut self, call: Call) {
        match call {
            Call::Reload(waiter) => self.begin_reload(Some(waiter)),
            Call::Adjust(adjustment, requester) => self.adjust(adjustment, requester),
            Call::Order(order, requester) => self.take_order(order, requester),
            Call::View(caller) => {
                let state = DaemonState {
                    configuration: self.configuration.clone(),
                    is_sweeping: self.is_sweeping,
                    port_guid: self.port_guid,
                    device: self.device.clone(),
                    absence: self.refusal.clone().or(self.loss.clone()).filter(|_| self.session.is_none()),
                    reloads: self.reloads.history.clone(),
                    file_faults: self.store.faults(),
                    service_faults: [self.service_faults.list(), self.environment.notifier.faults.list()].concat(),
                };
                _ = caller.try_send(View {
                    state,
                    invocation: self.invocation.clone(),
                    counters: self.counters.clone(),
                    events: self.event_threads.events().clone(),
                    observer: self.session.as_ref().map(Session::observer).unwrap_or_default(),
                });
            }
        }
    }

    /// Pings systemd's watchdog while our own watchdog thread runs. systemd thus detects a hang of either thread, and
    /// our watchdog detects a stuck SM.
    fn report_health(&mut self) {
        let notifier = &mut self.environment.notifier;
        if !notifier.is_enabled() {
            return;
        }
        if self.session.as_mut().is_none_or(Session::is_watched) {
            notifier.ping_watchdog();
        }
        let waiting = || Some(format!("Waiting for the port with GUID {} to return", self.port_guid));
        if let Some(status) = self.session.as_ref().map_or_else(waiting, Session::status) {
            notifier.status(&status);
        }
    }

    fn attach(&mut self, port: ChosenPort) -> Result<(), StartError> {
        let duty = if self.invocation.once { RunMode::Once } else { RunMode::Forever };
        let mut configuration = self.for_session();
        // After a driver reload, new LIDs would cut the connections of all other hosts.
        configuration.settings.reassign_lids &= !self.store.has_had_lids();
        // A driver reload is not a start by the operator, so it must not apply policy files that a takeover skipped.
        configuration.origin = if self.store.has_had_lids() { Origin::Memory } else { Origin::Files };
        configuration.settings.sm_inactive = self.was_inactive.unwrap_or(configuration.settings.sm_inactive);
        let guid = port.smi.guid;
        let device = format!("{} port {}", port.smi.device, port.smi.number);
        let configuration = Arc::new(configuration);
        // Each port has its own events and cabling.
        let new_threads = (guid != self.port_guid).then(|| EventThreads::start(&self.store, guid)).transpose()?;
        let events = new_threads.as_ref().unwrap_or(&self.event_threads).events();
        let transport = &self.environment.transport;
        let counters = self.counters.as_ref();
        self.session = Some(Session::start(transport, port, &configuration, duty, &self.store, events, counters)?);
        self.device = device;
        if let Some(threads) = new_threads {
            self.event_threads = threads;
            self.port_guid = guid;
            self.open_socket();
        }
        Ok(())
    }

    fn open_socket(&mut self) {
        self.socket = ControlSocket::open(
            &self.environment.socket_folder,
            self.port_guid,
            self.handle.clone(),
            &self.service_faults,
        );
    }

    fn detach(&mut self, cause: &PortError) {
        warn!(target: "system", "Lost the port with GUID {}: {cause}. Waiting for it to return", self.port_guid);
        self.loss = Some(cause.to_string());
        self.was_inactive = self.session.take().and_then(|session| session.is_inactive());
        self.event_threads.events().note_new_role();
        let message = format!("The SM has lost its port with GUID {}: {cause}", self.port_guid);
        self.event_threads.events().record(Event::new(EventKind::PortLost, message));
    }

    fn poll_port(&mut self) {
        if self.is_choice_open || self.session.is_none() {
            self.seek_port();
        }
        if let Some(session) = &mut self.session {
            session.poll_port(self.environment.transport.as_ref());
        }
    }

    fn seek_port(&mut self) {
        let ports = self.environment.transport.ports().unwrap_or_default();
        if self.is_choice_open
            && let Some(linked) = ChosenPort::choose(&ports, None).ok().filter(|port| port.smi.state.is_up())
        {
            let guid = linked.smi.guid;
            let name = linked.smi.to_string();
            if guid != self.port_guid && self.attach(linked).is_ok() {
                info!("Managing the subnet of {name}, the first port with a link");
            }
            self.is_choice_open = guid != self.port_guid;
        }
        // A device may return under another name, so only the GUID counts.
        let Some(port) = ChosenPort::find(&ports, self.port_guid).filter(|_| self.session.is_none()) else { return };
        let name = port.smi.to_string();
        match self.attach(port).map_err(|cause| cause.to_string()) {
            Ok(()) => {
                info!(target: "system", "The port is back as {name}");
                self.refusal = None;
            }
            Err(refusal) if self.refusal.as_ref() == Some(&refusal) => {}
            Err(refusal) => {
                error!(code = "8002", "Still waiting: {refusal}");
                self.refusal = Some(refusal);
            }
        }
    }
}

fn log_failed_start(cause: &StartError) {
    error!(code = cause.code().unwrap_or("8001"), "{cause}");
}

fn log_options(settings: &Settings, environment: &Environment) -> LogOptions {
    LogOptions {
        destination: environment.log.clone(),
        mask: settings.log_flags,
        erase: !settings.accum_log_file,
        max_size: settings.log_max_size,
        prefix: settings.log_prefix.clone(),
        echo_system: !settings.daemon,
        syslog: environment.uses_syslog,
    }
}
