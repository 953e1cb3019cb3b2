//! What the ports' SL-to-VL and arbitration tables hold. Those of a port are right, wrong or unknown together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_fabric::PortRef;
use weft_mad::{Guid, PortNum, SlToVlTable, VlArbitrationBlock};

use super::Known;

/// The tables of the packets that leave by one port. `None` for a table that the port lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaneTables {
    pub maps: Option<LaneMaps>,
    /// Blocks 1 to 4.
    pub arbitration: [Option<VlArbitrationBlock>; 4],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaneMaps {
    /// For the packets that the node itself sends.
    pub own: SlToVlTable,
    /// For those that came in by any external port.
    pub forwarded: SlToVlTable,
}

impl LaneMaps {
    pub fn alike(map: SlToVlTable) -> Self {
        Self { own: map, forwarded: map }
    }
}

#[derive(Debug, Default)]
pub struct KnownLanes {
    /// By node GUID. Missing ports are unknown.
    held: BTreeMap<(Guid, PortNum), Arc<LaneTables>>,
    /// The ports that the last plan wanted other tables for, and that do not have them yet.
    pub due: BTreeSet<PortRef>,
    /// The nodes on which tables have become unknown since the last plan.
    pub forgotten: BTreeSet<Guid>,
}

impl KnownLanes {
    pub fn forget(&mut self, node: Guid) {
        while let Some((&port, _)) = self.held.range((node, PortNum::MANAGEMENT)..=(node, PortNum::NONE)).next() {
            self.held.remove(&port);
            self.forgotten.insert(node);
        }
    }

    pub fn forget_all(&mut self) {
        self.forgotten.extend(std::mem::take(&mut self.held).into_keys().map(|(node, _)| node));
    }
}

impl Known {
    pub fn lane_tables(&self, port: PortRef) -> Option<&Arc<LaneTables>> {
        self.tables.lanes.held.get(&self.lane_key(port))
    }

    pub fn store_lane_tables(&mut self, port: PortRef, tables: Arc<LaneTables>) {
        self.tables.lanes.held.insert(self.lane_key(port), tables);
        self.tables.lanes.due.remove(&port);
    }

    pub fn forget_lane_tables(&mut self, port: PortRef) {
        let key @ (node, _) = self.lane_key(port);
        if self.tables.lanes.held.remove(&key).is_some() {
            self.tables.lanes.forgotten.insert(node);
        }
    }

    fn lane_key(&self, port: PortRef) -> (Guid, PortNum) {
        (self.topology.node(port.node).guid(), port.number)
    }
}
