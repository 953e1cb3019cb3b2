//! The parts of the daemon that are wanted and do not run, for the log and for `weft status`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use parking_lot::Mutex;
use tracing::error;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Service {
    IsSm,
    Counters,
    ControlSocket,
    Console,
    Metrics,
    Notifications,
}

/// Clones share their state.
#[derive(Clone, Default)]
pub(crate) struct ServiceFaults(Arc<Mutex<BTreeMap<Service, String>>>);

impl ServiceFaults {
    /// Notes whether the service runs, and logs a failure that is new. `what` begins the sentence about it.
    pub(crate) fn note<T>(&self, service: Service, what: impl Display, outcome: Result<T, impl Display>) -> Option<T> {
        let mut faults = self.0.lock();
        let former = faults.remove(&service);
        if let Err(cause) = &outcome {
            let sentence = format!("{what}: {cause}");
            if former.is_none() {
                error!(code = service.code(), "{sentence}");
            }
            faults.insert(service, sentence);
        }
        outcome.ok()
    }

    pub(crate) fn list(&self) -> Vec<String> {
        self.0.lock().values().cloned().collect()
    }
}

impl Service {
    fn code(self) -> &'static str {
        match self {
            Self::IsSm => "8004",
            Self::Counters => "8502",
            Self::ControlSocket => "8461",
            Self::Console => "4B02",
            Self::Metrics => "8463",
            Self::Notifications => "8462",
        }
    }
}
