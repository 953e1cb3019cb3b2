//! What the switches' multicast tables hold. A cell is as planned, or due to be written.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::{MulticastTables, MulticastTree, Node, NodeId};
use weft_mad::{Guid, Lid, MulticastBlock, MulticastCell};
use weft_routing::multicast::SpanningTree;

use super::Known;

impl Known {
    /// Those of [`KnownMulticast::unsettled`] that are on the fabric.
    pub fn unsettled_switches(&self) -> Vec<NodeId> {
        let nodes = self.tables.multicast.unsettled.iter().filter_map(|&guid| self.topology.find(guid));
        nodes.filter(|&id| self.topology.node(id).is_switch()).collect()
    }
}

#[derive(Debug, Default)]
pub struct KnownMulticast {
    pub contents: MulticastTables,
    /// `None` until the first trees are planned.
    pub spanning_tree: Option<SpanningTree>,
    /// Up to the highest that a tree has used. Lowering it would gain nothing.
    blocks_in_use: u16,
    switches: BTreeMap<Guid, SwitchState>,
    /// The switches that may have cells or a top to be written.
    pub unsettled: BTreeSet<Guid>,
}

#[derive(Debug, Default)]
struct SwitchState {
    /// The blocks below this are written or due. The others may hold anything.
    covered_blocks: u16,
    due: BTreeSet<MulticastCell>,
    standing: Standing,
    /// The MulticastFDBTop that it would not take.
    refused_top: Option<Lid>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Standing {
    #[default]
    Accepts,
    Refuses,
    /// It has refused its table, and is being given it again.
    OnTrial,
}

impl KnownMulticast {
    pub fn forget(&mut self, switch: Guid) {
        self.unsettled.extend(self.switches.remove(&switch).map(|_| switch));
    }

    pub fn forget_all(&mut self) {
        self.unsettled.extend(std::mem::take(&mut self.switches).into_keys());
    }

    /// Starts again from what was read. A switch counts as unwritten until [`Self::note_read`].
    pub fn restart(&mut self, contents: MulticastTables, blocks_in_use: u16) {
        self.forget_all();
        (self.contents, self.spanning_tree) = (contents, None);
        self.blocks_in_use = self.blocks_in_use.max(blocks_in_use);
    }

    /// Of the cells in use, those that were not read as the contents have them are due.
    pub fn note_read(&mut self, switch: &Node, read: impl Fn(MulticastCell) -> Option<MulticastBlock>) {
        let covered_blocks = self.block_count(switch);
        let cells = (0..covered_blocks).flat_map(|block| MulticastCell::across(block, switch.info.port_count()));
        let due = cells.filter(|&cell| read(cell) != Some(self.contents.block(switch.guid(), cell))).collect();
        self.switches.insert(switch.guid(), SwitchState { covered_blocks, due, ..SwitchState::default() });
        self.unsettled.insert(switch.guid());
    }

    pub fn adopt(&mut self, mlid: Lid, tree: MulticastTree) {
        for (switch, cell) in self.contents.replace(mlid, tree) {
            self.doubt(switch, cell);
        }
    }

    /// Any host can send to an MLID in use, so every switch must know its block, on the tree or not.
    pub fn use_mlid(&mut self, mlid: Lid) {
        self.blocks_in_use = self.blocks_in_use.max(MulticastBlock::number_of(mlid) + 1);
    }

    pub fn blocks_in_use(&self) -> u16 {
        self.blocks_in_use
    }

    /// How many blocks of this switch's table are in use.
    pub fn block_count(&self, switch: &Node) -> u16 {
        switch.switch_info.multicast_fdb_cap().div_ceil(MulticastBlock::MLIDS).min(self.blocks_in_use)
    }

    pub fn due_cells(&mut self, switch: &Node) -> impl Iterator<Item = MulticastCell> {
        let count = self.block_count(switch);
        let state = self.switches.entry(switch.guid()).or_default();
        let uncovered = std::mem::replace(&mut state.covered_blocks, count)..count;
        state.due.extend(uncovered.flat_map(|block| MulticastCell::across(block, switch.info.port_count())));
        state.due.iter().copied()
    }

    fn doubt(&mut self, switch: Guid, cell: MulticastCell) {
        if let Some(state) = self.switches.get_mut(&switch).filter(|state| cell.block < state.covered_blocks) {
            state.due.insert(cell);
            self.unsettled.insert(switch);
        }
    }

    /// Returns whether a switch that had refused has now taken its whole table.
    pub fn note_written(&mut self, switch: Guid, cell: MulticastCell) -> bool {
        let Some(state) = self.switches.get_mut(&switch) else { return false };
        state.due.remove(&cell);
        let has_recovered = state.standing == Standing::OnTrial && state.due.is_empty();
        if has_recovered {
            state.standing = Standing::Accepts;
        }
        has_recovered
    }

    pub fn retry_if_refused(&mut self, switch: Guid) {
        if let Some(state) = self.switches.get_mut(&switch).filter(|state| state.standing == Standing::Refuses) {
            (state.standing, state.covered_blocks) = (Standing::OnTrial, 0);
            self.unsettled.insert(switch);
        }
    }

    pub fn is_certain(&self, switch: Guid, cell: MulticastCell) -> bool {
        let state = self.switches.get(&switch).filter(|state| state.standing == Standing::Accepts);
        state.is_some_and(|state| cell.block < state.covered_blocks && !state.due.contains(&cell))
    }

    /// Returns whether this is news.
    pub fn note_refusal(&mut self, switch: Guid, cell: MulticastCell) -> bool {
        let Some(state) = self.switches.get_mut(&switch) else { return false };
        state.due.remove(&cell);
        std::mem::replace(&mut state.standing, Standing::Refuses) == Standing::Accepts
    }

    /// Whether trees may pass through this switch.
    pub fn can_forward(&self, switch: &Node) -> bool {
        switch.switch_info.multicast_fdb_cap() > 0
            && self.switches.get(&switch.guid()).is_none_or(|it| it.standing == Standing::Accepts)
    }

    /// Those that trees avoid because they have refused their tables.
    pub fn refusing(&self) -> Vec<Guid> {
        self.switches.iter().filter(|(_, it)| it.standing != Standing::Accepts).map(|(&guid, _)| guid).collect()
    }

    pub fn refused_top(&self, switch: Guid) -> Option<Lid> {
        self.switches.get(&switch)?.refused_top
    }

    pub fn note_refused_top(&mut self, switch: Guid, top: Lid) {
        self.switches.entry(switch).and_modify(|state| state.refused_top = Some(top));
    }
}
