//! What an LFT dump and a LID matrix dump both hold: a cell for each switch and LID, and the port that had each LID.

use std::collections::BTreeMap;

use weft_mad::{Guid, Lid};
use weft_text::parse_hex;

use super::lines::{Expected, Line};
use crate::Destination;

/// The tables of the largest subnet take 179 MiB.
const MAX_CELL_MEBIBYTES: usize = 256;
/// There are no more switches than unicast LIDs, since each switch has one.
const MAX_ROWS: usize = Lid::MAX_UNICAST.0 as usize;
/// The value of each byte of a cell that no line has filled.
pub(super) const BLANK: u8 = 0xff;

/// A LID's position in each row. Slots are given out as LIDs appear, so a LID matrix takes no room for HCA LIDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LidSlot(u16);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct SwitchRow {
    cell_size: usize,
    cells: Vec<u8>,
}

impl SwitchRow {
    pub(crate) fn cell(&self, slot: LidSlot) -> Option<&[u8]> {
        self.cells.get(usize::from(slot.0) * self.cell_size..)?.get(..self.cell_size)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ParsedDump {
    /// One for each switch, in the order of the file.
    rows: Vec<SwitchRow>,
    row_indices: BTreeMap<Guid, usize>,
    /// Indexed by LID.
    slots: Vec<Option<LidSlot>>,
    /// For each slot, the GUID of the port that had its LID.
    owners: Vec<Option<Guid>>,
    lids: BTreeMap<Guid, Vec<Lid>>,
    cell_bytes: usize,
}

impl ParsedDump {
    /// Starts a switch's row from a heading that has `guid 0x...`. A later row for a switch replaces the earlier.
    pub(super) fn start_row(&mut self, heading: Line) -> Result<(), Expected> {
        let word = heading.words.skip_while(|word| !word.eq_ignore_ascii_case("guid")).nth(1);
        let switch = word.and_then(parse_hex).ok_or("\"guid\" and the switch's GUID, with its 0x")?;
        if self.rows.len() == MAX_ROWS {
            return Err(format!("at most {MAX_ROWS} switches").into());
        }
        if let Some(row) = self.rows.last_mut() {
            row.cells.shrink_to_fit();
        }
        self.row_indices.insert(Guid(switch), self.rows.len());
        self.rows.push(SwitchRow::default());
        Ok(())
    }

    /// Fills a cell of the last row. `text` is the whole line, which may name the LID's port.
    pub(super) fn fill(&mut self, lid: Lid, cell: &[u8], text: &str) -> Result<(), Expected> {
        let slot = self.slot_for(lid, port_guid(text)?)?;
        let row = self.rows.last_mut().ok_or("a switch's heading before its LIDs")?;
        if row.cell_size < cell.len() && !row.cells.is_empty() {
            return Err("no more ports than on the switch's first line".into());
        }
        row.cell_size = row.cell_size.max(cell.len());
        let start = usize::from(slot.0) * row.cell_size;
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

    fn slot_for(&mut self, lid: Lid, port: Option<Guid>) -> Result<LidSlot, Expected> {
        self.slots.resize(self.slots.len().max(lid.index() + 1), None);
        let slot = *self.slots[lid.index()].get_or_insert_with(|| {
            self.owners.push(None);
            LidSlot(self.owners.len() as u16 - 1)
        });
        match (&mut self.owners[usize::from(slot.0)], port) {
            (Some(owner), Some(port)) if *owner != port => {
                return Err(format!("LID {:#06x} to be that of port {owner}, as on an earlier line", lid.0).into());
            }
            (owner @ None, Some(port)) => {
                *owner = Some(port);
                self.lids.entry(port).or_default().push(lid);
            }
            _ => {}
        }
        Ok(slot)
    }

    pub(crate) fn row(&self, switch: Guid) -> Option<&SwitchRow> {
        self.row_indices.get(&switch).map(|&index| &self.rows[index])
    }

    /// The slot for what is now `lid` of `destination`. It is found by the port's GUID, or else by the same LID, unless
    /// the file gives that LID to a port for which `keeps_its_own` is true.
    pub(crate) fn slot(
        &self,
        destination: &Destination,
        lid: Lid,
        keeps_its_own: impl Fn(Guid) -> bool,
    ) -> Option<LidSlot> {
        let slot_of = |lid: Lid| *self.slots.get(lid.index())?;
        let Some(former) = self.lids.get(&destination.guid) else {
            return slot_of(lid).filter(|slot| !self.owners[usize::from(slot.0)].is_some_and(&keeps_its_own));
        };
        let offset = |lid: Lid| lid.0 % destination.lids.lmc().lid_count();
        let alike = former.iter().copied().filter(|&former| offset(former) == offset(lid));
        slot_of(alike.min_by_key(|&former| (former != lid, former))?)
    }

    pub(crate) fn switches(&self) -> impl Iterator<Item = Guid> {
        self.row_indices.keys().copied()
    }

    pub(crate) fn ports(&self) -> impl Iterator<Item = Guid> {
        self.lids.keys().copied()
    }
}

/// Parses the first word of an entry. Accepts LID 0, which `dump_fts -a` lists too.
pub(super) fn lid(word: &str) -> Option<Lid> {
    Some(Lid(parse_hex(word)?.try_into().ok()?)).filter(|&lid| lid <= Lid::MAX_UNICAST)
}

/// Only the first `portguid` counts, since the node's description follows it.
fn port_guid(text: &str) -> Result<Option<Guid>, Expected> {
    let mut words = text.split_whitespace();
    if !words.any(|word| word.trim_start_matches('#').eq_ignore_ascii_case("portguid")) {
        return Ok(None);
    }
    let guid = words.next().and_then(|word| parse_hex(word.split([':', ')']).next()?));
    let guid = guid.ok_or("a GUID after \"portguid\", with its 0x")?;
    Ok((guid != 0).then_some(Guid(guid)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start_row(dump: &mut ParsedDump) -> Result<(), Expected> {
        dump.start_row(Line { text: "", words: "guid 0x1".split_whitespace() })
    }

    #[test]
    fn the_number_of_switches_is_bounded() {
        let mut dump = ParsedDump::default();
        assert_eq!((0..).position(|_| start_row(&mut dump).is_err()), Some(49_151));
    }

    #[test]
    fn the_blanks_before_a_cell_count_towards_the_bound_on_memory() {
        let mut dump = ParsedDump { cell_bytes: (256 << 20) - 5, ..ParsedDump::default() };
        start_row(&mut dump).unwrap();
        for lid in 1..=3 {
            dump.fill(Lid(lid), &[1], "").unwrap();
        }
        start_row(&mut dump).unwrap();
        assert_eq!(dump.fill(Lid(2), &[1], ""), Ok(()));
        assert_eq!(dump.fill(Lid(3), &[1], ""), Err("at most 256 MiB of entries".into()));
    }
}
