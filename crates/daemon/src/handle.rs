//! What other threads can ask of the daemon's main thread.

use std::fmt;
use std::time::Duration;

use crossbeam::channel::{self, Receiver, Sender};
use rustix::net::UCred;
use weft_api::protocol::{Refusal, RefusalKind};
use weft_config::LogMask;
use weft_mad::Priority;
use weft_sm::SweepRequest;

use super::reloads::ReloadOutcome;
use crate::view::View;

/// The main thread is never busy for this long, unless it is stuck.
const TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) enum Call {
    Reload(Sender<ReloadOutcome>),
    Adjust(Adjustment, Requester),
    Order(SweepRequest, Requester),
    View(Sender<View>),
}

/// A change to the configuration that comes from a command, not from a file.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Adjustment {
    /// The priority and the log mask hold until the next reload.
    Priority(Priority),
    LogMask(LogMask),
    /// Whether the timer and traps start sweeps.
    Sweeping(bool),
}

/// Who asked for a change. The log names the requester.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Requester {
    Console,
    /// A client of the control socket.
    Process(Option<UCred>),
}

impl fmt::Display for Requester {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Console => f.write_str("the console"),
            Self::Process(Some(UCred { uid, pid, .. })) => write!(f, "user {} (process {pid})", uid.as_raw()),
            Self::Process(None) => f.write_str("an unknown user"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the daemon is stopping, or does not answer")]
pub struct Unanswered;

#[derive(Clone)]
pub(crate) struct Handle(Sender<Call>);

impl Handle {
    /// The channel has no buffer, so each caller waits for the main thread and its calls take effect in order.
    pub(crate) fn new() -> (Self, Receiver<Call>) {
        let (sender, calls) = channel::bounded(0);
        (Self(sender), calls)
    }

    /// Starts a reload. The outcome arrives on the returned channel once the files have been read.
    pub(crate) fn reload(&self) -> Result<Receiver<ReloadOutcome>, Unanswered> {
        let (sender, outcome) = channel::bounded(1);
        self.call(Call::Reload(sender)).map(|()| outcome)
    }

    pub(crate) fn adjust(&self, adjustment: Adjustment, requester: Requester) -> Result<(), Unanswered> {
        self.call(Call::Adjust(adjustment, requester))
    }

    pub(crate) fn order(&self, order: SweepRequest, requester: Requester) -> Result<(), Unanswered> {
        self.call(Call::Order(order, requester))
    }

    pub(crate) fn view(&self) -> Result<View, Unanswered> {
        let (sender, view) = channel::bounded(1);
        self.call(Call::View(sender))?;
        view.recv_timeout(TIMEOUT).map_err(|_| Unanswered)
    }

    fn call(&self, call: Call) -> Result<(), Unanswered> {
        self.0.send_timeout(call, TIMEOUT).map_err(|_| Unanswered)
    }
}

impl From<Unanswered> for Refusal {
    fn from(cause: Unanswered) -> Self {
        RefusalKind::Unavailable.because(cause)
    }
}
