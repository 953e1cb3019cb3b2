//! Reads the files for a reload on a thread of its own, since they may be huge or their server may hang.
//!
//! Only the newest request's result is used, since an earlier reader may have seen older files, or may never finish.

use std::collections::VecDeque;
use std::sync::Arc;

use crossbeam::channel::{self, Receiver, Sender};
use weft_api::commands::reload::Reloaded;
use weft_config::Invocation;
use weft_reports::status::ReloadHistory;
use weft_sm::Configuration;
use weft_state::configuration::LoadedConfiguration;
use weft_state::error::StateError;
use weft_state::thread::spawn;

use crate::session::observer::Observer;

/// While this many readers are still running, a new reload waits for one of them to end.
const MAX_READERS: usize = 4;
/// Twice the number of clients that can wait at once. Beyond this, the oldest waiter has given up, and is dropped.
const MAX_WAITERS: usize = 16;

pub(crate) type ReloadedFiles = Result<(LoadedConfiguration, Vec<String>), StateError>;
pub(crate) type ReloadOutcome = Result<Reloaded, String>;

/// Refuses files that would take the P_Key or the name of a partition that a command has created.
pub(crate) fn refuse_clash(
    reading: (LoadedConfiguration, Vec<String>),
    in_force: &Configuration,
    observer: &Observer,
) -> ReloadedFiles {
    let tenants = observer.tenant_file().map(|file| file.tenants()).unwrap_or_default();
    let clash = in_force.policy.partitions.with(&tenants).new_clash_with(&reading.0.configuration.policy.partitions);
    clash.map_or(Ok(reading), |tenant| Err(StateError::Clash(tenant)))
}

#[derive(Default)]
pub(crate) struct Reloads {
    pub history: ReloadHistory,
    is_due: bool,
    newest: Option<Receiver<ReloadedFiles>>,
    /// Each reader holds a clone, so the reference count gives the number of readers.
    readers: Arc<()>,
    waiters: VecDeque<Sender<ReloadOutcome>>,
}

impl Reloads {
    pub(crate) fn request(&mut self, waiter: Option<Sender<ReloadOutcome>>) {
        self.is_due = true;
        self.newest = None;
        self.waiters.extend(waiter);
        if self.waiters.len() > MAX_WAITERS {
            self.waiters.pop_front();
        }
    }

    pub(crate) fn start_if_due(&mut self, invocation: &Arc<Invocation>, in_force: &Arc<Configuration>) {
        if !self.is_due || Arc::strong_count(&self.readers) > MAX_READERS {
            return;
        }
        let invocation = invocation.clone();
        let in_force = in_force.clone();
        let reader = self.readers.clone();
        let (sender, reading) = channel::bounded(1);
        let on_failure = sender.clone();
        let read = move || {
            _ = sender.send(LoadedConfiguration::reload(&invocation, &in_force));
            drop(reader);
        };
        if let Err(cause) = spawn("reload", read) {
            _ = on_failure.send(Err(cause.into()));
        }
        self.is_due = false;
        self.newest = Some(reading);
    }

    pub(crate) fn readings(&self) -> Receiver<ReloadedFiles> {
        self.newest.clone().unwrap_or_else(channel::never)
    }

    pub(crate) fn finish(&mut self, outcome: &ReloadOutcome) {
        self.newest = None;
        self.history.refusal = outcome.as_ref().err().cloned();
        *(if outcome.is_ok() { &mut self.history.applied } else { &mut self.history.refused }) += 1;
        for waiter in self.waiters.drain(..) {
            _ = waiter.try_send(outcome.clone());
        }
    }
}
