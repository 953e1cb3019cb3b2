//! What the switches' forwarding tables hold. A block is right, wrong or unknown.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::{ForwardingTables, NodeId, SwitchGraph};
use weft_mad::{BlockNum, Guid, Lid, PortState};

use super::Known;
use super::lanes::KnownLanes;
use super::multicast::KnownMulticast;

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
    /// For each switch, by block: whether `contents` is what the switch holds. Missing entries are unknown.
    certain: BTreeMap<Guid, Vec<bool>>,
    /// The switches that were given a whole table, and have not been forgotten since.
    programmed: BTreeSet<Guid>,
}

impl KnownTables {
    pub fn reshape(&mut self, graph: &SwitchGraph, top: Lid) {
        self.contents = self.contents.reshaped(graph, top);
        self.certain.values_mut().for_each(|blocks| blocks.truncate(BlockNum::of(top).index() + 1));
    }

    pub fn forget(&mut self, switch: Guid) {
        self.multicast.forget(switch);
        self.lanes.forget(switch);
        self.certain.remove(&switch);
        self.programmed.remove(&switch);
    }

    pub fn forget_all(&mut self) {
        self.multicast.forget_all();
        self.lanes.forget_all();
        self.certain.clear();
        self.programmed.clear();
    }

    /// Has every switch's SwitchInfo compared with the settings again.
    pub fn doubt_settings(&mut self) {
        self.programmed.clear();
    }

    pub fn unknown_blocks(&self, switch: Guid) -> impl Iterator<Item = BlockNum> {
        let certain = self.certain.get(&switch).map_or(&[][..], Vec::as_slice);
        self.contents.blocks().filter(|block| certain.get(block.index()) != Some(&true))
    }

    pub fn is_certain(&self, switch: Guid, block: BlockNum) -> bool {
        self.certain.get(&switch).and_then(|blocks| blocks.get(block.index())) == Some(&true)
    }

    pub fn set_certain(&mut self, switch: Guid, block: BlockNum, certain: bool) {
        let blocks = self.certain.entry(switch).or_default();
        if blocks.len() <= block.index() {
            blocks.resize(block.index() + 1, false);
        }
        blocks[block.index()] = certain;
    }

    pub fn is_programmed(&self, switch: Guid) -> bool {
        self.programmed.contains(&switch)
    }

    pub fn set_programmed(&mut self, switch: Guid, programmed: bool) {
        if programmed {
            self.programmed.insert(switch);
        } else {
            self.programmed.remove(&switch);
        }
    }
}
