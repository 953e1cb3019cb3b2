//! Polls a master while it carries out a request, so that the SM needs no list of waiting clients.

use std::time::Duration;

use weft_api::protocol::{Refusal, RefusalKind};
use weft_mad::SmState;
use weft_reports::status::name_of;
use weft_sm::Overview;

use crate::handle::Unanswered;
use crate::servers::socket::caller::Caller;
use crate::session::observer::Observer;

/// The pause between polls doubles from the shortest to the longest.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct MasterPoller<'a> {
    caller: &'a Caller<'a>,
    pub observer: Observer,
    pub first: Overview,
}

impl<'a> MasterPoller<'a> {
    /// Refuses unless this SM is master.
    pub(super) fn master(caller: &'a Caller<'a>) -> Result<Self, Refusal> {
        let observer = caller.view()?.observer;
        let first = look(&observer)?;
        let master = first.others.iter().find(|other| Some(other.port.guid) == first.master);
        let cause = match master.map(|master| name_of(&master.port, None)) {
            _ if first.state == SmState::Master => return Ok(Self { caller, observer, first }),
            Some(master) => format!("only the master can do that, and it is on {master}"),
            None => "only a master can do that, and this SM is not one; `weft status` says why".into(),
        };
        Err(RefusalKind::NotMaster.because(cause))
    }

    /// Polls until there is an outcome or the client hangs up, and sends the client each new activity.
    pub(super) fn until<T>(
        &self,
        mut outcome: impl FnMut(&Overview) -> Result<Option<T>, Refusal>,
        activity: impl Fn(&Overview) -> String,
    ) -> Result<T, Refusal> {
        let mut pause = SHORTEST_PAUSE;
        let mut reported = String::new();
        while !self.caller.has_hung_up() {
            let seen = look(&self.observer)?;
            if let Some(outcome) = outcome(&seen)? {
                return Ok(outcome);
            }
            if std::mem::replace(&mut reported, activity(&seen)) != reported {
                self.caller.progress(&reported);
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        Err(Unanswered.into())
    }
}

pub(super) fn sweep_activity(seen: &Overview) -> String {
    match &seen.sweeps.current {
        Some(sweep) if sweep.passes > 1 => format!("Pass {}: {}", sweep.passes, seen.sweeps.phase.activity()),
        _ => format!("Sweeping: {}", seen.sweeps.phase.activity()),
    }
}

pub(super) fn sm_unreachable() -> Refusal {
    RefusalKind::Unavailable.because("the port is away, or the SM is stuck or stopping; `weft status` says which")
}

fn look(observer: &Observer) -> Result<Overview, Refusal> {
    observer.observe().map(|seen| seen.overview).ok_or_else(sm_unreachable)
}
