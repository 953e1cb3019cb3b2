//! The tables that nodes hold, as last read or written. Each block is right, wrong or unknown.
//!
//! This file has the one store for all kinds of table, and `kinds.rs` describes each kind.

mod kinds;
mod runs;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) use kinds::{ALL_INPUTS, Lifetime, Table, for_table, in_use};
pub(crate) use runs::BlockIndex;
use runs::Runs;
use weft_fabric::{Lfts, NodeId, PortRef, SwitchGraph};
use weft_mad::VPortPKeyBlock;
use weft_mad::{Attribute, AttributeId, BlockNum, LftBlock, Lid, PKeyBlock, PortNum};

use super::SubnetModel;

/// Most ports hold one of a few small tables. This many are kept for sharing, of at most this many runs.
const SHARED_TABLES: usize = 16;
const SHARED_RUNS: usize = 6;

/// One block of a port's table. A switch's own tables belong to its port 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BlockRef {
    pub index: BlockIndex,
    pub port: PortRef,
}

/// How a block compares with what it should hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockState {
    Right,
    Wrong,
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub(super) struct HeldTables {
    /// A table without an entry is unknown.
    by_port: BTreeMap<PortRef, Vec<HeldTable>>,
    /// The tables that their nodes have refused, and have not taken since.
    refused: BTreeSet<(AttributeId, PortRef)>,
    /// The switches that we have given a whole LFT and its top, since their LFT was last unknown as a whole.
    programmed: BTreeSet<PortRef>,
    shared: Vec<Arc<Runs>>,
}

#[derive(Clone, Debug)]
struct HeldTable {
    attribute: AttributeId,
    lifetime: Lifetime,
    runs: Arc<Runs>,
}

impl HeldTables {
    pub(super) fn ports(&self) -> impl Iterator<Item = PortRef> {
        self.by_port.keys().chain(&self.programmed).chain(self.refused.iter().map(|(_, port)| port)).copied()
    }

    pub(super) fn remove_port(&mut self, port: PortRef) {
        self.by_port.remove(&port);
        self.programmed.remove(&port);
        self.refused.retain(|&(_, refusing)| refusing != port);
    }

    fn runs<T: Table>(&self, port: PortRef) -> Option<&Runs> {
        self.by_port.get(&port)?.iter().find(|table| table.attribute == T::ID).map(|table| &*table.runs)
    }

    fn runs_mut<T: Table>(&mut self, port: PortRef) -> &mut Arc<Runs> {
        let tables = self.by_port.entry(port).or_default();
        let at = tables.iter().position(|table| table.attribute == T::ID).unwrap_or_else(|| {
            tables.reserve_exact(1);
            tables.push(HeldTable { attribute: T::ID, lifetime: T::LIFETIME, runs: Arc::default() });
            tables.len() - 1
        });
        &mut tables[at].runs
    }
}

impl SubnetModel {
    /// `None` if the block is unknown.
    pub(crate) fn held<T: Table>(&self, at: BlockRef) -> Option<T> {
        self.tables.runs::<T>(at.port)?.get(at.index).map(|&kept| T::load(self, at, kept))
    }

    pub(crate) fn block_state<T: Table>(&self, at: BlockRef, wanted: T) -> BlockState {
        match self.held::<T>(at) {
            Some(held) if held == wanted => BlockState::Right,
            Some(_) => BlockState::Wrong,
            None => BlockState::Unknown,
        }
    }

    /// The unknown blocks among the first `count` of the port's table.
    pub(crate) fn unknown_blocks<T: Table>(&self, port: PortRef, count: u16) -> Vec<BlockRef> {
        let block = |index| BlockRef { index, port };
        match self.tables.runs::<T>(port) {
            Some(runs) => runs.unknown(count).map(block).collect(),
            None => (0..count).map(BlockIndex).map(block).collect(),
        }
    }

    /// The known blocks of each table of the port that was not refused.
    pub(crate) fn known_blocks(&self, port: PortRef) -> impl Iterator<Item = (AttributeId, Vec<BlockIndex>)> {
        let tables = self.tables.by_port.get(&port).into_iter().flatten();
        let accepted = tables.filter(move |table| !self.tables.refused.contains(&(table.attribute, port)));
        accepted.map(|table| (table.attribute, table.runs.known().flatten().map(BlockIndex).collect()))
    }

