//! Plans the multicast trees of groups whose members have changed or moved, or that a new spanning tree affects.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use weft_fabric::{MulticastTree, NodeId, PortRef};
use weft_mad::{Guid, Lid, Moment, PortNum};
use weft_routing::multicast::{Member, SpanningTree};
use weft_subnet::GroupMember;

use super::inherited_trees::{InheritedTree, covers, is_sound};
use super::spanning_tree::SpanningTreeTracker;
use crate::sweep::change_tracking::PortCache;
use crate::sweep::model::SubnetModel;

/// How long hosts have to join again, before the inherited trees are replaced by trees of the real members.
const GRACE: Duration = Duration::from_secs(30);

/// Where an end port attaches: a switch's node GUID, and a port of that switch.
type AttachPoint = (Guid, PortNum);

#[derive(Debug, Default)]
pub(crate) struct TreePlanner {
    inherited: BTreeMap<Lid, InheritedTree>,
    end_of_grace: Option<Moment>,
    /// The groups to plan again, whether or not their members change.
    outdated: BTreeSet<Lid>,
    members: BTreeMap<Lid, Vec<GroupMember>>,
    /// Where the trees assume each member's port to be, by port GUID. `None` means unreachable.
    attach_points: BTreeMap<Guid, Option<AttachPoint>>,
    end_ports: PortCache<(Guid, AttachPoint)>,
    spanning_tracker: SpanningTreeTracker,
    is_stale: bool,
    /// The spanning tree that suits the unicast routes. Another tree is used while one of its ISLs is not Active.
    pub routed: SpanningTree,
    /// The trees that are planned but not yet written.
    pub unwritten: BTreeMap<Lid, MulticastTree>,
}

impl TreePlanner {
    pub(crate) fn mark_stale(&mut self) {
        self.is_stale = true;
    }

    /// Adopts the trees that have just been read from the MFTs.
    pub(crate) fn inherit(&mut self, model: &SubnetModel, unread: &BTreeSet<NodeId>) {
        let found = model.tables.mfts.contents.trees();
        self.inherited = found.map(|(mlid, tree)| (mlid, InheritedTree::new(model, tree.clone(), unread))).collect();
        self.end_of_grace = None;
        self.outdated.extend(std::mem::take(&mut self.unwritten).into_keys());
    }

    /// The grace period begins at the first call after [`Self::inherit`], when the fabric is routed and joins are
    /// answered.
    pub(crate) fn expire_inherited(&mut self, now: Moment) {
        if self.inherited.is_empty() {
            return;
        }
        let end_of_grace = *self.end_of_grace.get_or_insert(now + GRACE);
        if end_of_grace <= now {
            self.outdated.extend(std::mem::take(&mut self.inherited).into_keys());
            self.end_of_grace = None;
        }
    }

    pub(crate) fn next_due(&self) -> Option<Moment> {
        self.end_of_grace
    }

    pub(crate) fn plan(&mut self, model: &mut SubnetModel, changes: BTreeMap<Lid, Vec<GroupMember>>) {
        let mut mlids = std::mem::take(&mut self.outdated);
        mlids.extend(changes.keys());
        self.members.extend(changes);
        mlids.extend(self.groups_with_moved_members(model));
        let was_stale = std::mem::take(&mut self.is_stale);
        if was_stale || model.tables.mfts.spanning_tree.is_none() {
            for (&mlid, inherited) in &mut self.inherited {
                // The steps of a route migration are checked only against the spanning tree, so inherited trees must
                // go.
                inherited.tree.take_if(|tree| model.excluded_links().is_rerouting || !is_sound(model, tree));
                mlids.insert(mlid);
            }
            if let Some((spanning_tree, affected)) = self.spanning_tracker.update(model, &self.routed) {
                let mfts = &mut model.tables.mfts;
                let tree = |mlid| self.unwritten.get(&mlid).cloned().unwrap_or_else(|| mfts.contents.tree(mlid));
                mlids.extend(self.members.keys().filter(|&&mlid| affected.includes(&tree(mlid))));
                mfts.spanning_tree = Some(spanning_tree);
            }
        }
        let spanning_tree = model.tables.mfts.spanning_tree.clone().unwrap_or_default();
        for mlid in mlids {
            let members = self.members.get(&mlid).map_or(&[][..], Vec::as_slice);
            let mut inherited = self.inherited.get_mut(&mlid);
            let provisional = inherited.iter().flat_map(|inherited| &inherited.receivers);
            let attached = members.iter().chain(provisional).filter_map(|&GroupMember { port_guid, receives }| {
                let (switch, port) =
                    (*self.attach_points.entry(port_guid).or_insert_with(|| attach_point(model, port_guid)))?;
                Some(Member { switch, port, receives })
            });
            let attached: Vec<Member> = attached.chain(inherited.iter().flat_map(|it| it.senders())).collect();
            let mut keeps_inherited_tree = false;
            if let Some(inherited) = &mut inherited {
                inherited.tree.take_if(|tree| !attached.iter().all(|member| covers(tree, member)));
                keeps_inherited_tree = inherited.tree.is_some();
            }
            if !keeps_inherited_tree {
                self.unwritten.insert(mlid, spanning_tree.prune(attached));
            }
            if members.is_empty() {
                self.members.remove(&mlid);
            }
            model.tables.mfts.use_mlid(mlid);
        }
    }

    fn groups_with_moved_members(&mut self, model: &SubnetModel) -> Vec<Lid> {
        let values = |port| Some((model.topology.port(port).guid, attach_point_of(model, port)?));
        let changes = self.end_ports.refresh(&model.topology, (), values);
        let mut moved: BTreeSet<Guid> = changes.old.iter().chain(&changes.new).map(|&(guid, _)| guid).collect();
        moved.retain(|guid| self.attach_points.get(guid).is_some_and(|&former| former != attach_point(model, *guid)));
        if moved.is_empty() {
            return Vec::new();
        }
        for guid in &moved {
            self.attach_points.remove(guid);
        }
        let has_moved = |member: &GroupMember| moved.contains(&member.port_guid);
        self.members.iter().filter(|(_, members)| members.iter().any(has_moved)).map(|(&mlid, _)| mlid).collect()
    }
}

fn attach_point(model: &SubnetModel, port_guid: Guid) -> Option<AttachPoint> {
    attach_point_of(model, model.find_port(port_guid)?)
}

fn attach_point_of(model: &SubnetModel, end_port: PortRef) -> Option<AttachPoint> {
    let on_switch = if model.is_switch(end_port) { end_port } else { model.topology.peer(end_port)? };
    let switch = Some(model.topology.node(on_switch.node)).filter(|node| node.is_switch())?;
    Some((switch.guid(), on_switch.number))
}
