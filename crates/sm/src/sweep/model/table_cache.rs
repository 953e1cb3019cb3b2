//! Caches the switches' LFTs, block by block, and holds the MFT and VL caches beside them.

use std::sync::Arc;

use weft_fabric::{Lfts, NodeId, SwitchGraph, SwitchId};
use weft_mad::{BlockNum, Guid, Lid, PortState};

use super::SubnetModel;
use super::mft_cache::MftCache;
use super::vl_cache::VlCache;

impl SubnetModel {
    /// Whether an SM has brought the switch up since it last booted. Otherwise its tables may hold anything.
    pub(crate) fn is_running(&self, switch: NodeId) -> bool {
        self.topology.node(switch).switch_info.top_in_force().is_some()
            && self.topology.links_of(switch).any(|(port, _)| self.info(port).state() == PortState::Active)
    }
}

#[derive(Debug, Default)]
pub(crate) struct TableCache {
    pub mfts: MftCache,
    pub vls: VlCache,
    /// An unknown block keeps the contents that it last had, which keeps routes stable over a reboot.
    pub lfts: Lfts,
    /// The switches in `lfts`, in the same order as `lft_states`.
    guids: Arc<[Guid]>,
    lft_states: Vec<LftState>,
}

#[derive(Debug, Default)]
struct LftState {
    /// By block: whether the cache matches the switch. Missing entries are unknown.
    known_blocks: Vec<bool>,
    known_count: usize,
    /// The switch was given a whole LFT, and has not been forgotten since.
    is_programmed: bool,
}

impl TableCache {
    /// Resizes the LFTs for `graph` and `top`. From here on, a [`SwitchId`] refers to this graph.
    pub(crate) fn reshape(&mut self, graph: &SwitchGraph, top: Lid) {
        let is_shaped = self.lfts.blocks().next().is_some();
        if is_shaped && (&self.guids, self.lfts.top()) == (graph.guids(), top) {
            return;
        }
        let mut former = std::mem::take(&mut self.lft_states);
        for &guid in graph.guids().iter() {
            let mut state = self.lfts.find(guid).map(|it| std::mem::take(&mut former[it.index()])).unwrap_or_default();
            state.known_blocks.truncate(BlockNum::of(top).index() + 1);
            state.known_count = state.known_blocks.iter().filter(|&&is_known| is_known).count();
            self.lft_states.push(state);
        }
        self.lfts = self.lfts.reshaped(graph, top);
        self.guids = graph.guids().clone();
    }

    pub(crate) fn forget(&mut self, node: Guid) {
        self.mfts.forget(node);
        self.vls.forget(node);
        if let Some(switch) = self.lfts.find(node) {
            self.lft_states[switch.index()] = LftState::default();
        }
    }

    pub(crate) fn forget_all(&mut self) {
        self.mfts.forget_all();
        self.vls.forget_all();
        self.lft_states.fill_with(LftState::default);
    }

    /// Makes the next pass compare every switch's SwitchInfo with the settings again.
    pub(crate) fn mark_switch_info_stale(&mut self) {
        for state in &mut self.lft_states {
            state.is_programmed = false;
        }
    }

    pub(crate) fn is_lft_known(&self, switch: SwitchId) -> bool {
        self.lft_states[switch.index()].known_count > BlockNum::of(self.lfts.top()).index()
    }

    pub(crate) fn is_block_known(&self, switch: SwitchId, block: BlockNum) -> bool {
        self.lft_states[switch.index()].known_blocks.get(block.index()) == Some(&true)
    }

    pub(crate) fn set_block_known(&mut self, switch: SwitchId, block: BlockNum, is_known: bool) {
        let LftState { known_blocks, known_count, .. } = &mut self.lft_states[switch.index()];
        if known_blocks.len() <= block.index() {
            known_blocks.resize(BlockNum::of(self.lfts.top()).max(block).index() + 1, false);
        }
        let was_known = std::mem::replace(&mut known_blocks[block.index()], is_known);
        *known_count = *known_count + usize::from(is_known) - usize::from(was_known);
    }

    pub(crate) fn find_programmed(&self, node: Guid) -> Option<SwitchId> {
        self.lfts.find(node).filter(|&switch| self.is_programmed(switch))
    }

    pub(crate) fn is_programmed(&self, switch: SwitchId) -> bool {
        self.lft_states[switch.index()].is_programmed
    }

    pub(crate) fn set_programmed(&mut self, switch: SwitchId, is_programmed: bool) {
        self.lft_states[switch.index()].is_programmed = is_programmed;
    }
}
