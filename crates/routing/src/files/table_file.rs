//! LFTs as text, from `opensm-lfts.dump`, `dump_fts` or `ibroute`, and the engine `file`, which loads them.

use std::collections::BTreeSet;
use std::io::Read;

use weft_fabric::Lfts;
use weft_mad::{Guid, LftBlock, PortNum};
use weft_text::parse_digits;

use super::lines::{Expected, FileError, Line, MAX_DUMP_MEBIBYTES, read_lines};
use super::parsed_dump::{self, LidSlot, ParsedDump, SwitchRow};
use crate::{Destination, Problem, RoutingError};

const ENTRY: &str = "a heading that starts with \"Unicast lids\", or a LID from 0x0001 to 0xbfff and its port";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableFile(pub(super) ParsedDump);

impl TableFile {
    pub fn read(source: impl Read) -> Result<Self, FileError> {
        let mut dump = ParsedDump::default();
        read_lines(source, MAX_DUMP_MEBIBYTES, |line| take_line(&mut dump, line))?;
        Ok(Self(dump))
    }
}

fn take_line(dump: &mut ParsedDump, mut line: Line) -> Result<(), Expected> {
    let [first, second] = [(); 2].map(|()| line.words.next().unwrap_or_default());
    if let Some(lid) = parsed_dump::lid(first) {
        let port = parse_digits(second, 10).and_then(|port| u8::try_from(port).ok());
        return dump.fill(lid, &[port.ok_or("a port from 0 to 255 after the LID, in decimal")?], line.text);
    }
    match (first, second) {
        ("Unicast", "lids") => dump.start_row(line),
        ("Multicast", "mlids") => Err("unicast tables, which dump_fts prints without -M".into()),
        // Column titles, the count that ends a table, and the warning that the script dump_lfts adds.
        ("Lid", "Out") | ("Port", "Info") | ("***", "WARNING") => Ok(()),
        (count, "lids" | "valid") if parse_digits(count, 10).is_some() => Ok(()),
        _ => Err(ENTRY.into()),
    }
}

/// The file's entries for the LIDs in use, and no others. Holes and loops are left for the verifier to find.
pub(crate) fn loaded_tables(problem: &Problem) -> Result<Lfts, RoutingError> {
    let TableFile(dump) = problem.options.tables_file.as_deref().ok_or(RoutingError::NoTableFile)?;
    let row_of = |&switch: &Guid| dump.row(switch).ok_or(RoutingError::NoTableInFile(switch));
    let rows: Vec<_> = problem.graph.guids().iter().map(row_of).collect::<Result<_, _>>()?;
    let slots = slots_by_lid(dump, &rows, problem);

    let mut tables = problem.previous.tables.reshaped(problem.graph, problem.top);
    for block in tables.blocks() {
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

/// An HCA that took over the switch port and the LID of another gets its routes. An absent HCA must not invalidate the
/// file, so it takes the routes to its last switch, unless the file has it on that switch.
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
