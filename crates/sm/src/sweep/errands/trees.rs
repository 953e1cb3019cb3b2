//! Plans the multicast trees: all of them when the spanning tree moves, and otherwise those whose members changed.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::{MulticastTree, SwitchGraph, SwitchId, Trunk};
use weft_mad::{Lid, PortState};
use weft_routing::multicast::{Member, SpanningTree};

use crate::GroupMember;
use crate::sweep::known::Known;

#[derive(Debug, Default)]
pub struct Trees {
    members: BTreeMap<Lid, Vec<GroupMember>>,
    /// The MLIDs with a member that was out of reach when their tree was planned.
    incomplete: BTreeSet<Lid>,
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
            mlids.append(&mut self.incomplete);
            if previous.as_ref() != Some(&spanning_tree) {
                mlids.extend(self.members.keys());
            }
        }
        for mlid in mlids {
            let members = self.members.get(&mlid).map_or(&[][..], Vec::as_slice);
            let placed: Vec<Member> = members.iter().filter_map(|&member| place(known, member)).collect();
            if placed.len() < members.len() {
                self.incomplete.insert(mlid);
            } else if members.is_empty() {
                self.members.remove(&mlid);
            }
            known.tables.multicast.use_mlid(mlid);
            self.unadopted.insert(mlid, spanning_tree.prune(placed));
        }
        known.tables.multicast.spanning_tree = Some(spanning_tree);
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

fn place(known: &Known, GroupMember { port_guid, receives }: GroupMember) -> Option<Member> {
    let end_port = known.find_port(port_guid)?;
    let on_switch = if known.is_switch(end_port) { end_port } else { known.topology.peer(end_port)? };
    let switch = Some(known.topology.node(on_switch.node)).filter(|node| node.is_switch())?;
    Some(Member { switch: switch.guid(), port: on_switch.number, receives })
}
