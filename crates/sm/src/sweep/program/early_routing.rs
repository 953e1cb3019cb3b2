//! The first routing of a term takes longest, so it starts before the ports are written, on what they should become.

use weft_mad::{Lid, PortNum};

use super::routing::Job;
use super::isl_vls::expected_trunk_lanes;
use super::{Plan, lfts};
use crate::sweep::model::Known;
use crate::sweep::smp_client::Wire;
use crate::{Configuration, Host};

/// Reads the tables that routing starts from, and writes nothing.
pub async fn prepare(
    wire: &Wire<'_, impl Host>,
    known: &mut Known,
    plan: &mut Plan,
    configuration: &Configuration,
    limit: Lid,
) -> Option<Job> {
    if !plan.router.is_fresh() || needs_writes_first(known, plan) {
        return None;
    }
    plan.errands.prepare(wire, known, &configuration.settings).await;
    let lanes = expected_trunk_lanes(known, configuration);
    let inputs = plan.router.inputs(known, &plan.lids, configuration, limit, lanes);
    lfts::read_tables(wire, known, &inputs).await;
    // After a failure the inputs are likely to change.
    (!known.troubles.any_failed_in_this_pass() || known.troubles.are_settled()).then(|| plan.router.job(&inputs, known))
}

/// The tables of a switch are believed only if they were read after it got its LID. And until it has our M_Key, its
/// traps cannot be repressed.
fn needs_writes_first(known: &Known, plan: &Plan) -> bool {
    known.topology.switches().filter(|(_, switch)| switch.switch_info.top_in_force().is_some()).any(|(id, _)| {
        let port = known.topology.port(id.port(PortNum::MANAGEMENT));
        plan.lids.lids_of(port.guid).map(|lids| lids.base()) != Some(port.info.lid())
            || known.has_foreign_m_key(id.port(PortNum::MANAGEMENT))
    })
}
