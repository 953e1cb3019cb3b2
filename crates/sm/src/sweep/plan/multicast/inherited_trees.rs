//! Multicast trees that were found in the MFTs at a takeover. Each serves its group while the hosts join again.

use std::collections::BTreeSet;

use weft_fabric::{MulticastTree, NodeId, PortRef};
use weft_mad::{Guid, PortNum, PortState};
use weft_routing::multicast::Member;
use weft_subnet::GroupMember;
use weft_subnet::excluded::ExcludedLinks;

use super::spanning_tree::takes_new_trees;
use crate::sweep::model::SubnetModel;

#[derive(Clone, Debug)]
pub(crate) struct InheritedTree {
    /// The tree as it was found. `None` once we have had to replace it with our own.
    pub tree: Option<MulticastTree>,
    /// The ports that the tree led to. They count as members for the time being.
    pub receivers: Vec<GroupMember>,
    /// A send-only member has no MFT entry, so any HCA on these switches may be one.
    senders: Vec<Guid>,
}

impl InheritedTree {
    /// Every HCA on an `unread` switch counts as a member, since it may have been one. A non-member drops the packets.
    pub(crate) fn new(model: &SubnetModel, tree: MulticastTree, unread: &BTreeSet<NodeId>) -> Self {
        let unseen =
            unread.iter().flat_map(|&switch| model.topology().links_of(switch)).map(|(egress_port, _)| egress_port);
        let end_ports =
            egress_ports(model, &tree).chain(unseen).filter_map(|egress_port| receiver_at(model, egress_port));
        let receivers =
            end_ports.map(|port| GroupMember { port_guid: model.topology().port(port).guid, receives: true });
        let senders = switches(model, &tree)
            .filter(|&switch| model.has_hcas(switch))
            .map(|switch| model.topology().node(switch).guid());
        Self { receivers: receivers.collect(), senders: senders.collect(), tree: Some(tree) }
    }

    pub(crate) fn senders(&self) -> impl Iterator<Item = Member> {
        self.senders.iter().map(|&switch| Member { switch, port: PortNum::MANAGEMENT, receives: false })
    }
}

/// Whether a sound `tree` already serves this member.
pub(crate) fn covers(tree: &MulticastTree, member: &Member) -> bool {
    let egress_ports = tree.ports(member.switch);
    if member.receives { egress_ports.contains(member.port) } else { !egress_ports.is_empty() }
}

/// Whether the tree's ISLs are usable and form no loop, and a packet from any of its switches reaches all receivers.
/// An egress port that leads nowhere does no harm.
pub(crate) fn is_sound(model: &SubnetModel, excluded: &ExcludedLinks, tree: &MulticastTree) -> bool {
    let far_switch = |egress_port| model.topology().peer(egress_port).filter(|&far| model.is_switch(far));
    let isls = Vec::from_iter(
        egress_ports(model, tree).filter_map(|egress_port| Some((egress_port, far_switch(egress_port)?))),
    );
    let receiving =
        BTreeSet::from_iter(egress_ports(model, tree).filter(|&it| receiver_at(model, it).is_some()).map(|it| it.node));
    let dead_end = || {
        egress_ports(model, tree)
            .find(|&egress_port| far_switch(egress_port).is_none())
            .map(|egress_port| egress_port.node)
    };
    let Some(hub) = receiving.first().copied().or_else(dead_end) else { return false };

    // On a tree, whatever reaches the hub also reaches all that the hub does.
    let from_hub = reached(hub, isls.iter().map(|(near, far)| (near.node, far.node)).collect());
    let to_hub = reached(hub, isls.iter().map(|(near, far)| (far.node, near.node)).collect());
    let links = BTreeSet::from_iter(isls.iter().map(|&(near, far)| near.min(far)));
    let touched = BTreeSet::from_iter(switches(model, tree).chain(isls.iter().map(|(_, far)| far.node)));
    isls.iter().all(|&(near, far)| takes_new_trees(model, excluded, near) && takes_new_trees(model, excluded, far))
        && receiving.is_subset(&from_hub)
        && switches(model, tree).all(|switch| to_hub.contains(&switch))
        && links.len() < touched.len()
}

fn reached(start: NodeId, mut steps: Vec<(NodeId, NodeId)>) -> BTreeSet<NodeId> {
    steps.sort_unstable();
    let mut found = BTreeSet::from([start]);
    let mut pending = vec![start];
    while let Some(at) = pending.pop() {
        let onward = steps[steps.partition_point(|&(from, _)| from < at)..].iter().take_while(|&&(from, _)| from == at);
        for &(_, to) in onward {
            let is_new = found.insert(to);
            if is_new {
                pending.push(to);
            }
        }
    }
    found
}

/// The tree's switches that are still on the fabric.
fn switches(model: &SubnetModel, tree: &MulticastTree) -> impl Iterator<Item = NodeId> {
    tree.iter().filter_map(|(guid, _)| model.topology().find(guid)).filter(|&id| model.topology().node(id).is_switch())
}

fn egress_ports(model: &SubnetModel, tree: &MulticastTree) -> impl Iterator<Item = PortRef> {
    switches(model, tree).flat_map(|id| {
        let switch = model.topology().node(id);
        tree.ports(switch.guid()).iter().filter(|&number| switch.has_port(number)).map(move |number| id.port(number))
    })
}

/// The end port that an MFT entry delivers to. An HCA whose link has restarted has left its groups.
fn receiver_at(model: &SubnetModel, egress_port: PortRef) -> Option<PortRef> {
    if egress_port.number == PortNum::MANAGEMENT {
        return Some(egress_port);
    }
    model
        .topology()
        .peer(egress_port)
        .filter(|&far| !model.is_switch(far) && model.info(far).state() == PortState::Active)
}
