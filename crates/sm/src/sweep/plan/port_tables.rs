//! The wanted contents of a table that each port has, for the ports that are not known to hold them.

use std::collections::BTreeMap;
use std::sync::Arc;

use weft_fabric::PortRef;

use crate::sweep::model::{BlockIndex, BlockRef, BlockState, SubnetModel, Table};

/// Only a few distinct tables occur, so a port shares one of this many recent ones.
const SHARED_TABLES: usize = 16;

/// Sorted by index.
type Blocks<T> = Arc<[(BlockIndex, T)]>;

#[derive(Clone, Debug)]
pub(crate) struct PortTables<T> {
    due: BTreeMap<PortRef, Blocks<T>>,
    recent: Vec<Blocks<T>>,
}

impl<T> Default for PortTables<T> {
    fn default() -> Self {
        Self { due: BTreeMap::new(), recent: Vec::new() }
    }
}

impl<T: Table> PortTables<T> {
    /// Makes the port's table due, unless the port is known to hold these blocks.
    pub(super) fn want(&mut self, model: &SubnetModel, port: PortRef, blocks: &[(BlockIndex, T)]) {
        if states(model, port, blocks).all(|(_, state)| state == BlockState::Right) {
            return;
        }
        let shared = self.recent.iter().find(|recent| ***recent == *blocks).cloned().unwrap_or_else(|| {
            self.recent.truncate(SHARED_TABLES - 1);
            self.recent.insert(0, blocks.into());
            self.recent[0].clone()
        });
        self.due.insert(port, shared);
    }

    /// Takes the due ports, so that they can be planned again.
    pub(super) fn take_ports(&mut self) -> impl Iterator<Item = PortRef> + use<T> {
        std::mem::take(&mut self.due).into_keys()
    }

    pub(crate) fn is_due(&self, port: PortRef) -> bool {
        self.due.contains_key(&port)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (PortRef, &[(BlockIndex, T)])> {
        self.due.iter().map(|(&port, blocks)| (port, &**blocks))
    }

    /// The blocks that are wrong or unknown, port by port.
    pub(crate) fn diff(&self, model: &SubnetModel) -> Vec<BlockRef> {
        let blocks = self.iter().flat_map(|(port, blocks)| states(model, port, blocks));
        blocks.filter(|&(_, state)| state != BlockState::Right).map(|(at, _)| at).collect()
    }

    /// The contents for a block of [`Self::diff`].
    pub(crate) fn wanted(&self, at: BlockRef) -> T {
        let blocks = &self.due[&at.port];
        blocks[blocks.partition_point(|&(index, _)| index < at.index)].1
    }

    /// Removes and returns the ports that hold their table now, or have been offered all of it and refused.
    pub(crate) fn take_done(&mut self, model: &SubnetModel) -> Vec<PortRef> {
        let is_done = |&port: &PortRef, blocks: &mut Blocks<T>| {
            let has_refused = model.has_refused(port, T::ID);
            states(model, port, blocks)
                .all(|(_, state)| state == BlockState::Right || has_refused && state == BlockState::Wrong)
        };
        self.due.extract_if(.., is_done).map(|(port, _)| port).collect()
    }
}

fn states<T: Table>(
    model: &SubnetModel,
    port: PortRef,
    blocks: &[(BlockIndex, T)],
) -> impl Iterator<Item = (BlockRef, BlockState)> {
    blocks.iter().map(move |&(index, wanted)| {
        let at = BlockRef { index, port };
        (at, model.block_state(at, wanted))
    })
}
