//! Routes all the LIDs of a switch alike, by way of one that stands in for them.

use weft_fabric::ForwardingTables;
use weft_mad::{ForwardingBlock, LidRange, Lmc};

use crate::{Destination, DestinationKind, Problem};

/// One for each switch that has any LID, in the order of the switches.
///
/// Each is the switch's own LID if it has one, so that it outlasts the hosts. It weighs as one host if there are any.
pub fn choose(problem: &Problem) -> Vec<Destination> {
    let mut destinations = problem.destinations.to_vec();
    destinations.sort_unstable_by_key(|it| (it.switch, it.kind != DestinationKind::Switch, it.lids));
    destinations.dedup_by_key(|destination| destination.switch);
    let host_counts = problem.host_counts();
    for stand_in in &mut destinations {
        stand_in.lids = LidRange::new(stand_in.lids.base(), Lmc(0)).expect("the first LID of a range is valid alone");
        if host_counts[stand_in.switch.index()] > 0 {
            stand_in.kind = DestinationKind::Host;
        }
    }
    destinations
}

/// Gives every destination the routes of its stand-in in `routed`. Other LIDs have the entries that they have there.
pub fn spread(problem: &Problem, stand_ins: &[Destination], routed: &ForwardingTables) -> ForwardingTables {
    let mut owners = vec![None; problem.top.index() + 1];
    for destination in problem.destinations {
        let at = stand_ins.partition_point(|stand_in| stand_in.switch < destination.switch);
        destination.lids.lids().for_each(|lid| owners[lid.index()] = Some((destination, stand_ins[at].lids.base())));
    }
    let mut tables = problem.previous.tables.reshaped(problem.graph, problem.top);
    for block in routed.blocks() {
        problem.progress.advance();
        let mut row: Vec<ForwardingBlock> = routed.row(block).iter().copied().collect();
        for lid in block.lids() {
            let Some(&Some((destination, stand_in))) = owners.get(lid.index()) else { continue };
            for (switch, cell) in problem.graph.switches().zip(&mut row) {
                cell.set_port(lid, routed.port(switch, stand_in));
            }
            row[destination.switch.index()].set_port(lid, destination.exit);
        }
        problem.graph.switches().zip(row).for_each(|(switch, cell)| tables.set_cell(block, switch, cell));
    }
    tables
}
