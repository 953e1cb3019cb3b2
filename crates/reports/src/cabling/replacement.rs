//! Recognises a switch that has taken the place of a missing one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_api::names::{NodeName, PortName};
use weft_fabric::Topology;
use weft_mad::Guid;

use super::{End, Link, LostCable, LostCables};

#[derive(Debug)]
pub struct Replacement {
    pub old: NodeName,
    pub new: NodeName,
}

/// An unknown switch replaces the missing switch that most of its neighbors' ports used to lead to.
pub(super) fn find(
    come: &[Link],
    unknown_nodes: &BTreeSet<Guid>,
    topology: &Topology,
    lost: &LostCables,
) -> Vec<Replacement> {
    let mut cable_counts: BTreeMap<(NodeName, NodeName), usize> = BTreeMap::new();
    for Link { ends: [one, other], .. } in come {
        for (new, neighbor) in [(one, other), (other, one)] {
            if !new.is_switch || !unknown_nodes.contains(&new.name.node_guid.0) {
                continue;
            }
            for (_, old) in lost.at(neighbor.name.key()) {
                if old.is_switch && topology.find(old.name.node_guid.0).is_none() {
                    *cable_counts.entry((old.name.node_name(), new.name.node_name())).or_default() += 1;
                }
            }
        }
    }
    let mut candidates = Vec::from_iter(cable_counts);
    candidates.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let mut matched = BTreeSet::new();
    let mut replacements = Vec::new();
    for ((old, new), _) in candidates {
        if !matched.contains(&old.node_guid) && !matched.contains(&new.node_guid) {
            matched.extend([old.node_guid, new.node_guid]);
            replacements.push(Replacement { old, new });
        }
    }
    replacements
}

/// Whether the ends differ only in their switches' GUIDs. A silent neighbor keeps an old switch in the subnet until its
/// replacement is no longer unknown.
pub(super) fn is_same_switch_port(old: &End, new: &End) -> bool {
    old.is_switch && new.is_switch && (old.bare_name(), old.name.port) == (new.bare_name(), new.name.port)
}

impl Replacement {
    /// Makes the old switch's cables count as the new one's, so that those which are not plugged in yet stay missing.
    pub(super) fn pass_on_cables(&self, topology: &Topology, lost: &mut LostCables) {
        for cable in Vec::from_iter(lost.of_node(self.old.node_guid.0).map(|(cable, _)| cable.clone())) {
            lost.remove(&cable.link);
            let mut link = cable.link.clone();
            for end in link.ends.iter_mut().filter(|end| end.name.node_guid == self.old.node_guid) {
                end.name = PortName::new(self.new.node.clone(), self.new.node_guid, end.name.port);
            }
            link.ends.sort_by_key(|end| (end.is_switch, end.name.key()));
            let [one, other] = link.ports();
            if one.peer(topology).is_none_or(|far| far == other) || other.peer(topology).is_none() {
                lost.add(Arc::new(LostCable { link, since: cable.since }));
            }
        }
    }
}
