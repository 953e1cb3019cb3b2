//! Routes all LIDs of a switch alike, by routing one representative LID and copying its entries.

use weft_fabric::Lfts;
use weft_mad::{LftBlock, LidRange, Lmc};

use crate::{Destination, DestinationKind, Problem};

/// One representative for each switch that has any LID, in the order of the switches.
///
/// The switch's own LID is preferred, since it stays when hosts leave.
/// It counts as one host port if the switch has any.
pub(super) fn choose(problem: &Problem) -> Vec<Destination> {
    let mut destinations = problem.destinations.to_vec();
    destinations.sort_unstable_by_key(|it| (it.switch, it.kind != DestinationKind::Switch, it.lids));
    destinations.dedup_by_key(|destination| destination.switch);
    let host_port_counts = problem.host_port_counts();
    for representative in &mut destinations {
        representative.lids =
            LidRange::new(representative.lids.base(), Lmc(0)).expect("the first LID of a range is valid alone");
        if host_port_counts[representative.switch.index()] > 0 {
            representative.kind = DestinationKind::Host;
        }
    }
    destinations
}

/// Gives every destination the routes of its representative in `routed`. Unused LIDs keep their entries from `routed`.
pub(super) fn copy_routes(problem: &Problem, representatives: &[Destination], routed: &Lfts) -> Lfts {
    let mut owners = vec![None; problem.top.index() + 1];
    for destination in problem.destinations {
        let at = representatives.partition_point(|representative| representative.switch < destination.switch);
        for lid in destination.lids.lids() {
            owners[lid.index()] = Some((destination, representatives[at].lids.base()));
        }
    }
    let mut tables = problem.previous.tables.reshaped(problem.graph, problem.top);
    for block in problem.progress.until_cancelled(routed.blocks()) {
        problem.progress.advance();
        let mut row: Vec<LftBlock> = routed.row(block).iter().copied().collect();
        for lid in block.lids() {
            let Some(&Some((destination, representative))) = owners.get(lid.index()) else { continue };
            for (switch, cell) in problem.graph.switches().zip(&mut row) {
                cell.set_port(lid, routed.port(switch, representative));
            }
            row[destination.switch.index()].set_port(lid, destination.egress);
        }
        for (switch, cell) in problem.graph.switches().zip(row) {
            tables.set_cell(block, switch, cell);
        }
    }
    tables
}
