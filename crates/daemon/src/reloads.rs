//! Reads the files for a reload on a thread of its own, since they may be huge or their server may hang.
//!
//! Only the newest request's reading counts. An earlier one may have seen older files, or may never end.

use std::collections::VecDeque;
use std::sync::Arc;

use crossbeam::channel::{self, Receiver, Sender};
use weft_api::commands::reload::Reloaded;
use weft_config::Invocation;
use weft_reports::status::ReloadHistory;
use weft_sm::Configuration;
use weft_state::configuration::Configured;
use weft_state::error::StateError;
use weft_state::thread::spawn;

/// With this many still reading, a reload waits for one of them to end.
const MAX_READERS: usize = 4;
/// Twice the clients that can wait at once. Those that have given up are forgotten, the oldest first.
const MAX_WAITERS: usize = 16;

pub type Reading = Result<(Configured, Vec<String>), StateError>;
pub type Outcome = Result<Reloaded, String>;

#[derive(Default)]
pub struct Reloads {
    pub history: ReloadHistory,
    is_due: bool,
    newest: Option<Receiver<Reading>>,
    /// Cloned by each reader.
    readers: Arc<()>,
    waiters: VecDeque<Sender<Outcome>>,
}

impl Reloads {
    pub fn request(&mut self, waiter: Option<Sender<Outcome>>) {
        (self.is_due, self.newest) = (true, None);
        self.waiters.extend(waiter);
        if self.waiters.len() > MAX_WAITERS {
            self.waiters.pop_front();
        }
    }

    pub fn start_if_due(&mut self, invocation: &Arc<Invocation>, in_force: &Arc<Configuration>) {
        if !self.is_due || Arc::strong_count(&self.readers) > MAX_READERS {
            return;
        }
        let (invocation, in_force, reader) = (invocation.clone(), in_force.clone(), self.readers.clone());
        let (sender, reading) = channel::bounded(1);
        let on_failure = sender.clone();
        let read = move || {
            _ = sender.send(Configured::reload(&invocation, &in_force));
            drop(reader);
        };
        if let Err(cause) = spawn("reload", read) {
            _ = on_failure.send(Err(cause.into()));
        }
        (self.is_due, self.newest) = (false, Some(reading));
    }

    pub fn readings(&self) -> Receiver<Reading> {
        self.newest.clone().unwrap_or_else(channel::never)
    }

    pub fn finish(&mut self, outcome: &Outcome) {
        self.newest = None;
        self.history.refusal = outcome.as_ref().err().cloned();
        *(if outcome.is_ok() { &mut self.history.applied } else { &mut self.history.refused }) += 1;
        self.waiters.drain(..).for_each(|waiter| _ = waiter.try_send(outcome.clone()));
    }
}
