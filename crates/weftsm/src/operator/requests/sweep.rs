//! `sweep`: orders one, and follows it to its end.

use serde::{Deserialize, Serialize};
use weft_mad::SmState;
use weft_sm::Order;

use super::status::SweepEntry;
use super::watching::Watching;
use crate::operator::socket::{Caller, Refusal, RefusalKind, Request};

#[derive(Serialize, Deserialize)]
pub struct Sweep {
    pub kind: SweepKind,
}

#[derive(Clone, Copy, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum SweepKind {
    /// Ask each switch whether a port has changed
    Light,
    /// Read every node, port and cable
    Heavy,
    /// A heavy sweep that routes afresh, without regard to the routes in use
    Reroute,
}

impl Request for Sweep {
    const COMMAND: &'static str = "sweep";
    type Answer = SweepEntry;

    fn changes_anything(&self) -> bool {
        true
    }

    fn answer(self, caller: &Caller<'_>) -> Result<SweepEntry, Refusal> {
        let watching = Watching::master(caller)?;
        let earlier_orders = watching.first.sweeps.orders_given;
        let order = match self.kind {
            SweepKind::Light => Order::LightSweep,
            SweepKind::Heavy => Order::HeavySweep,
            SweepKind::Reroute => Order::Reroute,
        };
        caller.daemon.order(order, caller.asker)?;
        // Calls take effect in order, so the manager has ours by the time that this one returns, unless it is stuck.
        caller.view()?;
        let mut own_number = None;
        watching.until(
            |seen| {
                if seen.state != SmState::Master {
                    let cause = format!("this manager ceased to be master before the sweep ended. {}", seen.reason);
                    return Err(RefusalKind::NotMaster.because(cause));
                }
                let sweeps = &seen.sweeps;
                own_number = own_number.or(Some(sweeps.orders_given).filter(|&given| given > earlier_orders));
                let done =
                    sweeps.last_ordered.as_ref().filter(|sweep| own_number.is_some_and(|own| sweep.orders >= own));
                Ok(done.map(|sweep| SweepEntry::of(sweep, seen.now)))
            },
            |seen| match &seen.sweeps.current {
                Some(sweep) if sweep.passes > 1 => format!("Pass {}: {}", sweep.passes, seen.sweeps.phase.activity()),
                _ => format!("Sweeping: {}", seen.sweeps.phase.activity()),
            },
        )
    }
}
