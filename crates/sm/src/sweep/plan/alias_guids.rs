//! Plans the ports' GUID tables, from the alias GUIDs that the SA has assigned.

use std::collections::{BTreeMap, BTreeSet};

use weft_mad::{Guid, GuidBlock, PortState};

use super::PortTables;
use crate::sweep::change_tracking::ChangeCursor;
use crate::sweep::model::{BlockIndex, SubnetModel};

#[derive(Clone, Debug, Default)]
pub(crate) struct AliasPlan {
    pub tables: PortTables<GuidBlock>,
    /// By port GUID.
    assigned: BTreeMap<Guid, BTreeMap<BlockIndex, GuidBlock>>,
    cursor: ChangeCursor,
}

impl AliasPlan {
    pub(crate) fn guids(&self) -> impl Iterator<Item = Guid> {
        self.assigned.values().flat_map(BTreeMap::values).flat_map(GuidBlock::guids)
    }

    /// `changes` has the blocks that the SA has changed, by port GUID and block number.
    pub(crate) fn update(&mut self, model: &SubnetModel, changes: BTreeMap<(Guid, u8), GuidBlock>) {
        let topology = model.topology();
        let mut guids = BTreeSet::new();
        let changed_nodes = self.cursor.advance(topology, ());
        if !changed_nodes.is_empty() && !self.assigned.is_empty() {
            // A port that has gone or restarted has lost its aliases, in the SA too.
            let is_running =
                |guid| model.find_port(guid).is_some_and(|port| model.info(port).state() > PortState::Init);
            self.assigned.retain(|&guid, _| is_running(guid));
            guids.extend(changed_nodes.into_iter().flat_map(|id| topology.endpoints_of(id)).map(|it| it.guid));
        }
        guids.extend(self.tables.take_ports().filter(|&it| model.is_attached(it)).map(|port| topology.port(port).guid));
        for ((guid, block), contents) in changes {
            self.assigned.entry(guid).or_default().insert(BlockIndex(block.into()), contents);
            guids.insert(guid);
        }
        for guid in guids {
            if let Some((port, blocks)) = model.find_port(guid).zip(self.assigned.get(&guid)) {
                self.tables.want(model, port, &Vec::from_iter(blocks.iter().map(|(&index, &it)| (index, it))));
            }
        }
    }
}
