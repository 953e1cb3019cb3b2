//! What the switches' forwarding tables hold. A block is right, wrong or unknown.

use std::sync::Arc;

use weft_fabric::{ForwardingTables, NodeId, SwitchGraph, SwitchId};
use weft_mad::{BlockNum, Guid, Lid, PortState};

use super::Known;
use super::vl_cache::KnownLanes;
use super::mft_cache::KnownMulticast;

impl Known {
    /// Some manager has brought the switch up since it last booted. The tables of any other may hold anything.
    pub fn is_running(&self, switch: NodeId) -> bool {
        self.topology.node(switch).switch_info.top_in_force().is_some()
            && self.topology.links_of(switch).any(|(port, _)| self.info(port).state() == PortState::Active)
    }
}

#[derive(Debug, Default)]
pub struct KnownTables {
    pub multicast: KnownMulticast,
    pub lanes: KnownLanes,
    /// Where a block is unknown, this has what it last held, which keeps routes stable over a reboot.
    pub contents: ForwardingTables,
    /// The switches of `contents`, and what is known of each.
    guids: Arc<[Guid]>,
    standings: Vec<Standing>,
}

#[derive(Debug, Default)]
struct Standing {
    /// By block: whether the contents are what the switch holds. Missing entries are unknown.
    certain: Vec<bool>,
    certain_count: usize,
    /// It was given a whole table, and has not been forgotten since.
    is_programmed: bool,
}

impl KnownTables {
    /// A [`SwitchId`] is one of this graph from here on.
    pub fn reshape(&mut self, graph: &SwitchGraph, top: Lid) {
        let is_shaped = self.contents.blocks().next().is_some();
        if is_shaped && (&self.guids, self.contents.top()) == (graph.guids(), top) {
            return;
        }
        let mut former = std::mem::take(&mut self.standings);
        for &guid in graph.guids().iter() {
            let mut standing =
                self.contents.find(guid).map(|it| std::mem::take(&mut former[it.index()])).unwrap_or_default();
            standing.certain.truncate(BlockNum::of(top).index() + 1);
            standing.certain_count = standing.certain.iter().filter(|&&certain| certain).count();
            self.standings.push(standing);
        }
        (self.contents, self.guids) = (self.contents.reshaped(graph, top), graph.guids().clone());
    }

    pub fn forget(&mut self, node: Guid) {
        self.multicast.forget(node);
        self.lanes.forget(node);
        if let Some(switch) = self.contents.find(node) {
            self.standings[switch.index()] = Standing::default();
        }
    }

    pub fn forget_all(&mut self) {
        self.multicast.forget_all();
        self.lanes.forget_all();
        self.standings.fill_with(Standing::default);
    }

    /// Has every switch's SwitchInfo compared with the settings again.
    pub fn doubt_settings(&mut self) {
        self.standings.iter_mut().for_each(|standing| standing.is_programmed = false);
    }

    pub fn is_all_certain(&self, switch: SwitchId) -> bool {
        self.standings[switch.index()].certain_count > BlockNum::of(self.contents.top()).index()
    }

    pub fn is_certain(&self, switch: SwitchId, block: BlockNum) -> bool {
        self.standings[switch.index()].certain.get(block.index()) == Some(&true)
    }

    pub fn set_certain(&mut self, switch: SwitchId, block: BlockNum, is_certain: bool) {
        let Standing { certain, certain_count, .. } = &mut self.standings[switch.index()];
        if certain.len() <= block.index() {
            certain.resize(BlockNum::of(self.contents.top()).max(block).index() + 1, false);
        }
        let was_certain = std::mem::replace(&mut certain[block.index()], is_certain);
        *certain_count = *certain_count + usize::from(is_certain) - usize::from(was_certain);
    }

    pub fn find_programmed(&self, node: Guid) -> Option<SwitchId> {
        self.contents.find(node).filter(|&switch| self.is_programmed(switch))
    }

    pub fn is_programmed(&self, switch: SwitchId) -> bool {
        self.standings[switch.index()].is_programmed
    }

    pub fn set_programmed(&mut self, switch: SwitchId, is_programmed: bool) {
        self.standings[switch.index()].is_programmed = is_programmed;
    }
}
