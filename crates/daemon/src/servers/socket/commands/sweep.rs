//! `sweep`: requests a sweep, and waits for it to end.

use weft_api::commands::sweep::{SweepKind, SweepRequest};
use weft_api::protocol::{Refusal, RefusalKind};
use weft_mad::SmState;
use weft_reports::status::report::sweep_entry;

use super::Command;
use super::poller::{MasterPoller, sweep_activity};
use crate::servers::socket::caller::Caller;

impl Command for SweepRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let poller = MasterPoller::master(caller)?;
        let earlier_orders = poller.first.sweeps.requests_made;
        let order = match self.kind {
            SweepKind::Light => weft_sm::SweepRequest::LightSweep,
            SweepKind::Heavy => weft_sm::SweepRequest::HeavySweep,
            SweepKind::Reroute if self.force => weft_sm::SweepRequest::ForcedReroute,
            SweepKind::Reroute => weft_sm::SweepRequest::Reroute,
        };
        caller.daemon.order(order, caller.requester)?;
        // Calls take effect in order, so the SM has the request once this second call returns, unless the SM is stuck.
        caller.view()?;
        let mut own_number = None;
        poller.until(
            |seen| {
                if seen.state != SmState::Master {
                    let cause = format!("this SM ceased to be master before the sweep ended. {}", seen.reason);
                    return Err(RefusalKind::NotMaster.because(cause));
                }
                let sweeps = &seen.sweeps;
                own_number = own_number.or(Some(sweeps.requests_made).filter(|&given| given > earlier_orders));
                let done =
                    sweeps.last_requested.as_ref().filter(|sweep| own_number.is_some_and(|own| sweep.requests >= own));
                let refusal = done.and_then(|sweep| sweep.reroute_refusal);
                if let Some(refusal) = refusal.filter(|_| matches!(self.kind, SweepKind::Reroute)) {
                    return Err(RefusalKind::Refused.because(refusal));
                }
                Ok(done.map(|sweep| sweep_entry(sweep, seen.now)))
            },
            sweep_activity,
        )
    }
}
