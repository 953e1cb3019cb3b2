//! Plans the multicast trees: those whose members have changed or moved, and those that a new spanning tree touches.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use weft_fabric::{MulticastTree, NodeId, PortRef};
use weft_mad::{Guid, Lid, Moment, PortNum};
use weft_routing::multicast::{Member, SpanningTree};
use weft_subnet::GroupMember;

use super::inherited_trees::{Inheritance, covers, is_sound};
use super::spanning_tree::Spanner;
use crate::sweep::model::Known;
use crate::sweep::change_tracking::Watch;

/// How long hosts have to join again, before the trees that were found make way for those of the real members.
const GRACE: Duration = Duration::from_secs(30);

/// A switch's node GUID, and its port.
type Place = (Guid, PortNum);

#[derive(Debug, Default)]
pub struct Trees {
    inherited: BTreeMap<Lid, Inheritance>,
    end_of_grace: Option<Moment>,
    /// To be planned again, whether or not their members change.
    outdated: BTreeSet<Lid>,
    members: BTreeMap<Lid, Vec<GroupMember>>,
    /// Where the trees take each member's port to be. `None` is out of reach.
    places: BTreeMap<Guid, Option<Place>>,
    end_ports: Watch<(Guid, Place)>,
    spanner: Spanner,
    is_in_doubt: bool,
    /// The spanning tree that suits the unicast routes. While a trunk of it is not Active, another stands in.
    pub routed: SpanningTree,
    /// Planned, but not yet given to the switches.
    pub unadopted: BTreeMap<Lid, MulticastTree>,
}

impl Trees {
    pub fn doubt(&mut self) {
        self.is_in_doubt = true;
    }

    /// Takes on the trees that have just been read from the switches.
    pub fn inherit(&mut self, known: &Known, unread: &BTreeSet<NodeId>) {
        let found = known.tables.multicast.contents.trees();
        self.inherited = found.map(|(mlid, tree)| (mlid, Inheritance::new(known, tree.clone(), unread))).collect();
        self.end_of_grace = None;
        self.outdated.extend(std::mem::take(&mut self.unadopted).into_keys());
    }

    /// The grace begins at the first call after [`Self::inherit`]: by then the fabric is routed, and joins are answered.
    pub fn keep_time(&mut self, now: Moment) {
        if !self.inherited.is_empty() && *self.end_of_grace.get_or_insert(now + GRACE) <= now {
            self.outdated.extend(std::mem::take(&mut self.inherited).into_keys());
            self.end_of_grace = None;
        }
    }

    pub fn next_due(&self) -> Option<Moment> {
        self.end_of_grace
    }

    pub fn plan(&mut self, known: &mut Known, changes: BTreeMap<Lid, Vec<GroupMember>>) {
        let mut mlids = std::mem::take(&mut self.outdated);
        mlids.extend(changes.keys());
        self.members.extend(changes);
        mlids.extend(self.groups_with_moved_members(known));
        if std::mem::take(&mut self.is_in_doubt) || known.tables.multicast.spanning_tree.is_none() {
            for (&mlid, inheritance) in &mut self.inherited {
                // The steps of a move allow only for the spanning tree.
                inheritance.tree.take_if(|tree| known.kept_out().is_moving || !is_sound(known, tree));
                mlids.insert(mlid);
            }
            if let Some((spanning_tree, touched)) = self.spanner.follow(known, &self.routed) {
                let multicast = &mut known.tables.multicast;
                let tree = |mlid| self.unadopted.get(&mlid).cloned().unwrap_or_else(|| multicast.contents.tree(mlid));
                mlids.extend(self.members.keys().filter(|&&mlid| touched.includes(&tree(mlid))));
                multicast.spanning_tree = Some(spanning_tree);
            }
        }
        let spanning_tree = known.tables.multicast.spanning_tree.clone().unwrap_or_default();
        for mlid in mlids {
            let members = self.members.get(&mlid).map_or(&[][..], Vec::as_slice);
            let mut inheritance = self.inherited.get_mut(&mlid);
            let provisional = inheritance.iter().flat_map(|inheritance| &inheritance.receivers);
            let placed = members.iter().chain(provisional).filter_map(|&GroupMember { port_guid, receives }| {
                let (switch, port) = (*self.places.entry(port_guid).or_insert_with(|| place(known, port_guid)))?;
                Some(Member { switch, port, receives })
            });
            let placed: Vec<Member> = placed.chain(inheritance.iter().flat_map(|it| it.senders())).collect();
            let stands = inheritance.as_mut().is_some_and(|inheritance| {
                inheritance.tree.take_if(|tree| !placed.iter().all(|member| covers(tree, member)));
                inheritance.tree.is_some()
            });
            if !stands {
                self.unadopted.insert(mlid, spanning_tree.prune(placed));
            }
            if members.is_empty() {
                self.members.remove(&mlid);
            }
            known.tables.multicast.use_mlid(mlid);
        }
    }

    fn groups_with_moved_members(&mut self, known: &Known) -> Vec<Lid> {
        let facts = |port| Some((known.topology.port(port).guid, place_of(known, port)?));
        let changes = self.end_ports.refresh(&known.topology, (), facts);
        let mut moved: BTreeSet<Guid> = changes.old.iter().chain(&changes.new).map(|&(guid, _)| guid).collect();
        moved.retain(|guid| self.places.get(guid).is_some_and(|&former| former != place(known, *guid)));
        moved.iter().for_each(|guid| _ = self.places.remove(guid));
        let has_moved = |member: &GroupMember| moved.contains(&member.port_guid);
        let groups = self.members.iter().take_while(|_| !moved.is_empty());
        groups.filter(|(_, members)| members.iter().any(has_moved)).map(|(&mlid, _)| mlid).collect()
    }
}

fn place(known: &Known, port_guid: Guid) -> Option<Place> {
    place_of(known, known.find_port(port_guid)?)
}

fn place_of(known: &Known, end_port: PortRef) -> Option<Place> {
    let on_switch = if known.is_switch(end_port) { end_port } else { known.topology.peer(end_port)? };
    let switch = Some(known.topology.node(on_switch.node)).filter(|node| node.is_switch())?;
    Some((switch.guid(), on_switch.number))
}
