//! Plans the multicast trees: all of them when the spanning tree has changed, and otherwise those whose members have.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::{MulticastTree, SwitchGraph, SwitchId, Trunk};
use weft_mad::{Guid, Lid, PortNum, PortState};
use weft_routing::multicast::{Member, SpanningTree};

use crate::GroupMember;
use crate::sweep::known::Known;

#[derive(Debug, Default)]
pub struct Trees {
    members: BTreeMap<Lid, Vec<GroupMember>>,
    /// Where the trees take each member's port to be: a switch and its port, or out of reach.
    places: BTreeMap<Guid, Option<(Guid, PortNum)>>,
    is_in_doubt: bool,
    /// Planned, but not yet given to the switches.
    pub unadopted: BTreeMap<Lid, MulticastTree>,
}

impl Trees {
    pub fn doubt(&mut self) {
        self.is_in_doubt = true;
    }

    pub fn plan(&mut self, known: &mut Known, changes: BTreeMap<Lid, Vec<GroupMember>>) {
        let mut mlids: BTreeSet<Lid> = changes.keys().copied().collect();
        self.members.extend(changes);
        let previous = known.tables.multicast.spanning_tree.clone();
        let mut spanning_tree = previous.clone().unwrap_or_default();
        if std::mem::take(&mut self.is_in_doubt) || previous.is_none() {
            spanning_tree = span(known, &spanning_tree);
            mlids.extend(self.groups_with_moved_members(known));
            if previous.as_ref() != Some(&spanning_tree) {
                mlids.extend(self.members.keys());
            }
        }
        for mlid in mlids {
            let members = self.members.get(&mlid).map_or(&[][..], Vec::as_slice);
            let placed = members.iter().filter_map(|&GroupMember { port_guid, receives }| {
                let (switch, port) = (*self.places.entry(port_guid).or_insert_with(|| place(known, port_guid)))?;
                Some(Member { switch, port, receives })
            });
            self.unadopted.insert(mlid, spanning_tree.prune(placed));
            if members.is_empty() {
                self.members.remove(&mlid);
            }
            known.tables.multicast.use_mlid(mlid);
        }
        known.tables.multicast.spanning_tree = Some(spanning_tree);
    }

    fn groups_with_moved_members(&mut self, known: &Known) -> Vec<Lid> {
        let moved = self.places.extract_if(.., |&guid, former| place(known, guid) != *former);
        let moved: BTreeSet<Guid> = moved.map(|(guid, _)| guid).collect();
        let has_moved = |member: &GroupMember| moved.contains(&member.port_guid);
        let groups = self.members.iter().take_while(|_| !moved.is_empty());
        groups.filter(|(_, members)| members.iter().any(has_moved)).map(|(&mlid, _)| mlid).collect()
    }
}

/// Only over Active trunks, so that a tree never moves to one that drops its packets.
fn span(known: &Known, previous: &SpanningTree) -> SpanningTree {
    let (topology, graph) = (&known.topology, SwitchGraph::new(&known.topology));
    let is_usable = |switch: SwitchId, trunk: &Trunk| {
        let node = graph.node(switch);
        known.info(node.port(trunk.port)).state() == PortState::Active
            && known.tables.multicast.can_forward(topology.node(node))
    };
    let has_hosts = |switch| topology.links_of(graph.node(switch)).any(|(_, far)| !known.is_switch(far));
    SpanningTree::new(&graph, is_usable, &graph.switches().map(has_hosts).collect::<Vec<_>>(), previous)
}

fn place(known: &Known, port_guid: Guid) -> Option<(Guid, PortNum)> {
    let end_port = known.find_port(port_guid)?;
    let on_switch = if known.is_switch(end_port) { end_port } else { known.topology.peer(end_port)? };
    let switch = Some(known.topology.node(on_switch.node)).filter(|node| node.is_switch())?;
    Some((switch.guid(), on_switch.number))
}
