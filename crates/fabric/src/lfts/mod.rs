//! The linear forwarding tables (LFTs) of all switches.

mod row;

use std::sync::Arc;

pub use row::LftRow;
use weft_mad::{BlockNum, Guid, LftBlock, Lid, PortNum};

use crate::switch_graph::find_switch;
use crate::{SwitchGraph, SwitchId};

/// The LFTs, stored as `[block][switch][64]`. A row is one block of every switch, a cell is one block of one switch,
/// and a column is one LID's entry in every switch.
///
/// A cell is one SMP's payload, routing one destination stays within one row, and a clone shares all unchanged data.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lfts {
    switches: Arc<[Guid]>,
    rows: Vec<Arc<LftRow>>,
    top: Lid,
}

impl Lfts {
    /// LFTs without any route, for the LIDs up to `top`.
    pub fn empty(graph: &SwitchGraph, top: Lid) -> Self {
        Self::default().reshaped(graph, top)
    }

    /// The same routes for another set of switches and another top. New cells are empty.
    pub fn reshaped(&self, graph: &SwitchGraph, top: Lid) -> Self {
        let switches = graph.guids().clone();
        let row_count = BlockNum::of(top).index() + 1;
        let kept = self.rows.iter().take(row_count);
        let mut rows: Vec<_> = if switches == self.switches {
            kept.cloned().collect()
        } else {
            let sources: Vec<_> = switches.iter().map(|&guid| self.find(guid)).collect();
            let moved = |row: &Arc<LftRow>| {
                let cells = sources.iter().map(|source| source.map_or(LftBlock::EMPTY, |at| row[at.index()]));
                Arc::new(LftRow::from(&Vec::from_iter(cells)[..]))
            };
            kept.map(moved).collect()
        };
        rows.resize(row_count, Arc::new(LftRow::from(&vec![LftBlock::EMPTY; switches.len()][..])));
        Self { switches, rows, top }
    }

    /// The switches' node GUIDs, indexed by [`SwitchId`].
    pub fn guids(&self) -> &Arc<[Guid]> {
        &self.switches
    }

    pub fn top(&self) -> Lid {
        self.top
    }

    pub fn find(&self, node_guid: Guid) -> Option<SwitchId> {
        find_switch(&self.switches, node_guid)
    }

    pub fn has_switches_of(&self, other: &Self) -> bool {
        self.switches == other.switches
    }

    pub fn blocks(&self) -> impl Iterator<Item = BlockNum> + Clone + use<> {
        (0..self.rows.len() as u16).map(BlockNum)
    }

    /// The egress port for `lid`, or [`PortNum::NONE`] beyond the top.
    #[inline]
    pub fn port(&self, switch: SwitchId, lid: Lid) -> PortNum {
        let row = self.rows.get(BlockNum::of(lid).index()).filter(|_| lid <= self.top);
        row.map_or(PortNum::NONE, |row| row[switch.index()].port(lid))
    }

    /// Sets one entry. A shared row stays shared if the entry already has this value.
    pub fn set_port(&mut self, switch: SwitchId, lid: Lid, port: PortNum) {
        if self.row(BlockNum::of(lid))[switch.index()].port(lid) != port {
            self.row_mut(BlockNum::of(lid))[switch.index()].set_port(lid, port);
        }
    }

    /// Like [`Self::set_port`], for one switch's whole block.
    pub fn set_cell(&mut self, block: BlockNum, switch: SwitchId, cell: LftBlock) {
        if self.row(block)[switch.index()] != cell {
            self.row_mut(block)[switch.index()] = cell;
        }
    }

    /// Like [`Self::set_port`], for one LID's entry in every switch.
    pub fn set_column(&mut self, lid: Lid, ports: &[PortNum]) {
        if !self.row(BlockNum::of(lid)).has_column(lid, ports) {
            self.row_mut(BlockNum::of(lid)).set_column(lid, ports);
        }
    }

    #[inline]
    pub fn row(&self, block: BlockNum) -> &LftRow {
        &self.rows[block.index()]
    }

    pub fn row_mut(&mut self, block: BlockNum) -> &mut LftRow {
        Arc::make_mut(&mut self.rows[block.index()])
    }

    /// Shares the row with `other`, which must have the same shape, if the two are equal. That saves its memory, and
    /// makes the next comparison free.
    pub fn share_row(&mut self, other: &Self, block: BlockNum) {
        if self.differences(other, block).next().is_none() {
            self.copy_row(other, block);
        }
    }

    /// Replaces the row by that of `other`, which must have the same switches.
    pub fn copy_row(&mut self, other: &Self, block: BlockNum) {
        self.rows[block.index()] = other.rows[block.index()].clone();
    }

    /// The rows of `blocks`, which must be sorted, for threads to fill in parallel.
    pub fn rows_mut(&mut self, blocks: &[BlockNum]) -> Vec<&mut LftRow> {
        let rows = self.blocks().zip(&mut self.rows).filter(|(block, _)| blocks.binary_search(block).is_ok());
        rows.map(|(_, row)| Arc::make_mut(row)).collect()
    }

    /// Whether any cell differs from that in `other`, which must have the same shape. Shared tiles cost nothing.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.blocks().any(|block| self.differences(other, block).next().is_some())
    }

    /// The switches whose `block` differs from that in `other`, which must have the same shape.
    pub fn differences<'a>(&'a self, other: &'a Self, block: BlockNum) -> impl Iterator<Item = SwitchId> + 'a {
        let ours = &self.rows[block.index()];
        let theirs = &other.rows[block.index()];
        (!Arc::ptr_eq(ours, theirs)).then(|| ours.differences(theirs)).into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shapes;

    #[test]
    fn a_change_copies_only_the_cells_near_it() {
        let graph = SwitchGraph::new(&shapes::torus(&[15, 10], 0));
        let lid = Lid(70);
        let block = BlockNum(1);
        let mut tables = Lfts::empty(&graph, Lid(200));
        let mut ports = Vec::from_iter((0..150).map(PortNum));
        tables.set_column(lid, &ports);
        let before = tables.clone();
        ports[149] = PortNum(1);
        tables.set_column(lid, &ports);

        assert_eq!(tables.row(block).column(lid, |_, port| port), ports);
        assert_eq!(before.port(SwitchId(149), lid), PortNum(149));
        assert_eq!(Vec::from_iter(tables.blocks().flat_map(|it| tables.differences(&before, it))), [SwitchId(149)]);
        let is_shared = |switch: usize| std::ptr::eq(&tables.row(block)[switch], &before.row(block)[switch]);
        assert_eq!([0, 127, 128, 149].map(is_shared), [true, true, false, false]);
    }
}
