//! Finds the nodes that have changed since a phase last ran, so that the phase works only on those.

use std::collections::BTreeMap;

use weft_fabric::{NodeId, PortRef, Revision, Topology};
use weft_mad::PortNum;

/// The topology revision that a phase has processed. `CacheKey` is whatever else the phase's work depends on.
#[derive(Debug)]
pub(crate) struct ChangeCursor<CacheKey = ()>(Option<(Revision, CacheKey)>);

impl<CacheKey> Default for ChangeCursor<CacheKey> {
    fn default() -> Self {
        Self(None)
    }
}

impl<CacheKey: PartialEq> ChangeCursor<CacheKey> {
    /// Returns the nodes that have changed or been removed since the last call, or all nodes if the key has changed.
    pub(crate) fn advance(&mut self, topology: &Topology, cache_key: CacheKey) -> Vec<NodeId> {
        let seen = match self.0.take() {
            Some((seen, former)) if former == cache_key => seen,
            _ => Revision::default(),
        };
        self.0 = Some((topology.revision(), cache_key));
        topology.changed_since(seen).collect()
    }
}

/// Caches one value for each end port, and reports the values that change.
#[derive(Debug)]
pub(crate) struct PortCache<Value, CacheKey = ()> {
    cursor: ChangeCursor<CacheKey>,
    values: BTreeMap<PortRef, Value>,
}

/// A port whose value has changed is in both lists.
pub(crate) struct CacheChanges<Value> {
    pub old: Vec<Value>,
    pub new: Vec<Value>,
}

impl<Value> CacheChanges<Value> {
    pub(crate) fn is_empty(&self) -> bool {
        self.old.is_empty() && self.new.is_empty()
    }
}

impl<Value, CacheKey> Default for PortCache<Value, CacheKey> {
    fn default() -> Self {
        Self { cursor: ChangeCursor::default(), values: BTreeMap::new() }
    }
}

impl<Value: Clone + PartialEq, CacheKey: PartialEq> PortCache<Value, CacheKey> {
    /// `value_of` may depend only on the port's own node, on which nodes are linked to it, and on the key.
    pub(crate) fn refresh(
        &mut self,
        topology: &Topology,
        cache_key: CacheKey,
        value_of: impl Fn(PortRef) -> Option<Value>,
    ) -> CacheChanges<Value> {
        let mut changes = CacheChanges { old: Vec::new(), new: Vec::new() };
        let mut present = Vec::new();
        for node in self.cursor.advance(topology, cache_key) {
            present.extend(topology.end_ports_of(node).filter_map(|port| Some((port, value_of(port)?))));
            // An unchanged value stays in the cache, and is removed from `present` so that it is not reported as new.
            let is_outdated = |port: &PortRef, old: &mut Value| {
                let same = present.iter().position(|(at, new)| at == port && new == old);
                let Some(index) = same else { return true };
                present.remove(index);
                false
            };
            let ports = node.port(PortNum::MANAGEMENT)..=node.port(PortNum::NONE);
            changes.old.extend(self.values.extract_if(ports, is_outdated).map(|(_, old)| old));
            changes.new.extend(present.iter().map(|(_, new)| new.clone()));
            self.values.extend(present.drain(..));
        }
        changes
    }

    /// The values as of the last refresh.
    pub(crate) fn values(&self) -> impl ExactSizeIterator<Item = &Value> {
        self.values.values()
    }
}
