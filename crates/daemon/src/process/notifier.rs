//! Sends the daemon's state to systemd. A separate thread does the sending, so a busy systemd blocks nothing.

use std::io;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, Sender};
use sd_notify::NotifyState;

use crate::service_faults::{Service, ServiceFaults};
use weft_text::escape;

/// The most messages that wait to be sent. Further ones are dropped.
const QUEUE: usize = 64;
/// Several pings fit in one watchdog timeout, so that a late ping is harmless.
const PINGS_PER_TIMEOUT: u32 = 4;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// The default value sends nothing.
#[derive(Default)]
pub struct Notifier {
    pub(crate) faults: ServiceFaults,
    /// The queue of messages, and a channel that closes when the sending thread has ended.
    thread: Option<(Sender<String>, Receiver<()>)>,
    watchdog_timeout: Option<Duration>,
    last_ping: Option<Instant>,
    status: String,
}

impl Notifier {
    pub fn from_environment() -> io::Result<Self> {
        if !has_socket() {
            return Ok(Self::default());
        }
        Self::start(sd_notify::watchdog_enabled(), |message| sd_notify::notify(&[NotifyState::Custom(message)]))
    }

    pub fn start(
        watchdog_timeout: Option<Duration>,
        deliver: impl Fn(&str) -> io::Result<()> + Send + 'static,
    ) -> io::Result<Self> {
        let (sender, messages) = channel::bounded::<String>(QUEUE);
        let (running, ended) = channel::bounded(0);
        let faults = ServiceFaults::default();
        let own_faults = faults.clone();
        std::thread::Builder::new().name("notify".into()).spawn(move || {
            let _running = running;
            for message in messages {
                own_faults.note(Service::Notifications, "Cannot notify the service manager", deliver(&message));
            }
        })?;
        Ok(Self { thread: Some((sender, ended)), watchdog_timeout, faults, ..Self::default() })
    }

    /// Whether systemd started this process and waits for its notification. systemd would ignore a forked child's.
    pub fn is_awaited() -> bool {
        let names_us = |variable| std::env::var(variable).is_ok_and(|pid| pid == std::process::id().to_string());
        has_socket() && ["SYSTEMD_EXEC_PID", "WATCHDOG_PID"].into_iter().any(names_us)
    }

    pub fn is_enabled(&self) -> bool {
        self.thread.is_some()
    }

    pub fn ready(&self) {
        self.send([NotifyState::Ready]);
    }

    pub fn reloading(&self) {
        self.send([NotifyState::Reloading].into_iter().chain(NotifyState::monotonic_usec_now()));
    }

    pub fn stopping(&self) {
        self.send([NotifyState::Stopping]);
    }

    /// Sends the status if it has changed.
    pub fn status(&mut self, status: &str) {
        if self.status != status {
            self.status = status.into();
            self.send([NotifyState::Status(&escape(status))]);
        }
    }

    /// Pings the watchdog, if that is due.
    pub fn ping_watchdog(&mut self) {
        let Some(timeout) = self.watchdog_timeout else { return };
        if self.last_ping.is_none_or(|last| last.elapsed() >= timeout / PINGS_PER_TIMEOUT) {
            self.last_ping = Some(Instant::now());
            self.send([NotifyState::Watchdog]);
        }
    }

    /// Waits briefly for unsent messages.
    pub fn close(&mut self) {
        if let Some((sender, ended)) = self.thread.take() {
            drop(sender);
            _ = ended.recv_timeout(FLUSH_TIMEOUT);
        }
    }

    fn send<'a>(&self, states: impl IntoIterator<Item = NotifyState<'a>>) {
        if let Some((sender, _)) = &self.thread {
            _ = sender.try_send(states.into_iter().map(|state| state.to_string()).collect::<Vec<_>>().join("\n"));
        }
    }
}

fn has_socket() -> bool {
    std::env::var_os("NOTIFY_SOCKET").is_some_and(|path| !path.is_empty())
}
