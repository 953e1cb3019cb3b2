//! `reload`.

use serde::{Deserialize, Serialize};

use crate::operator::socket::{Caller, Refusal, RefusalKind, Request};

#[derive(Serialize, Deserialize)]
pub struct Reload {}

/// The lines that the reload has put in the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reloaded {
    pub changes: Vec<String>,
    pub notices: Vec<String>,
}

impl Request for Reload {
    const COMMAND: &'static str = "reload";
    type Answer = Reloaded;

    fn changes_anything(&self) -> bool {
        true
    }

    fn answer(self, caller: &Caller<'_>) -> Result<Reloaded, Refusal> {
        caller.wait(&caller.daemon.reload()?)?.map_err(|cause| RefusalKind::Refused.because(cause))
    }
}
