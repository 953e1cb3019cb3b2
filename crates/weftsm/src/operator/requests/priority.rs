//! `priority`.

use serde::{Deserialize, Serialize};

use crate::daemon::Adjustment;
use crate::operator::socket::{Caller, Refusal, RefusalKind, Request};

pub const HIGHEST_PRIORITY: u8 = 15;

#[derive(Serialize, Deserialize)]
pub struct Priority {
    pub priority: Option<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct PriorityInForce {
    pub priority: u8,
    /// Only if it was set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_priority: Option<u8>,
}

impl Request for Priority {
    const COMMAND: &'static str = "priority";
    type Answer = PriorityInForce;

    fn changes_anything(&self) -> bool {
        self.priority.is_some()
    }

    fn answer(self, caller: &Caller<'_>) -> Result<PriorityInForce, Refusal> {
        let in_force = || caller.view().map(|view| view.configuration.settings.sm_priority.0);
        let before = in_force()?;
        match self.priority {
            None => Ok(PriorityInForce { priority: before, previous_priority: None }),
            Some(wanted @ ..=HIGHEST_PRIORITY) => {
                caller.daemon.adjust(Adjustment::Priority(weft_mad::Priority(wanted)), caller.asker)?;
                Ok(PriorityInForce { priority: in_force()?, previous_priority: Some(before) })
            }
            Some(_) => Err(RefusalKind::BadRequest.because(format_args!("a priority is {HIGHEST_PRIORITY} at most"))),
        }
    }
}
