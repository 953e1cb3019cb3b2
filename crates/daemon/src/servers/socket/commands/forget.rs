//! `forget`: the operator accepts that something has gone for good.

use std::time::{Duration, Instant};

use weft_api::commands::forget::{ForgetRequest, Forgettable, Forgotten};
use weft_api::protocol::Refusal;
use weft_sm::Overview;

use super::Command;
use super::poller::{MasterPoller, sweep_activity};
use super::standbys::AwaitedStandbys;
use crate::servers::socket::caller::Caller;

/// What `check` shows as missing during a sweep is recorded only when that sweep ends.
const SWEEP_WAIT: Duration = Duration::from_secs(5);

impl Command for ForgetRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let view = caller.view()?;
        let poller = MasterPoller::master(caller)?;
        let began = Instant::now();
        let has_waited = |seen: &Overview| seen.sweeps.current.is_none() || began.elapsed() >= SWEEP_WAIT;
        poller.until(|seen| Ok(has_waited(seen).then_some(())), sweep_activity)?;

        let (name, what) = match &self.what {
            Forgettable::Named(name) => (Some(name.as_str()), format!("{name:?}")),
            Forgettable::Standby => (None, "the standby".into()),
            Forgettable::All => (None, "all that is missing".into()),
        };
        caller.log_order(format_args!("forget {what}"));
        let standbys = AwaitedStandbys::new(&view.observer);
        let mut forgotten =
            Forgotten { cables: Vec::new(), ports_with_errors: 0, standby: false, standbys: Vec::new() };
        if name.is_none() {
            forgotten.standby = view.observer.forget_standby();
        }
        if !matches!(self.what, Forgettable::Standby) {
            forgotten.cables = view.events.forget(name)?;
            let ports = name.map(|name| view.events.cabling().ports_called(name));
            let is_named = |port| ports.as_ref().is_none_or(|ports| ports.contains(&port));
            forgotten.ports_with_errors = view.counters.as_ref().map_or(0, |counters| counters.forget_errors(is_named));
            forgotten.standbys = standbys.wait(caller);
        }
        Ok(forgotten)
    }
}
