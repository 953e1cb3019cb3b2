//! How two topologies differ. Only the nodes that they do not share are looked at.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use weft_api::event::Cable;
use weft_api::names::PortName;
use weft_fabric::{PortKey, PortRef, Topology};
use weft_mad::{Guid, LinkRate};

use crate::naming::Names;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub name: PortName,
    pub is_switch: bool,
}

/// A cable as it was last seen. An HCA's end comes first, and otherwise the end with the lower GUID.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub ends: [End; 2],
    pub rate: LinkRate,
}

impl Link {
    pub fn new(names: &Names<'_>, ends: [PortRef; 2]) -> Self {
        let end = |port: PortRef| End { name: names.port(port), is_switch: names.topology.node(port.node).is_switch() };
        Self { ends: ends.map(end), rate: rate(names.topology, ends) }
    }

    pub fn ports(&self) -> [PortKey; 2] {
        self.ends.each_ref().map(|end| end.name.key())
    }

    pub fn cable(&self, former_rate: Option<LinkRate>) -> Cable {
        Cable {
            rate: Some(self.rate.to_string()),
            former_rate: former_rate.filter(|&former| former != self.rate).map(|former| former.to_string()),
            ..Cable::between(self.ends.iter().map(|end| end.name.clone()))
        }
    }
}

/// The part of one topology that another does not share.
pub(super) struct Unshared<'a> {
    pub topology: &'a Topology,
    nodes: BTreeSet<Guid>,
    cables: BTreeMap<[PortKey; 2], [PortRef; 2]>,
}

impl<'a> Unshared<'a> {
    pub(super) fn of(topology: &'a Topology, other: &Topology) -> Self {
        let ids = Vec::from_iter(topology.unshared_nodes(other).filter(|&id| topology.get(id).is_some()));
        let cables = ids.iter().flat_map(|&id| topology.links_of(id)).filter_map(|(port, _)| ends(topology, port));
        let cables = cables.map(|ends| (ends.map(|port| PortKey::of(topology, port)), ends)).collect();
        Self { topology, nodes: ids.iter().map(|&id| topology.node(id).guid()).collect(), cables }
    }

    pub(super) fn nodes_not_in(&self, other: &Self) -> impl Iterator<Item = Guid> {
        self.nodes.iter().copied().filter(|node| !other.nodes.contains(node))
    }

    pub(super) fn cables(&self) -> impl Iterator<Item = [PortRef; 2]> {
        self.cables.values().copied()
    }

    pub(super) fn cables_not_in(&self, other: &Self) -> impl Iterator<Item = [PortRef; 2]> {
        self.cables.iter().filter(|(ports, _)| !other.cables.contains_key(*ports)).map(|(_, &ends)| ends)
    }

    /// The cables that had another rate in `earlier`, each with that rate.
    pub(super) fn retrained(&self, earlier: &Self) -> impl Iterator<Item = ([PortRef; 2], LinkRate)> {
        let former = |ports| earlier.cables.get(ports).map(|&ends| rate(earlier.topology, ends));
        let kept = self.cables.iter().filter_map(move |(ports, &ends)| Some((ends, former(ports)?)));
        kept.filter(|&(ends, former)| rate(self.topology, ends) != former)
    }
}

/// The ends of the cable in `port`, ordered as in a [`Link`].
pub(super) fn ends(topology: &Topology, port: PortRef) -> Option<[PortRef; 2]> {
    let mut ends = [port, topology.peer(port)?];
    ends.sort_by_key(|&end| (topology.node(end.node).is_switch(), PortKey::of(topology, end)));
    Some(ends)
}

/// The lower of the ends' rates, since they may have been read at different times, or one may hide its extended speed.
fn rate(topology: &Topology, [one, other]: [PortRef; 2]) -> LinkRate {
    std::cmp::min_by_key(topology.rate(one), topology.rate(other), |rate| rate.megabits())
}

impl End {
    /// The node's name without the GUID that follows a shared name.
    pub(super) fn bare_name(&self) -> &str {
        self.name.node.trim_end_matches(&format!(" ({})", self.name.node_guid))
    }
}
