//! What a table file and a LID matrix both hold: a cell for each switch and LID, and the port that had each LID.

use std::collections::BTreeMap;

use weft_mad::{Guid, Lid};

use super::lines::{Expected, Line, hexadecimal};
use crate::Destination;

/// The tables of the largest subnet take 179 MiB.
const MAX_CELL_MEBIBYTES: usize = 256;
/// Each switch has a LID.
const MAX_ROWS: usize = Lid::MAX_UNICAST.0 as usize;
/// Each byte of a cell that no line has filled.
pub(super) const BLANK: u8 = 0xff;

/// A LID's place in each row. They are given out as LIDs appear, so a matrix takes no room for those of hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Column(u16);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Row {
    cell_size: usize,
    cells: Vec<u8>,
}

impl Row {
    pub fn cell(&self, column: Column) -> Option<&[u8]> {
        self.cells.get(usize::from(column.0) * self.cell_size..)?.get(..self.cell_size)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Sheet {
    /// In the order of the file.
    rows: Vec<Row>,
    places: BTreeMap<Guid, usize>,
    /// By LID.
    columns: Vec<Option<Column>>,
    /// By column.
    owners: Vec<Option<Guid>>,
    lids: BTreeMap<Guid, Vec<Lid>>,
    cell_bytes: usize,
}

impl Sheet {
    /// Takes a heading, which has `guid 0x...`. A later row for a switch replaces the earlier.
    pub fn start_row(&mut self, heading: Line) -> Result<(), Expected> {
        let word = heading.words.skip_while(|word| !word.eq_ignore_ascii_case("guid")).nth(1);
        let switch = word.and_then(hexadecimal).ok_or("\"guid\" and the switch's GUID, with its 0x")?;
        if self.rows.len() == MAX_ROWS {
            return Err(format!("at most {MAX_ROWS} switches").into());
        }
        self.rows.last_mut().into_iter().for_each(|row| row.cells.shrink_to_fit());
        self.places.insert(Guid(switch), self.rows.len());
        self.rows.push(Row::default());
        Ok(())
    }

    /// Fills a cell of the last row. `text` is the whole line, which may name the LID's port.
    pub fn fill(&mut self, lid: Lid, cell: &[u8], text: &str) -> Result<(), Expected> {
        let column = self.claim(lid, port_guid(text)?)?;
        let row = self.rows.last_mut().ok_or("a switch's heading before its LIDs")?;
        if row.cell_size < cell.len() && !row.cells.is_empty() {
            return Err("no more ports than on the switch's first line".into());
        }
        row.cell_size = row.cell_size.max(cell.len());
        let start = usize::from(column.0) * row.cell_size;
        let size = row.cells.len().max(start + row.cell_size);
        self.cell_bytes += size - row.cells.len();
        if self.cell_bytes > MAX_CELL_MEBIBYTES << 20 {
            return Err(format!("at most {MAX_CELL_MEBIBYTES} MiB of entries").into());
        }
        row.cells.resize(size, BLANK);
        row.cells[start..][..row.cell_size].fill(BLANK);
        row.cells[start..][..cell.len()].copy_from_slice(cell);
        Ok(())
    }

    fn claim(&mut self, lid: Lid, port: Option<Guid>) -> Result<Column, Expected> {
        self.columns.resize(self.columns.len().max(lid.index() + 1), None);
        let column = *self.columns[lid.index()].get_or_insert_with(|| {
            self.owners.push(None);
            Column(self.owners.len() as u16 - 1)
        });
        match (&mut self.owners[usize::from(column.0)], port) {
            (Some(owner), Some(port)) if *owner != port => {
                return Err(format!("LID {:#06x} to be that of port {owner}, as on an earlier line", lid.0).into());
            }
            (owner @ None, Some(port)) => {
                *owner = Some(port);
                self.lids.entry(port).or_default().push(lid);
            }
            _ => {}
        }
        Ok(column)
    }

    pub fn row(&self, switch: Guid) -> Option<&Row> {
        self.places.get(&switch).map(|&place| &self.rows[place])
    }

    /// Where the file has what is now `lid` of `destination`: under the port's GUID, or else under the same LID,
    /// unless that was the LID of a port which `keeps_its_own`.
    pub fn column(&self, destination: &Destination, lid: Lid, keeps_its_own: impl Fn(Guid) -> bool) -> Option<Column> {
        let column_of = |lid: Lid| *self.columns.get(lid.index())?;
        let Some(former) = self.lids.get(&destination.guid) else {
            return column_of(lid).filter(|column| !self.owners[usize::from(column.0)].is_some_and(&keeps_its_own));
        };
        let offset = |lid: Lid| lid.0 % destination.lids.lmc().lid_count();
        let alike = former.iter().copied().filter(|&former| offset(former) == offset(lid));
        column_of(alike.min_by_key(|&former| (former != lid, former))?)
    }

    pub fn switches(&self) -> impl Iterator<Item = Guid> {
        self.places.keys().copied()
    }

    pub fn ports(&self) -> impl Iterator<Item = Guid> {
        self.lids.keys().copied()
    }
}

/// The first word of an entry. `dump_fts -a` lists LID 0 too.
pub(super) fn lid(word: &str) -> Option<Lid> {
    Some(Lid(hexadecimal(word)?.try_into().ok()?)).filter(|&lid| lid <= Lid::MAX_UNICAST)
}

/// Only the first `portguid` counts, since the node's description follows it.
fn port_guid(text: &str) -> Result<Option<Guid>, Expected> {
    let mut words = text.split_whitespace();
    if !words.any(|word| word.trim_start_matches('#').eq_ignore_ascii_case("portguid")) {
        return Ok(None);
    }
    let guid = words.next().and_then(|word| hexadecimal(word.split([':', ')']).next()?));
    let guid = guid.ok_or("a GUID after \"portguid\", with its 0x")?;
    Ok((guid != 0).then_some(Guid(guid)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start_row(sheet: &mut Sheet) -> Result<(), Expected> {
        sheet.start_row(Line { text: "", words: "guid 0x1".split_whitespace() })
    }

    #[test]
    fn the_number_of_switches_is_bounded() {
        let mut sheet = Sheet::default();
        assert_eq!((0..).position(|_| start_row(&mut sheet).is_err()), Some(49_151));
    }

    #[test]
    fn the_blanks_before_a_cell_count_towards_the_bound_on_memory() {
        let mut sheet = Sheet { cell_bytes: (256 << 20) - 5, ..Sheet::default() };
        start_row(&mut sheet).unwrap();
        (1..=3).for_each(|lid| sheet.fill(Lid(lid), &[1], "").unwrap());
        start_row(&mut sheet).unwrap();
        assert_eq!(sheet.fill(Lid(2), &[1], ""), Ok(()));
        assert_eq!(sheet.fill(Lid(3), &[1], ""), Err("at most 256 MiB of entries".into()));
    }
}
