//! Forwarding tables as text, from `opensm-lfts.dump`, `dump_fts` or `ibroute`, and the engine that loads them.

use std::collections::BTreeSet;
use std::io::Read;

use weft_fabric::ForwardingTables;
use weft_mad::{ForwardingBlock, Guid, PortNum};

use super::lines::{Expected, FileError, Line, MAX_DUMP_MEBIBYTES, digits, read_lines};
use super::sheet::{self, Column, Row, Sheet};
use crate::{Destination, Problem, RoutingError};

const ENTRY: &str = "a heading that starts with \"Unicast lids\", or a LID from 0x0001 to 0xbfff and its port";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableFile(pub(super) Sheet);

impl TableFile {
    pub fn read(source: impl Read) -> Result<Self, FileError> {
        let mut sheet = Sheet::default();
        read_lines(source, MAX_DUMP_MEBIBYTES, |line| take_line(&mut sheet, line))?;
        Ok(Self(sheet))
    }
}

fn take_line(sheet: &mut Sheet, mut line: Line) -> Result<(), Expected> {
    let [first, second] = [(); 2].map(|()| line.words.next().unwrap_or_default());
    if let Some(lid) = sheet::lid(first) {
        let port = digits(second, 10).and_then(|port| u8::try_from(port).ok());
        return sheet.fill(lid, &[port.ok_or("a port from 0 to 255 after the LID, in decimal")?], line.text);
    }
    match (first, second) {
        ("Unicast", "lids") => sheet.start_row(line),
        ("Multicast", "mlids") => Err("unicast tables, which dump_fts prints without -M".into()),
        // Column titles, the count that ends a table, and the warning that the script dump_lfts adds.
        ("Lid", "Out") | ("Port", "Info") | ("***", "WARNING") => Ok(()),
        (count, "lids" | "valid") if digits(count, 10).is_some() => Ok(()),
        _ => Err(ENTRY.into()),
    }
}

/// The file's entries for the LIDs in use, and no others. Its holes and loops are left for the verifier to find.
pub(crate) fn loaded_tables(problem: &Problem) -> Result<ForwardingTables, RoutingError> {
    let TableFile(sheet) = problem.options.tables_file.as_deref().ok_or(RoutingError::NoTableFile)?;
    let row_of = |&switch: &Guid| sheet.row(switch).ok_or(RoutingError::NoTableInFile(switch));
    let rows: Vec<_> = problem.graph.guids().iter().map(row_of).collect::<Result<_, _>>()?;
    let columns = columns_by_lid(sheet, &rows, problem);

    let mut tables = problem.previous.tables.reshaped(problem.graph, problem.top);
    for block in tables.blocks() {
        problem.progress.advance();
        let used = Vec::from_iter(block.lids().filter_map(|lid| Some((lid, (*columns.get(lid.index())?)?))));
        for (switch, row) in problem.graph.switches().zip(&rows) {
            let mut entries = ForwardingBlock::EMPTY;
            for &(lid, column) in &used {
                entries.set_port(lid, entry(row, column));
            }
            tables.set_cell(block, switch, entries);
        }
    }
    // Another host may be on the port of one that is away.
    for away in problem.destinations.iter().filter(|destination| destination.exit == PortNum::NONE) {
        away.lids.lids().for_each(|lid| tables.set_port(away.switch, lid, PortNum::NONE));
    }
    Ok(tables)
}

/// An adapter that took the place and the LID of another gets its routes. A host that is away must not spoil the file,
/// so it takes the routes to its last switch unless the file has it on that switch.
fn columns_by_lid(sheet: &Sheet, rows: &[&Row], problem: &Problem) -> Vec<Option<Column>> {
    let ports = BTreeSet::from_iter(problem.destinations.iter().map(|destination| destination.guid));
    let column_of = |destination, lid| sheet.column(destination, lid, |port| ports.contains(&port));
    let mut own_columns = vec![None; rows.len()];
    for own in problem.destinations.iter().filter(|destination| destination.exit == PortNum::MANAGEMENT) {
        own_columns[own.switch.index()] = column_of(own, own.lids.base());
    }
    let mut columns = vec![None; problem.top.index() + 1];
    for destination @ &Destination { lids, switch, exit, .. } in problem.destinations {
        let ends_there = |&column: &Column| {
            let port = entry(rows[switch.index()], column);
            port != PortNum::NONE && problem.graph.trunks(switch).iter().all(|trunk| trunk.port != port)
        };
        for lid in lids.lids() {
            let column = column_of(destination, lid);
            columns[lid.index()] =
                if exit == PortNum::NONE { column.filter(ends_there).or(own_columns[switch.index()]) } else { column };
        }
    }
    columns
}

fn entry(row: &Row, column: Column) -> PortNum {
    row.cell(column).and_then(|cell| cell.first()).map_or(PortNum::NONE, |&port| PortNum(port))
}
