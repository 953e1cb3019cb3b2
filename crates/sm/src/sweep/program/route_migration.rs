//! Moves routes off trunks that still work, or back onto them, in steps that form no credit loop.

use std::ops::ControlFlow;
use std::sync::Arc;

use weft_routing::{Migration, Step};

use super::Plan;
use super::lfts::Switches;
use super::routing::Inputs;
use crate::Host;
use crate::kept_out::Stage;
use crate::sweep::model::Known;
use crate::sweep::smp_client::Wire;

/// It breaks if nothing else may be written before the next pass, which goes on from what the switches then hold.
///
/// It does nothing while a switch or trunk is coming up. Those need their routes more urgently.
pub async fn migrate(
    wire: &Wire<'_, impl Host>,
    known: &mut Known,
    plan: &mut Plan,
    (switches, inputs): (&Switches<'_>, &Arc<Inputs>),
) -> ControlFlow<()> {
    if !switches.are_all_known(known) || !plan.errands.are_trees_written(known) {
        return if known.troubles.are_settled() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    }
    if known.has_new_trunk() {
        return ControlFlow::Continue(());
    }
    let (graph, inputs, planned) = (known.switch_graph(), inputs.clone(), plan.router.routes());
    let (held, tree) = (known.tables.contents.clone(), known.tables.multicast.spanning_tree.clone());
    let steps = wire.compute(move |progress| {
        let (destinations, held_tree) = (&inputs.destinations, &tree.unwrap_or_default());
        Migration { graph: &graph, destinations, held: &held, held_tree, planned: &planned, progress }.steps()
    });
    let steps = steps.await.unwrap_or_default();
    let count = steps.len();
    for (step, number) in steps.into_iter().zip(1..) {
        known.drain_orders.tell(&Stage::Writing { step: number, steps: count });
        let has_landed = match step {
            Step::Tables(tables) => switches.write_round(wire, known, &tables, &Vec::from_iter(switches.all())).await,
            Step::Tree(tree) => {
                plan.errands.follow_routes(tree);
                plan.errands.doubt_trees();
                plan.errands.meet_demands(wire, known, &wire.configuration.settings).await;
                plan.errands.are_trees_written(known)
            }
        };
        if !has_landed {
            return ControlFlow::Break(());
        }
    }
    ControlFlow::Continue(())
}