    pub(crate) fn store_block<T: Table>(&mut self, at: BlockRef, block: T) {
        let kept = block.store(self, at);
        Arc::make_mut(self.tables.runs_mut::<T>(at.port)).set(at.index, Some(kept));
    }

    /// Lets the table share its memory with an equal one.
    pub(crate) fn share_table<T: Table>(&mut self, port: PortRef) {
        let Some(runs) = self.tables.runs::<T>(port).filter(|runs| runs.run_count() <= SHARED_RUNS) else { return };
        let shared = self.tables.shared.iter().find(|shared| ***shared == *runs).cloned();
        let shared = shared.unwrap_or_else(|| {
            let copy = Arc::new(self.tables.runs::<T>(port).cloned().unwrap_or_default());
            self.tables.shared.truncate(SHARED_TABLES - 1);
            self.tables.shared.insert(0, copy.clone());
            copy
        });
        *self.tables.runs_mut::<T>(port) = shared;
    }

    /// Takes the LFTs and the ports' P_Keys as known, with the contents that the model has for them.
    pub(super) fn presume_tables(&mut self) {
        let mut by_length = BTreeMap::<u16, Arc<Runs>>::new();
        let mut presume = |model: &mut Self, port, (attribute, lifetime), length| {
            let runs = by_length.entry(length).or_insert_with(|| Arc::new(Runs::repeated([0; _], length))).clone();
            model.tables.by_port.entry(port).or_default().push(HeldTable { attribute, lifetime, runs });
        };
        for switch in Vec::from_iter(self.switches()) {
            if self.topology.node(switch.node).switch_info.linear_fdb_top() == self.lfts.top() {
                presume(self, switch, (LftBlock::ID, LftBlock::LIFETIME), BlockNum::of(self.lfts.top()).0 + 1);
                self.note_programmed(switch);
            }
        }
        // A switch port that does not enforce may have a table that nobody has read.
        let in_use = self.topology.nodes().flat_map(|(id, _)| self.ports_in_use(id));
        for port in Vec::from_iter(in_use.filter(|&port| self.is_end_port(port) || self.is_enforcing(port))) {
            presume(self, port, (PKeyBlock::ID, PKeyBlock::LIFETIME), self.pkey_block_count(port));
            let blocks = Vec::from_iter(self.unknown_vport_blocks(port));
            for at in blocks {
                Arc::make_mut(self.tables.runs_mut::<VPortPKeyBlock>(port)).set(at.index, Some([0; _]));
            }
        }
    }

    pub(crate) fn forget_block<T: Table>(&mut self, at: BlockRef) {
        if self.held::<T>(at).is_some() {
            Arc::make_mut(self.tables.runs_mut::<T>(at.port)).set(at.index, None);
            self.topology.touch(at.port.node);
        }
    }

    pub(crate) fn forget_table<T: Table>(&mut self, port: PortRef) {
        self.forget_where(port, |table| table.attribute == T::ID);
    }

    /// Forgets the tables that a port may lose when its link trains.
    pub(crate) fn forget_link_tables(&mut self, port: PortRef) {
        self.forget_where(port, |table| table.lifetime == Lifetime::UntilLinkDown);
    }

    /// Forgets the P_Keys of an end port, and those by which switch ports filter for it or, on a switch, for others.
    pub(crate) fn forget_pkeys(&mut self, end_port: PortRef) {
        let filtering = if self.is_switch(end_port) { self.ports_with_tables(end_port.node) } else { Vec::new() };
        for port in filtering.into_iter().chain([end_port]).chain(self.topology.peer(end_port)) {
            self.forget_table::<PKeyBlock>(port);
        }
    }

    /// Forgets all tables of a node that may have rebooted, and that it has refused any.
    pub(crate) fn forget_tables(&mut self, node: NodeId) {
        for port in self.ports_with_tables(node) {
            self.forget_where(port, |_| true);
        }
        self.tables.refused.retain(|(_, port)| port.node != node);
    }

    /// Forgets the tables of all nodes that SMPs can read again.
    pub(crate) fn forget_all_tables(&mut self) {
        for node in BTreeSet::from_iter(self.tables.ports().filter(|&it| self.is_managed(it)).map(|port| port.node)) {
            self.forget_tables(node);
        }
    }

