//! The engine `file`, which loads the LFTs of a dump, or routes by the hop counts of a LID matrix.

use std::collections::BTreeSet;

use weft_fabric::{Lfts, SwitchId};
use weft_mad::{Guid, LftBlock, PortNum};

use crate::files::{LidMatrix, LidSlot, ParsedDump, SwitchRow, TableFile};
use crate::shortest::{self, Balance, TurnRule};
use crate::{Destination, DestinationKind, Problem, Routes, RoutingError};

/// The file's entries for the LIDs in use, and no others. Holes and loops are left for the verifier to find.
pub(crate) fn loaded_tables(problem: &Problem) -> Result<Lfts, RoutingError> {
    let TableFile(dump) = problem.options.tables_file.as_deref().ok_or(RoutingError::NoTableFile)?;
    let row_of = |&switch: &Guid| dump.row(switch).ok_or(RoutingError::NoTableInFile(switch));
    let rows: Vec<_> = problem.graph.guids().iter().map(row_of).collect::<Result<_, _>>()?;
    let slots = slots_by_lid(dump, &rows, problem);

    let mut tables = problem.previous.tables.reshaped(problem.graph, problem.top);
    for block in problem.progress.until_cancelled(tables.blocks()) {
        problem.progress.advance();
        let used = Vec::from_iter(block.lids().filter_map(|lid| Some((lid, (*slots.get(lid.index())?)?))));
        for (switch, row) in problem.graph.switches().zip(&rows) {
            let mut entries = LftBlock::EMPTY;
            for &(lid, slot) in &used {
                entries.set_port(lid, entry(row, slot));
            }
            tables.set_cell(block, switch, entries);
        }
    }
    // Another HCA may now be on the switch port of an absent one.
    for absent in problem.destinations.iter().filter(|destination| destination.egress == PortNum::NONE) {
        for lid in absent.lids.lids() {
            tables.set_port(absent.switch, lid, PortNum::NONE);
        }
    }
    Ok(tables)
}

/// Finds each LID's slot in the dump. An HCA that took over the switch port and the LID of another gets that HCA's
/// routes. An absent HCA must not invalidate the file: unless its routes in the file end at its last switch, it gets
/// the routes to that switch's own LID.
fn slots_by_lid(dump: &ParsedDump, rows: &[&SwitchRow], problem: &Problem) -> Vec<Option<LidSlot>> {
    let ports = BTreeSet::from_iter(problem.destinations.iter().map(|destination| destination.guid));
    let slot_of = |destination, lid| dump.slot(destination, lid, |port| ports.contains(&port));
    let mut own_slots = vec![None; rows.len()];
    for own in problem.destinations.iter().filter(|destination| destination.egress == PortNum::MANAGEMENT) {
        own_slots[own.switch.index()] = slot_of(own, own.lids.base());
    }
    let mut slots = vec![None; problem.top.index() + 1];
    for destination @ &Destination { lids, switch, egress, .. } in problem.destinations {
        let ends_there = |&slot: &LidSlot| {
            let port = entry(rows[switch.index()], slot);
            port != PortNum::NONE && problem.graph.isls(switch).iter().all(|isl| isl.port != port)
        };
        for lid in lids.lids() {
            let slot = slot_of(destination, lid);
            slots[lid.index()] =
                if egress == PortNum::NONE { slot.filter(ends_there).or(own_slots[switch.index()]) } else { slot };
        }
    }
    slots
}

fn entry(row: &SwitchRow, slot: LidSlot) -> PortNum {
    row.cell(slot).and_then(|cell| cell.first()).map_or(PortNum::NONE, |&port| PortNum(port))
}

pub(crate) fn by_matrix(problem: &Problem, matrix: &LidMatrix) -> Result<Routes, RoutingError> {
    let mut own_ports = vec![None; problem.graph.switch_count()];
    for own in problem.destinations.iter().filter(|destination| destination.kind == DestinationKind::Switch) {
        own_ports[own.switch.index()] = Some(own);
    }
    let ports = |switch: SwitchId, target: SwitchId| {
        let guid = problem.graph.guids()[switch.index()];
        own_ports[target.index()].map(|target| matrix.best_ports(guid, target)).unwrap_or_default()
    };
    shortest::route(problem, &TurnRule::Listed(&ports), Balance::Greedy, Vec::new())
}
