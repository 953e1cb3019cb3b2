//! The plan: the state that the fabric should have.
//!
//! Planning is pure. Each planner takes the model, the configuration and its own last result, sends no SMP, and works
//! only on the nodes that have changed since it last ran.

mod alias_guids;
mod fdr10;
#[cfg(test)]
pub(super) mod fixture;
mod isl_vls;
mod lids;
mod link_rates;
mod master_sm_sl;
mod multicast;
mod pkeys;
mod port_info;
mod port_tables;
mod routes;
#[cfg(test)]
mod tests;
mod vl_tables;

use alias_guids::AliasPlan;
pub(crate) use fdr10::{may_use_fdr10, wanted_fdr10};
use isl_vls::IslVls;
pub(crate) use isl_vls::expected_isl_vls;
use lids::LidPlan;
pub(crate) use multicast::{MftUrgency, TreeLinks, TreePlan};
use pkeys::PKeyPlan;
pub(crate) use pkeys::{PKeyFindings, needs_enforcement, ports_of_members, revocations};
use port_info::PortInfoPlan;
pub(crate) use port_info::{WantedPortInfo, address};
pub(crate) use port_tables::PortTables;
use routes::RoutePlan;
pub(crate) use routes::{
    Decision, InForce, JobTerms, Proposal, Purpose, RoutableLinks, RoutingJob, can_write_steps, entries_in_force,
};
use vl_tables::VlPlan;

use crate::Risk;
use crate::lids::{LidCache, Precedence};

/// The most blocks in a batch of work that can wait. More urgent work waits for one batch at most.
pub(crate) const BATCH: usize = 512;

/// The master's decisions. They last for one term.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub lids: LidPlan,
    pub pkeys: PKeyPlan,
    pub port_info: PortInfoPlan,
    pub isl_vls: IslVls,
    pub routes: RoutePlan,
    pub vls: VlPlan,
    pub trees: TreePlan,
    pub aliases: AliasPlan,
}

impl Plan {
    pub(crate) fn new(stored: LidCache, precedence: Precedence) -> Self {
        let mut routes = RoutePlan::default();
        // The routes on the fabric are of no use to a master that reassigns all LIDs.
        if precedence == Precedence::Neither {
            routes.request_reroute(Risk::PacketLoss);
        }
        Self {
            lids: LidPlan::new(stored, precedence),
            pkeys: PKeyPlan::default(),
            port_info: PortInfoPlan::default(),
            isl_vls: IslVls::default(),
            routes,
            vls: VlPlan::default(),
            trees: TreePlan::default(),
            aliases: AliasPlan::default(),
        }
    }
}
