//! The sweep: discovers the fabric, works out the state that it should have, and writes the difference.
//!
//! ```text
//! triggers -> discover -> model -> plan -> program -> snapshot
//! ```
//!
//! A cold start, a pulled cable and a reload all run the same code. They differ only in how much of the model is stale
//! at the start. The sweep decides nothing about mastership: it tells the election what it sees, and does the work of the
//! role that the election gives it.
//!
//! Start reading at `master.rs`, and then `program/stages.rs`.

mod backoff;
mod change_tracking;
mod context;
mod discover;
mod light_sweep;
mod master;
mod model;
mod operator_queries;
mod plan;
mod policy;
mod program;
mod remote_sms;
mod replica;
mod smp_client;
mod standby;
mod state;
mod subnet_up;
mod survey;
mod tenant_changes;
mod triggers;

use std::ops::ControlFlow;
use std::sync::Arc;

pub use context::RunMode;
use context::Sweep;
use master::MasterExit;
use policy::PolicyTracker;
use smp_client::{SmpClient, until_term_ends};
use weft_election::Event;
use weft_subnet::SaLink;

use crate::{Configuration, Runtime};

/// Manages the subnet behind the runtime's port.
pub async fn manage(runtime: &impl Runtime, configuration: Arc<Configuration>, run_mode: RunMode) {
    let reassigns_lids = configuration.settings.reassign_lids;
    let policy_tracker = PolicyTracker::start(runtime, configuration.clone()).await;
    let client = SmpClient::new(runtime, configuration, policy_tracker.policy.former_m_keys()).await;
    let mut sweep = Sweep {
        client,
        policy_tracker,
        run_mode,
        port_fault: None,
        reassigns_lids,
        has_asked_for_groups: false,
        state_files: Default::default(),
        surveyed: None,
    };
    // Until our port is read, SMInfo is guarded by the configured M_Key, and answered as if the port had a master.
    sweep.read_own_port().await;
    let mut last_restart = None;
    while let ControlFlow::Continue((epoch, state)) = sweep.run_standby().await {
        sweep.client.epoch = Some(epoch);
        let exit = until_term_ends(runtime, epoch, sweep.run_master(state)).await;
        sweep.client.epoch = None;
        match exit {
            Some(MasterExit::Done) => return,
            Some(MasterExit::OwnLinkLost) => sweep.client.report(Event::LinkLost),
            Some(MasterExit::OtherMasterSeen) => {
                until_term_ends(runtime, epoch, sweep.delay_restart(&mut last_restart)).await;
            }
            None => {}
        }
        sweep.policy_tracker.end_term(&mut sweep.client);
        runtime.published().set(None);
        runtime.sa_link().resign();
    }
}
