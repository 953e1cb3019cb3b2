//! Starts the first routing of a term while the ports are still being written, because that routing takes longest.
//!
//! The job assumes that every port will take its new parameters.

use weft_mad::{Lid, PortNum};

use super::isl_vls::expected_isl_vls;
use super::routing::RoutingJob;
use super::{MasterState, lfts};
use crate::sweep::model::SubnetModel;
use crate::sweep::smp_client::SmpClient;
use crate::{Configuration, Runtime};

/// Reads the LFTs and MFTs that routing starts from, and writes nothing. Returns the job, if it can start now.
pub(crate) async fn prepare_job(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    master: &mut MasterState,
    configuration: &Configuration,
    limit: Lid,
) -> Option<RoutingJob> {
    if !master.router.is_fresh() || needs_writes_first(model, master) {
        return None;
    }
    master.multicast.prepare_for_routing(client, model, &configuration.settings).await;
    let vl_count = expected_isl_vls(model, configuration);
    let inputs = master.router.inputs(model, &master.lids, configuration, limit, vl_count);
    lfts::read_lfts(client, model, &inputs).await;
    // After a failure the inputs are likely to change.
    (!model.failures.any_failed_in_this_pass() || model.failures.are_settled())
        .then(|| master.router.job(&inputs, model))
}

/// Whether a routed switch still needs its LID or our M_Key. Its tables are trusted only if they were read after it
/// got its LID, and its traps cannot be repressed until it has our M_Key.
fn needs_writes_first(model: &SubnetModel, master: &MasterState) -> bool {
    model.topology.switches().filter(|(_, switch)| switch.switch_info.top_in_force().is_some()).any(|(id, _)| {
        let port = model.topology.port(id.port(PortNum::MANAGEMENT));
        master.lids.lids_of(port.guid).map(|lids| lids.base()) != Some(port.info.lid())
            || model.has_foreign_m_key(id.port(PortNum::MANAGEMENT))
    })
}
