//! The state that the master's and the standby's loops share, and how both wait for their next trigger.

use std::time::Duration;

use tracing::debug;
use weft_mad::Moment;

use super::policy::PolicyTracker;
use super::replica::{StateFileMirror, Surveyed};
use super::smp_client::{Job, SmpClient};
use crate::Runtime;
use crate::control::{Phase, PortFault, SweepDepth};
use crate::sweep_triggers::SweepTriggers;

const MIN_RESTART_INTERVAL: Duration = Duration::from_secs(5);

/// How long [`manage`](crate::manage) runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunMode {
    Forever,
    /// `-o`: until the subnet is up, or is found to have another master.
    Once,
}

pub(crate) struct Sweep<'h, H> {
    pub client: SmpClient<'h, H>,
    pub policy_tracker: PolicyTracker,
    pub run_mode: RunMode,
    /// What is wrong with the SM's own port. Only a change is logged.
    pub port_fault: Option<PortFault>,
    /// `-r` applies only to a first term that follows no other master. Later it would break running connections.
    pub reassigns_lids: bool,
    /// Only the first survey waits for the master's multicast groups.
    pub has_asked_for_groups: bool,
    pub(super) state_files: StateFileMirror,
    /// What the replica had at the last survey.
    pub(super) surveyed: Option<Surveyed>,
}

impl<H: Runtime> Sweep<'_, H> {
    pub(crate) fn begin_pass(&self, depth: SweepDepth, cause: &'static str) {
        debug!("INITIATING {}: {cause}", depth.landmark());
        self.client.runtime().control(|control, now| control.begin_pass(depth, cause, now));
    }

    /// Waits for something to happen, or for `until`.
    pub(crate) async fn next_triggers(&mut self, until: Option<Moment>) -> SweepTriggers {
        self.next_triggers_or::<()>(until, None, Phase::Waiting).await
    }

    /// Like [`Self::next_triggers`], but also returns when the job ends. A reloaded configuration is loaded at once.
    pub(crate) async fn next_triggers_or<T>(
        &mut self,
        until: Option<Moment>,
        job: Option<&mut Job<T>>,
        phase: Phase,
    ) -> SweepTriggers {
        self.client.save_keys();
        self.client.begin_phase(phase);
        let triggers = self.client.wait_for_triggers(until, job).await;
        if let Some(configuration) = &triggers.reloaded {
            self.policy_tracker.load_files(&mut self.client, configuration.clone(), triggers.is_reload_on_master);
            self.client.load_keys().await;
        }
        triggers
    }

    /// Spaces out restarts. Two masters that do not yield would otherwise rewrite the fabric in turn, without a pause.
    pub(crate) async fn delay_restart(&mut self, last_restart: &mut Option<Moment>) {
        let now = self.client.now();
        let until = last_restart.map_or(now, |last| now.max(last + MIN_RESTART_INTERVAL));
        *last_restart = Some(until);
        while self.client.now() < until {
            self.next_triggers(Some(until)).await;
        }
    }

    /// Only a change of the SM's own port ends the pause early. Traps can be ignored, because every caller reads the
    /// whole fabric before it next writes.
    pub(crate) async fn pause(&mut self, duration: Duration) {
        let until = self.client.now() + duration;
        loop {
            let triggers = self.next_triggers(Some(until)).await;
            if triggers.local_port_changed || self.client.now() >= until {
                return;
            }
        }
    }
}
