//! A multicast tree that was found in the switches, which serves its group while the hosts join again.

use std::collections::BTreeSet;

use weft_fabric::{MulticastTree, NodeId, PortRef};
use weft_mad::{Guid, PortNum, PortState};
use weft_routing::multicast::Member;
use weft_subnet::GroupMember;

use crate::sweep::model::Known;

#[derive(Debug)]
pub struct Inheritance {
    /// As it was found. `None` once one of our own has had to replace it.
    pub tree: Option<MulticastTree>,
    /// The ports that it led to, which are provisional members.
    pub receivers: Vec<GroupMember>,
    /// A send-only member leaves no entry of its own, so any host on these switches may be one.
    senders: Vec<Guid>,
}

impl Inheritance {
    /// Any host on an `unread` switch may have been a member. One that was not drops what it gets.
    pub fn new(known: &Known, tree: MulticastTree, unread: &BTreeSet<NodeId>) -> Self {
        let unseen = unread.iter().flat_map(|&switch| known.topology.links_of(switch)).map(|(exit, _)| exit);
        let end_ports = exits(known, &tree).chain(unseen).filter_map(|exit| receiver_at(known, exit));
        let receivers = end_ports.map(|port| GroupMember { port_guid: known.topology.port(port).guid, receives: true });
        let has_hosts = |&switch: &NodeId| known.topology.links_of(switch).any(|(_, far)| !known.is_switch(far));
        let senders = switches(known, &tree).filter(has_hosts).map(|switch| known.topology.node(switch).guid());
        Self { receivers: receivers.collect(), senders: senders.collect(), tree: Some(tree) }
    }

    pub fn senders(&self) -> impl Iterator<Item = Member> {
        self.senders.iter().map(|&switch| Member { switch, port: PortNum::MANAGEMENT, receives: false })
    }
}

/// Whether a sound `tree` does all that this member needs.
pub fn covers(tree: &MulticastTree, member: &Member) -> bool {
    let exits = tree.ports(member.switch);
    if member.receives { exits.contains(member.port) } else { !exits.is_empty() }
}

/// Its trunks are in use and form no loop, and a packet from any of its switches reaches all its receivers. An exit
/// that leads to nothing does no harm.
pub fn is_sound(known: &Known, tree: &MulticastTree) -> bool {
    let far_switch = |exit| known.topology.peer(exit).filter(|&far| known.is_switch(far));
    let trunks = Vec::from_iter(exits(known, tree).filter_map(|exit| Some((exit, far_switch(exit)?))));
    let receiving =
        BTreeSet::from_iter(exits(known, tree).filter(|&it| receiver_at(known, it).is_some()).map(|it| it.node));
    let dead_end = || exits(known, tree).find(|&exit| far_switch(exit).is_none()).map(|exit| exit.node);
    let Some(hub) = receiving.first().copied().or_else(dead_end) else { return false };

    // On a tree, whatever reaches the hub also reaches all that the hub does.
    let from_hub = reached(hub, trunks.iter().map(|(near, far)| (near.node, far.node)).collect());
    let to_hub = reached(hub, trunks.iter().map(|(near, far)| (far.node, near.node)).collect());
    let cables = BTreeSet::from_iter(trunks.iter().map(|&(near, far)| near.min(far)));
    let touched = BTreeSet::from_iter(switches(known, tree).chain(trunks.iter().map(|(_, far)| far.node)));
    trunks.iter().all(|&(near, far)| takes_new_trees(known, near) && takes_new_trees(known, far))
        && receiving.is_subset(&from_hub)
        && switches(known, tree).all(|switch| to_hub.contains(&switch))
        && cables.len() < touched.len()
}

/// Only an Active trunk does, so that a tree never moves to one that drops its packets.
pub fn carries_multicast(known: &Known, trunk_end: PortRef) -> bool {
    known.info(trunk_end).state() == PortState::Active
        && known.tables.multicast.can_forward(known.topology.node(trunk_end.node))
}

/// One that is kept out carries the routed tree only until routing has replaced that.
pub fn takes_new_trees(known: &Known, trunk_end: PortRef) -> bool {
    carries_multicast(known, trunk_end) && !known.is_kept_out(trunk_end)
}

fn reached(start: NodeId, mut steps: Vec<(NodeId, NodeId)>) -> BTreeSet<NodeId> {
    steps.sort_unstable();
    let (mut found, mut pending) = (BTreeSet::from([start]), vec![start]);
    while let Some(at) = pending.pop() {
        let onward = steps[steps.partition_point(|&(from, _)| from < at)..].iter().take_while(|&&(from, _)| from == at);
        pending.extend(onward.map(|&(_, to)| to).filter(|&to| found.insert(to)));
    }
    found
}

/// Those that are still on the fabric.
fn switches(known: &Known, tree: &MulticastTree) -> impl Iterator<Item = NodeId> {
    tree.iter().filter_map(|(guid, _)| known.topology.find(guid)).filter(|&id| known.topology.node(id).is_switch())
}

fn exits(known: &Known, tree: &MulticastTree) -> impl Iterator<Item = PortRef> {
    switches(known, tree).flat_map(|id| {
        let switch = known.topology.node(id);
        tree.ports(switch.guid()).iter().filter(|&number| switch.has_port(number)).map(move |number| id.port(number))
    })
}

/// A host whose link has restarted has left its groups.
fn receiver_at(known: &Known, exit: PortRef) -> Option<PortRef> {
    if exit.number == PortNum::MANAGEMENT {
        return Some(exit);
    }
    known.topology.peer(exit).filter(|&far| !known.is_switch(far) && known.info(far).state() == PortState::Active)
}
