//! The sweep: observe the fabric, work out the state that it should have, and write the difference.
//!
//! A cold start, a pulled cable and a reload all take this one path. They differ only in how much of [`Known`] is in
//! doubt when it starts. The sweep decides nothing about mastership: it tells the election what it sees, and does the
//! work of whichever role that gives it.

mod program;
mod backoff;
mod survey;
mod multicast;
mod operator_queries;
mod model;
mod light_sweep;
mod master;
mod discover;
mod remote_sms;
mod policy;
mod standby;
mod change_tracking;
mod smp_client;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use program::{Job, verdict_of};
use master::Interruption;
use policy::PolicyTracker;
use tracing::debug;
use weft_election::Event;
use weft_mad::Moment;
use weft_subnet::Administration;
use smp_client::{Wire, until_deposed};

use crate::agenda::Agenda;
use crate::control::{Depth, PortFault};
use crate::{Configuration, Host};

const BETWEEN_FRESH_STARTS: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    Forever,
    /// `-o`: until the subnet is up, or is found to have another master.
    Once,
}

/// Manages the subnet behind the host's port.
pub async fn manage(host: &impl Host, configuration: Arc<Configuration>, duty: Duty) {
    let reassigns_lids = configuration.settings.reassign_lids;
    let tracker = PolicyTracker::start(host, configuration.clone()).await;
    let wire = Wire::new(host, configuration, tracker.policy.former_m_keys()).await;
    let mut sweep = Sweep { wire, tracker, duty, port_fault: None, reassigns_lids };
    // Until then, SMInfo is guarded by the configured key, and answered as if the port had a master.
    sweep.read_own_port().await;
    let mut last_usurped = None;
    while let ControlFlow::Continue((epoch, known)) = sweep.await_office().await {
        sweep.wire.epoch = Some(epoch);
        let interruption = until_deposed(host, epoch, sweep.rule(known)).await;
        sweep.wire.epoch = None;
        match interruption {
            Some(Interruption::Done) => return,
            Some(Interruption::OwnLinkLost) => sweep.wire.report(Event::LinkLost),
            Some(Interruption::Usurped) => {
                until_deposed(host, epoch, sweep.hold_back(&mut last_usurped)).await.unwrap_or(())
            }
            None => {}
        }
        sweep.end_term_of_policy();
        host.administration().resign();
    }
}

struct Sweep<'h, H> {
    wire: Wire<'h, H>,
    tracker: PolicyTracker,
    duty: Duty,
    /// It is logged when it changes.
    port_fault: Option<PortFault>,
    /// `-r` holds only for a first term that follows no other master: later it would cut running connections.
    reassigns_lids: bool,
}

impl<H: Host> Sweep<'_, H> {
    fn begin_pass(&self, depth: Depth, cause: &'static str) {
        debug!("INITIATING {}: {cause}", depth.landmark());
        self.wire.host().control(|control, now| control.begin_pass(depth, cause, now));
    }

    /// Waits for something to happen, or for `until`.
    async fn next_agenda(&mut self, until: Option<Moment>) -> Agenda {
        self.wire.save_keys();
        let agenda = self.wire.agenda(until).await;
        if let Some(configuration) = &agenda.reloaded {
            self.load_files(configuration.clone(), agenda.is_reload_on_master);
            self.wire.load_keys().await;
        }
        agenda
    }

    /// Two masters that will not yield to each other would otherwise rewrite the fabric in turn, as fast as they can.
    async fn hold_back(&mut self, last_usurped: &mut Option<Moment>) {
        let now = self.wire.now();
        let until = last_usurped.map_or(now, |last| now.max(last + BETWEEN_FRESH_STARTS));
        *last_usurped = Some(until);
        while self.wire.now() < until {
            self.next_agenda(Some(until)).await;
        }
    }

    /// Traps do not cut the pause short. Whoever pauses looks at the whole fabric before it next writes.
    async fn pause(&mut self, duration: Duration) {
        let until = self.wire.now() + duration;
        while !self.next_agenda(Some(until)).await.local_port_changed && self.wire.now() < until {}
    }
}