    pub(crate) fn has_refused(&self, port: PortRef, attribute: AttributeId) -> bool {
        self.tables.refused.contains(&(attribute, port))
    }

    /// The ports that have refused this table, and have not taken it since.
    pub(crate) fn refusing(&self, attribute: AttributeId) -> impl Iterator<Item = PortRef> {
        self.tables.refused.iter().filter(move |&&(refused, _)| refused == attribute).map(|&(_, port)| port)
    }

    /// Returns whether the table had not been refused before.
    pub(crate) fn note_refusal<T: Attribute>(&mut self, port: PortRef) -> bool {
        self.topology.touch(port.node);
        self.tables.refused.insert((T::ID, port))
    }

    /// Counts a refused block as known, so that it is not offered again as it is.
    pub(crate) fn store_refused_block<T: Table>(&mut self, at: BlockRef, offered: T) {
        Arc::make_mut(self.tables.runs_mut::<T>(at.port)).set(at.index, Some(offered.payload()));
    }

    /// Returns whether the table had been refused until now.
    pub(crate) fn clear_refusal<T: Attribute>(&mut self, port: PortRef) -> bool {
        let was_refused = self.tables.refused.remove(&(T::ID, port));
        if was_refused {
            self.topology.touch(port.node);
        }
        was_refused
    }

    pub(crate) fn lfts(&self) -> &Lfts {
        &self.lfts
    }

    /// Resizes the LFTs for `graph` and `top`. From here on, a [`weft_fabric::SwitchId`] refers to this graph.
    pub(crate) fn reshape_lfts(&mut self, graph: &SwitchGraph, top: Lid) {
        let is_shaped = self.lfts.blocks().next().is_some();
        if is_shaped && (self.lfts.guids(), self.lfts.top()) == (graph.guids(), top) {
            return;
        }
        if BlockNum::of(top) < BlockNum::of(self.lfts.top()) {
            for switch in Vec::from_iter(self.switches()) {
                self.forget_table::<LftBlock>(switch);
            }
        }
        self.lfts = self.lfts.reshaped(graph, top);
    }

    /// See [`Lfts::share_row`].
    pub(crate) fn share_lft_row(&mut self, other: &Lfts, block: BlockNum) {
        self.lfts.share_row(other, block);
    }

    pub(crate) fn unknown_lft_blocks(&self, switch: PortRef) -> Vec<BlockRef> {
        self.unknown_blocks::<LftBlock>(switch, BlockNum::of(self.lfts.top()).0 + 1)
    }

    /// Those of [`Self::unknown_lft_blocks`] that route packets, since they are not above the switch's LinearFDBTop.
    pub(crate) fn unknown_routing_blocks(&self, switch: PortRef) -> Vec<BlockRef> {
        let top = self.topology.node(switch.node).switch_info.top_in_force();
        self.unknown_blocks::<LftBlock>(switch, top.map_or(0, |top| BlockNum::of(top.min(self.lfts.top())).0 + 1))
    }

    /// Whether every LFT entry up to the top is known, and the switch has that top.
    pub(crate) fn has_whole_lft(&self, switch: PortRef) -> bool {
        self.topology.node(switch.node).switch_info.linear_fdb_top() == self.lfts.top()
            && self.unknown_lft_blocks(switch).is_empty()
    }

    pub(crate) fn is_programmed(&self, switch: PortRef) -> bool {
        self.tables.programmed.contains(&switch)
    }

    pub(crate) fn note_programmed(&mut self, switch: PortRef) {
        self.tables.programmed.insert(switch);
    }

    fn ports_with_tables(&self, node: NodeId) -> Vec<PortRef> {
        let of_node = self.tables.by_port.range(node.port(PortNum::MANAGEMENT)..=node.port(PortNum::NONE));
        of_node.map(|(&port, _)| port).collect()
    }

    fn forget_where(&mut self, port: PortRef, is_forgotten: impl Fn(&HeldTable) -> bool) {
        let Some(tables) = self.tables.by_port.get_mut(&port) else { return };
        for table in tables.extract_if(.., |table| is_forgotten(table)) {
            self.topology.touch(port.node);
            if table.attribute == LftBlock::ID {
                self.tables.programmed.remove(&port);
            }
        }
    }
}
