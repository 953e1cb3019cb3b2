//! Caches the ports' SL-to-VL and VL arbitration tables. The tables of one port are known or unknown together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_fabric::PortRef;
use weft_mad::{Guid, PortNum, SlToVlTable, VlArbitrationBlock};

use super::SubnetModel;

/// The tables for the packets that leave by one port. `None` for a table that the port lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct VlTables {
    pub maps: Option<SlToVlMaps>,
    /// Blocks 1 to 4.
    pub arbitration: [Option<VlArbitrationBlock>; 4],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SlToVlMaps {
    /// The table for packets that the node itself sends.
    pub own: SlToVlTable,
    /// The table for packets that came in by any external port.
    pub forwarded: SlToVlTable,
}

impl SlToVlMaps {
    pub(crate) fn alike(map: SlToVlTable) -> Self {
        Self { own: map, forwarded: map }
    }
}

#[derive(Debug, Default)]
pub(crate) struct VlCache {
    /// By node GUID and port number. Missing ports are unknown.
    held: BTreeMap<(Guid, PortNum), Arc<VlTables>>,
    /// The ports that need other tables, and have not got them yet.
    pub due: BTreeSet<PortRef>,
    /// The nodes with tables that have become unknown since VL tables were last programmed.
    pub forgotten: BTreeSet<Guid>,
}

impl VlCache {
    pub(crate) fn forget(&mut self, node: Guid) {
        while let Some((&port, _)) = self.held.range((node, PortNum::MANAGEMENT)..=(node, PortNum::NONE)).next() {
            self.held.remove(&port);
            self.forgotten.insert(node);
        }
    }

    pub(crate) fn forget_all(&mut self) {
        self.forgotten.extend(std::mem::take(&mut self.held).into_keys().map(|(node, _)| node));
    }
}

impl SubnetModel {
    pub(crate) fn vl_tables(&self, port: PortRef) -> Option<&Arc<VlTables>> {
        self.tables.vls.held.get(&self.vl_cache_key(port))
    }

    pub(crate) fn store_vl_tables(&mut self, port: PortRef, tables: Arc<VlTables>) {
        self.tables.vls.held.insert(self.vl_cache_key(port), tables);
        self.tables.vls.due.remove(&port);
    }

    pub(crate) fn forget_vl_tables(&mut self, port: PortRef) {
        let key @ (node, _) = self.vl_cache_key(port);
        if self.tables.vls.held.remove(&key).is_some() {
            self.tables.vls.forgotten.insert(node);
        }
    }

    fn vl_cache_key(&self, port: PortRef) -> (Guid, PortNum) {
        (self.topology.node(port.node).guid(), port.number)
    }
}
