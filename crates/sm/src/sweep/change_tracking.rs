//! How a phase finds the nodes that have changed since it last ran, so that its work is in proportion to them.

use std::collections::BTreeMap;

use weft_fabric::{NodeId, PortRef, Revision, Topology};
use weft_mad::PortNum;

/// How far a phase has followed the topology. `Terms` is whatever else its work depends on.
#[derive(Debug)]
pub struct Bookmark<Terms = ()>(Option<(Revision, Terms)>);

impl<Terms> Default for Bookmark<Terms> {
    fn default() -> Self {
        Self(None)
    }
}

impl<Terms: PartialEq> Bookmark<Terms> {
    /// The nodes that have changed since the last call, or all if the terms have. Those that were removed count too.
    pub fn advance(&mut self, topology: &Topology, terms: Terms) -> Vec<NodeId> {
        let seen = self.0.take().filter(|(_, former)| *former == terms).map(|(seen, _)| seen).unwrap_or_default();
        self.0 = Some((topology.revision(), terms));
        topology.changed_since(seen).collect()
    }
}

/// What a phase cares about in each end port.
#[derive(Debug)]
pub struct Watch<Facts, Terms = ()> {
    bookmark: Bookmark<Terms>,
    facts: BTreeMap<PortRef, Facts>,
}

/// A port whose facts have changed is in both lists.
pub struct Changes<Facts> {
    pub old: Vec<Facts>,
    pub new: Vec<Facts>,
}

impl<Facts> Changes<Facts> {
    pub fn is_empty(&self) -> bool {
        self.old.is_empty() && self.new.is_empty()
    }
}

impl<Facts, Terms> Default for Watch<Facts, Terms> {
    fn default() -> Self {
        Self { bookmark: Bookmark::default(), facts: BTreeMap::new() }
    }
}

impl<Facts: Clone + PartialEq, Terms: PartialEq> Watch<Facts, Terms> {
    /// `facts_of` may depend only on the port's own node, on which nodes are cabled to it, and on the terms.
    pub fn refresh(
        &mut self,
        topology: &Topology,
        terms: Terms,
        facts_of: impl Fn(PortRef) -> Option<Facts>,
    ) -> Changes<Facts> {
        let (mut changes, mut present) = (Changes { old: Vec::new(), new: Vec::new() }, Vec::new());
        for node in self.bookmark.advance(topology, terms) {
            present.extend(topology.end_ports_of(node).filter_map(|port| Some((port, facts_of(port)?))));
            let is_outdated = |port: &PortRef, old: &mut Facts| {
                let same = present.iter().position(|(at, new)| at == port && new == old);
                same.map(|at| present.remove(at)).is_none()
            };
            let ports = node.port(PortNum::MANAGEMENT)..=node.port(PortNum::NONE);
            changes.old.extend(self.facts.extract_if(ports, is_outdated).map(|(_, old)| old));
            changes.new.extend(present.iter().map(|(_, new)| new.clone()));
            self.facts.extend(present.drain(..));
        }
        changes
    }

    /// As of the last refresh.
    pub fn facts(&self) -> impl ExactSizeIterator<Item = &Facts> {
        self.facts.values()
    }
}
