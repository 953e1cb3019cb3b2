//! Finds the nodes that have changed since a planner last ran, so that the planner works only on those.

use std::collections::BTreeMap;
use std::sync::Arc;

use weft_fabric::{Endpoint, NodeId, PortRef, Revision, Topology};
use weft_mad::{Guid, PortNum};

/// The topology revision that a planner has processed. `CacheKey` is whatever else the planner's work depends on.
#[derive(Clone, Debug)]
pub(crate) struct ChangeCursor<CacheKey = ()>(Option<(Revision, CacheKey)>);

impl<CacheKey> Default for ChangeCursor<CacheKey> {
    fn default() -> Self {
        Self(None)
    }
}

impl<CacheKey: PartialEq> ChangeCursor<CacheKey> {
    /// Whether the last [`Self::advance`] had this key.
    pub(crate) fn has_key(&self, cache_key: &CacheKey) -> bool {
        self.0.as_ref().is_some_and(|(_, former)| former == cache_key)
    }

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

/// Caches one value for each endpoint, and reports the values that change.
#[derive(Clone, Debug)]
pub(crate) struct EndpointCache<Value, CacheKey = ()> {
    cursor: ChangeCursor<CacheKey>,
    values: BTreeMap<(PortRef, Guid), Value>,
}

/// An endpoint whose value has changed is in both lists.
pub(crate) struct CacheChanges<Value> {
    pub old: Vec<Value>,
    pub new: Vec<Value>,
}

impl<Value> CacheChanges<Value> {
    pub(crate) fn is_empty(&self) -> bool {
        self.old.is_empty() && self.new.is_empty()
    }
}

impl<Value, CacheKey> Default for EndpointCache<Value, CacheKey> {
    fn default() -> Self {
        Self { cursor: ChangeCursor::default(), values: BTreeMap::new() }
    }
}

impl<Value: Clone + PartialEq, CacheKey: PartialEq> EndpointCache<Value, CacheKey> {
    /// `value_of` may depend only on the endpoint's own node, on which nodes are linked to it, and on the key.
    pub(crate) fn refresh(
        &mut self,
        topology: &Topology,
        cache_key: CacheKey,
        value_of: impl Fn(Endpoint<'_>) -> Option<Value>,
    ) -> CacheChanges<Value> {
        let mut changes = CacheChanges { old: Vec::new(), new: Vec::new() };
        let mut present = Vec::new();
        for node in self.cursor.advance(topology, cache_key) {
            present.extend(topology.endpoints_of(node).filter_map(|it| Some(((it.port, it.guid), value_of(it)?))));
            // An unchanged value stays in the cache, and is removed from `present` so that it is not reported as new.
            let is_outdated = |endpoint: &(PortRef, Guid), old: &mut Value| {
                let same = present.iter().position(|(at, new)| at == endpoint && new == old);
                let Some(index) = same else { return true };
                present.remove(index);
                false
            };
            let of_node = (node.port(PortNum::MANAGEMENT), Guid(0))..=(node.port(PortNum::NONE), Guid(u64::MAX));
            changes.old.extend(self.values.extract_if(of_node, is_outdated).map(|(_, old)| old));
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

/// A cache key that is compared by address, for a value that is large and never changes.
#[derive(Debug)]
pub(crate) struct ByAddress<T>(pub Arc<T>);

impl<T> Clone for ByAddress<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for ByAddress<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
