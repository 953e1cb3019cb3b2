//! The linear forwarding tables of all switches.

use std::sync::Arc;

use weft_mad::{BlockNum, ForwardingBlock, Guid, Lid, PortNum};

use crate::switch_graph::find_switch;
use crate::{SwitchGraph, SwitchId};

/// Stored as `[block][switch][64]`: a cell is one SMP's payload, routing one destination stays within one row, and a
/// clone shares every row until it changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ForwardingTables {
    switches: Arc<[Guid]>,
    rows: Vec<Arc<[ForwardingBlock]>>,
    top: Lid,
}

impl ForwardingTables {
    /// Tables without a route, for the LIDs up to `top`.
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
            let moved = |row: &Arc<[ForwardingBlock]>| {
                sources.iter().map(|source| source.map_or(ForwardingBlock::EMPTY, |at| row[at.index()])).collect()
            };
            kept.map(moved).collect()
        };
        rows.resize(row_count, vec![ForwardingBlock::EMPTY; switches.len()].into());
        Self { switches, rows, top }
    }

    pub fn top(&self) -> Lid {
        self.top
    }

    pub fn find(&self, node_guid: Guid) -> Option<SwitchId> {
        find_switch(&self.switches, node_guid)
    }

    pub fn blocks(&self) -> impl Iterator<Item = BlockNum> + Clone + use<> {
        (0..self.rows.len() as u16).map(BlockNum)
    }

    /// [`PortNum::NONE`] beyond the top.
    pub fn port(&self, switch: SwitchId, lid: Lid) -> PortNum {
        let row = self.rows.get(BlockNum::of(lid).index()).filter(|_| lid <= self.top);
        row.map_or(PortNum::NONE, |row| row[switch.index()].port(lid))
    }

    /// Leaves a shared row shared if the entry already has this value.
    pub fn set_port(&mut self, switch: SwitchId, lid: Lid, port: PortNum) {
        if self.row(BlockNum::of(lid))[switch.index()].port(lid) != port {
            self.row_mut(BlockNum::of(lid))[switch.index()].set_port(lid, port);
        }
    }

    /// One block of every switch, indexed by [`SwitchId`].
    pub fn row(&self, block: BlockNum) -> &[ForwardingBlock] {
        &self.rows[block.index()]
    }

    /// Copies the row first if it is shared.
    pub fn row_mut(&mut self, block: BlockNum) -> &mut [ForwardingBlock] {
        Arc::make_mut(&mut self.rows[block.index()])
    }

    /// Whether any cell differs from that in `other`, which must have the same shape. Shared rows cost nothing.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.blocks().any(|block| self.differences(other, block).next().is_some())
    }

    /// The switches whose `block` differs from that in `other`, which must have the same shape.
    pub fn differences<'a>(&'a self, other: &'a Self, block: BlockNum) -> impl Iterator<Item = SwitchId> + 'a {
        let (ours, theirs) = (&self.rows[block.index()], &other.rows[block.index()]);
        let compared = if Arc::ptr_eq(ours, theirs) { 0 } else { ours.len() };
        (0..compared).filter(|&at| ours[at] != theirs[at]).map(|at| SwitchId(at as u16))
    }
}
