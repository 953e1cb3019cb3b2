//! What the SM knows of the cabling: the cables that were up at the last `SUBNET UP`, and those that are missing.

pub mod absent;
mod difference;
mod lost;
mod records;
mod replacement;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use difference::Unshared;
pub use difference::{End, Link};
use jiff::Timestamp;
pub use lost::{LostCable, LostCableChanges, LostCables};
pub use records::{HEADING, Record};
pub use replacement::Replacement;
use weft_fabric::{PortKey, PortRef, Topology};
use weft_mad::{Guid, LinkRate};

use crate::naming::{NameCounts, NameError, Named, Names};

/// Cloning is cheap.
#[derive(Clone, Default)]
pub struct Cabling {
    /// Empty until the SM has seen the subnet.
    topology: Topology,
    name_counts: Arc<NameCounts>,
    lost: LostCables,
}

/// How the cabling has changed.
#[derive(Default)]
pub struct CablingChange {
    /// Each cable with its ends in the earlier topology.
    pub gone: Vec<(Link, [PortRef; 2])>,
    /// Each cable with its former rate, if it was missing.
    pub come: Vec<(Link, Option<LinkRate>)>,
    /// The cables that have another rate, each with the former one.
    pub retrained: Vec<(Link, LinkRate)>,
    pub gone_nodes: BTreeSet<Guid>,
    pub come_nodes: BTreeSet<Guid>,
    pub replacements: Vec<Replacement>,
}

impl Cabling {
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    pub fn names(&self) -> Names<'_> {
        self.name_counts.names(&self.topology)
    }

    pub fn lost(&self) -> &LostCables {
        &self.lost
    }

    /// The topology with the missing nodes and cables.
    pub fn whole(&self) -> Topology {
        absent::restore(&self.topology, self.lost.all().iter().map(|cable| &cable.link))
    }

    /// Whether the two are clones of each other, and so are equal.
    pub fn shares_all_with(&self, other: &Self) -> bool {
        self.topology.unshared_nodes(&other.topology).next().is_none() && self.lost.changes_to(&other.lost).is_empty()
    }

    /// Takes the master's knowledge, which was `former` at the last call, in place of this.
    ///
    /// A master that first saw the subnet later than this SM cannot know what went before. Only its changes count then.
    pub fn follow_master(&mut self, topology: &Topology, former: &LostCables, lost: &LostCables, now: Timestamp) {
        if self.lost.known_since.is_none_or(|own| lost.known_since.is_some_and(|masters| masters <= own)) {
            return self.adopt(topology, lost.clone());
        }
        self.follow(topology, now);
        let former = if former.known_since == lost.known_since { former.clone() } else { LostCables::default() };
        self.lost.apply(LostCableChanges { known_since: None, ..former.changes_to(lost) });
    }

    /// Gives a standby that knows nothing a cabling to compare with, in case it never gets a replica.
    pub fn start_from(&mut self, topology: &Topology) {
        if self.topology.node_count() == 0 {
            self.adopt(topology, self.lost.clone());
        }
    }

    /// Names the nodes of a later topology. A name that has become shared since then is printed without its GUID.
    pub fn names_in<'a>(&'a self, topology: &'a Topology) -> Names<'a> {
        self.name_counts.names(topology)
    }

    fn adopt(&mut self, topology: &Topology, lost: LostCables) {
        if topology.unshared_nodes(&self.topology).next().is_some() {
            Arc::make_mut(&mut self.name_counts).follow(&self.topology, topology);
        }
        self.topology = topology.clone();
        self.lost = lost;
    }

    /// Moves on to `topology`. The first topology is no change.
    pub fn follow(&mut self, topology: &Topology, now: Timestamp) -> CablingChange {
        let earlier = self.topology.clone();
        self.lost.known_since.get_or_insert(now);
        if earlier.node_count() == 0 {
            self.adopt(topology, self.lost.clone());
            return CablingChange::default();
        }
        let old = Unshared::of(&earlier, topology);
        let new = Unshared::of(topology, &earlier);
        let gone = Vec::from_iter(old.cables_not_in(&new).map(|ends| (Link::new(&self.names(), ends), ends)));
        self.adopt(topology, self.lost.clone());
        let names = self.names();
        let come = Vec::from_iter(new.cables_not_in(&old).map(|ends| Link::new(&names, ends)));
        let retrained = new.retrained(&old).map(|(ends, former)| (Link::new(&names, ends), former)).collect();
        let come_nodes = BTreeSet::from_iter(new.nodes_not_in(&old));

        for (link, _) in &gone {
            self.lost.add(Arc::new(LostCable { link: link.clone(), since: now }));
        }
        let mut unknown_nodes = come_nodes.clone();
        unknown_nodes.retain(|&node| self.lost.of_node(node).next().is_none());
        let replacements = replacement::find(&come, &unknown_nodes, topology, &self.lost);
        for replacement in &replacements {
            replacement.pass_on_cables(topology, &mut self.lost);
        }
        let come = come.into_iter().map(|link| {
            let former_rate = self.note_cable(&link, &unknown_nodes);
            (link, former_rate)
        });
        let come = come.collect();
        CablingChange { gone, come, retrained, gone_nodes: old.nodes_not_in(&new).collect(), come_nodes, replacements }
    }

    /// Forgets the missing cables of the node or port that `name` names, or else all. Returns them.
    pub fn forget(&mut self, name: Option<&str>) -> Result<Vec<Arc<LostCable>>, NameError> {
        let Some(name) = name else { return Ok(self.lost.forget(&self.topology, |_| true)) };
        let whole = self.whole();
        let names = Names::new(&whole);
        let named = names.find(name)?;
        // A host's name stands for all its HCAs, but several switches with one name are not one thing.
        if named.iter().any(|it| whole.node(it.node()).is_switch()) {
            names.find_one(name)?;
        }
        let is_named = |port| named.iter().any(|it: &Named| it.covers(port));
        Ok(self.lost.forget(&self.topology, |key| key.find(&whole).is_some_and(is_named)))
    }

    /// Both ends of the cables of the node or port that `name` names, if it is on the fabric.
    pub fn ports_called(&self, name: &str) -> BTreeSet<PortKey> {
        let named = self.names().find(name).unwrap_or_default();
        let links = named.iter().flat_map(|it| self.topology.links_of(it.node()).filter(|&(near, _)| it.covers(near)));
        links.flat_map(<[_; 2]>::from).map(|port| PortKey::of(&self.topology, port)).collect()
    }

    /// Ends the losses that a new cable explains. Returns the cable's former rate, if it was itself missing.
    ///
    /// A node stays missing if a known node has moved to its port. An unknown node there counts as its replacement.
    fn note_cable(&mut self, link: &Link, unknown_nodes: &BTreeSet<Guid>) -> Option<LinkRate> {
        let former_rate = self.lost.remove(link).map(|lost| lost.link.rate);
        let [one, other] = &link.ends;
        for (end, newcomer) in [(one, other), (other, one)] {
            let is_explained = |far: &End| {
                self.topology.find(far.name.node_guid.0).is_some()
                    || unknown_nodes.contains(&newcomer.name.node_guid.0)
                    || replacement::is_same_switch_port(far, newcomer)
            };
            let explained = self.lost.at(end.name.key()).filter(|(_, far)| is_explained(far));
            for cable in Vec::from_iter(explained.map(|(cable, _)| cable.clone())) {
                self.lost.remove(&cable.link);
            }
        }
        former_rate
    }
}
