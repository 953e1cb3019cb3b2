//! Fits a group's tree to the switches whose MFTs cannot be written.
//!
//! Such a switch keeps its entries. A switch forwards a packet whichever port it came in by, so a packet may be sent into
//! unmanaged switches only if their entries lead out again by no other ISL. Otherwise the packet could loop.

use std::collections::BTreeSet;

use weft_fabric::{MulticastTree, NodeId, PortRef};
use weft_mad::{Guid, PortNum, PortState};
use weft_routing::multicast::{Member, SpanningTree};

use crate::sweep::model::SubnetModel;

/// The tree for `members`, of which the entries on the `unmanaged` switches are those of `held`.
pub(super) fn tree_around(
    model: &SubnetModel,
    unmanaged: &BTreeSet<Guid>,
    spanning_tree: &SpanningTree,
    held: &MulticastTree,
    members: Vec<Member>,
) -> MulticastTree {
    if unmanaged.is_empty() {
        return spanning_tree.prune(members);
    }
    let (behind, mut members): (Vec<_>, Vec<_>) = members.into_iter().partition(|it| unmanaged.contains(&it.switch));
    let mut visited = BTreeSet::new();
    for switch in BTreeSet::from_iter(behind.iter().filter_map(|member| model.topology().find(member.switch))) {
        let way_in = match ways_out(model, held, switch, &mut visited).as_deref() {
            Some([]) => any_way_in(model, held, switch),
            Some(&[port]) => Some(port),
            _ => None,
        };
        // The managed switch's port then acts like that of a host.
        let guid = |port: PortRef| model.topology().node(port.node).guid();
        members.extend(way_in.map(|port| Member { switch: guid(port), port: port.number, receives: true }));
    }
    let kept = held.iter().filter(|(switch, _)| unmanaged.contains(switch));
    spanning_tree.prune(members).iter().filter(|(switch, _)| !unmanaged.contains(switch)).chain(kept).collect()
}

/// The ports of managed switches at which packets arrive that `tree` takes from `start` through unmanaged switches.
/// `None` if `start` has been visited, has no entry, or the entries lead over a link that we no longer know. A link
/// that has been given up may still forward.
fn ways_out(
    model: &SubnetModel,
    tree: &MulticastTree,
    start: NodeId,
    visited: &mut BTreeSet<NodeId>,
) -> Option<Vec<PortRef>> {
    if visited.contains(&start) || tree.ports(model.topology().node(start).guid()).is_empty() {
        return None;
    }
    let mut found = Vec::new();
    let mut pending = vec![start];
    while let Some(switch) = pending.pop() {
        let is_new = visited.insert(switch);
        let ports = tree.ports(model.topology().node(switch).guid());
        let is_unknown = |port: PortRef| {
            port.number != PortNum::MANAGEMENT
                && model.is_attached(port)
                && model.topology().peer(port).is_none()
                && model.info(port).state() == PortState::Active
        };
        if ports.iter().any(|number| is_unknown(switch.port(number))) {
            return None;
        }
        let links = model.topology().links_of(switch).filter(|(near, _)| is_new && ports.contains(near.number));
        for (_, far) in links.filter(|&(_, far)| model.is_switch(far)) {
            if model.is_managed(far) {
                found.push(far);
            } else {
                pending.push(far.node);
            }
        }
    }
    Some(found)
}

/// A port of a managed switch that leads to `switch`. The one that `tree` uses is preferred.
fn any_way_in(model: &SubnetModel, tree: &MulticastTree, switch: NodeId) -> Option<PortRef> {
    let ports = model.topology().links_of(switch).map(|(_, far)| far);
    let is_used = |port: PortRef| tree.ports(model.topology().node(port.node).guid()).contains(port.number);
    ports.filter(|&port| model.is_switch(port) && model.is_managed(port)).min_by_key(|&port| !is_used(port))
}
