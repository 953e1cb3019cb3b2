//! Moves routes off ISLs that still work, or back onto them, in steps that form no credit loop.

use std::ops::ControlFlow;
use std::sync::Arc;

use weft_routing::{Migration, MigrationStep};

use super::MasterState;
use super::lfts::LftWriter;
use super::routing::RoutingInputs;
use crate::Runtime;
use crate::drains::DrainStage;
use crate::sweep::model::SubnetModel;
use crate::sweep::smp_client::SmpClient;

/// Returns `Break` if nothing else may be written in this pass. The next pass resumes from what the switches hold.
///
/// Does nothing while a switch or ISL is coming up, because those need their routes more urgently.
pub(crate) async fn migrate_routes(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    master: &mut MasterState,
    writer: &LftWriter<'_>,
    inputs: &Arc<RoutingInputs>,
) -> ControlFlow<()> {
    if !writer.are_all_lfts_known(model) || !master.multicast.are_trees_written(model) {
        return if model.failures.are_settled() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    }
    if model.has_new_isl() {
        return ControlFlow::Continue(());
    }
    let graph = model.switch_graph();
    let inputs = inputs.clone();
    let planned = master.router.routes();
    let held = model.tables.lfts.clone();
    let tree = model.tables.mfts.spanning_tree.clone();
    let steps = client.compute(move |progress| {
        let destinations = &inputs.destinations;
        let held_tree = &tree.unwrap_or_default();
        Migration { graph: &graph, destinations, held: &held, held_tree, planned: &planned, progress }.steps()
    });
    let steps = steps.await.unwrap_or_default();
    let count = steps.len();
    for (step, number) in steps.into_iter().zip(1..) {
        model.drain_orders.tell(&DrainStage::Writing { step: number, steps: count });
        let is_written = match step {
            MigrationStep::Tables(tables) => {
                writer.write_round(client, model, &tables, &Vec::from_iter(writer.all())).await
            }
            MigrationStep::Tree(tree) => {
                master.multicast.follow_routes(tree);
                master.multicast.mark_trees_stale();
                master.apply_sa_changes(client, model).await;
                master.multicast.are_trees_written(model)
            }
        };
        if !is_written {
            return ControlFlow::Break(());
        }
    }
    ControlFlow::Continue(())
}
