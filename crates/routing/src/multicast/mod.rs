//! Multicast routing: one spanning tree, of which each group uses the part between its members.

mod centre;
mod follow;
mod inherit;
mod part;
mod prune;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use follow::Detours;
use part::{Link, Part};
pub use prune::Member;
use weft_fabric::{PortSet, SwitchGraph, SwitchId, Trunk};
use weft_mad::{Guid, PortNum};

/// One spanning tree for each connected part of the graph. Every group's tree is a part of it, so no mix of groups can
/// loop.
///
/// Two are equal when every switch has the same trunk to its parent. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpanningTree {
    /// Sorted, and so indexed by [`SwitchId`].
    guids: Arc<[Guid]>,
    places: Arc<[Place]>,
}

/// Where a switch is in its tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Place {
    root: SwitchId,
    depth: u16,
    uplink: Option<Uplink>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Uplink {
    port: PortNum,
    parent: SwitchId,
    parent_port: PortNum,
}

impl SpanningTree {
    /// Grows each tree breadth-first from a centre of the switches that have hosts, and keeps what it can of `previous`.
    ///
    /// `is_usable(switch, trunk)` says whether that end of a trunk may carry multicast; both ends must. `has_hosts` is
    /// indexed by [`SwitchId`].
    pub fn new(
        graph: &SwitchGraph,
        is_usable: impl Fn(SwitchId, &Trunk) -> bool,
        has_hosts: &[bool],
        previous: &Self,
    ) -> Self {
        let mut places = Vec::from_iter(graph.switches().map(|root| Place { root, depth: 0, uplink: None }));
        for part in Part::split(graph, is_usable) {
            let guids = Vec::from_iter(part.switches.iter().map(|switch| graph.guids()[switch.index()]));
            let targets = Vec::from_iter((0..guids.len()).filter(|&at| has_hosts[part.switches[at].index()]));
            let root = centre::choose(&part, &targets, previous.main_root(&guids));
            let was_uplink = |at: usize, link: &Link| previous.has_uplink(guids[at], link, guids[link.to]);
            grow(&part, root, was_uplink, &mut places);
        }
        Self { guids: graph.guids().clone(), places: places.into() }
    }

    /// The switch at the top of the tree that `switch` is in. Both are node GUIDs.
    pub fn root_of(&self, switch: Guid) -> Option<Guid> {
        self.find(switch).map(|switch| self.guid(self.place(switch).root))
    }

    /// For each switch of the graph that it was made for, the ports whose trunks are on the tree.
    pub fn ports(&self) -> Vec<PortSet> {
        let mut ports = vec![PortSet::default(); self.places.len()];
        for (switch, up) in self.places.iter().enumerate().filter_map(|(at, place)| Some((at, place.uplink?))) {
            ports[switch].insert(up.port);
            ports[up.parent.index()].insert(up.parent_port);
        }
        ports
    }

    fn find(&self, guid: Guid) -> Option<SwitchId> {
        self.guids.binary_search(&guid).ok().map(|rank| SwitchId(rank as u16))
    }

    fn guid(&self, switch: SwitchId) -> Guid {
        self.guids[switch.index()]
    }

    fn place(&self, switch: SwitchId) -> Place {
        self.places[switch.index()]
    }

    /// The index of the root among the sorted `switches` that has most of them below it. A spine that is coming up is
    /// a tree of its own at first, and must not take over the tree that it joins.
    fn main_root(&self, switches: &[Guid]) -> Option<usize> {
        let mut sizes = BTreeMap::<usize, usize>::new();
        for root in switches.iter().filter_map(|&switch| switches.binary_search(&self.root_of(switch)?).ok()) {
            *sizes.entry(root).or_default() += 1;
        }
        sizes.into_iter().max_by_key(|&(root, size)| (size, Reverse(root))).map(|(root, _)| root)
    }

    fn has_uplink(&self, switch: Guid, link: &Link, parent: Guid) -> bool {
        let uplink = self.find(switch).and_then(|switch| self.place(switch).uplink);
        uplink.is_some_and(|up| (up.port, self.guid(up.parent), up.parent_port) == (link.port, parent, link.to_port))
    }
}

/// Gives each switch of `part` an uplink that is on a shortest way to `root`.
fn grow(part: &Part, root: usize, was_uplink: impl Fn(usize, &Link) -> bool, places: &mut [Place]) {
    let distances = part.distances_from(root);
    let mut nearest_first = Vec::from_iter(0..distances.len());
    nearest_first.sort_by_key(|&at| distances[at].hops);
    // The rate of the slowest trunk between each switch and the root.
    let mut rates = vec![u32::MAX; distances.len()];
    for at in nearest_first {
        let depth = distances[at].hops;
        let rate_by = |link: &Link| rates[link.to].min(link.megabits);
        let ways = part.links[at].iter().filter(|link| distances[link.to].hops < depth);
        let way =
            ways.max_by_key(|link| (was_uplink(at, link), rate_by(link), link.megabits, Reverse((link.to, link.port))));
        rates[at] = way.map_or(u32::MAX, rate_by);
        let uplink =
            way.map(|link| Uplink { port: link.port, parent: part.switches[link.to], parent_port: link.to_port });
        places[part.switches[at].index()] = Place { root: part.switches[root], depth, uplink };
    }
}
