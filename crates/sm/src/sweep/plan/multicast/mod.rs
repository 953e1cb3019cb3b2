//! Plans the multicast trees of groups whose members have changed or moved, or that a new spanning tree affects.

mod batches;
mod coverage;
mod inherited_trees;
mod silent_switches;
mod spanning_tree;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use weft_config::Settings;
use weft_fabric::{Endpoint, Mfts, MulticastTree, NodeId, PortRef, Revision, SwitchGraph};
use weft_mad::{Guid, Lid, MftBlock, Moment, PortNum};
use weft_routing::multicast::{Member, SpanningTree};
use weft_subnet::GroupMember;

pub(crate) use self::batches::MftUrgency;
use self::coverage::Coverage;
use self::inherited_trees::{InheritedTree, covers, is_sound};
use self::silent_switches::tree_around;
use self::spanning_tree::SpanningTreeTracker;
pub(crate) use self::spanning_tree::TreeLinks;
use crate::sweep::change_tracking::EndpointCache;
use crate::sweep::model::SubnetModel;

/// How long hosts have to join again, before the inherited trees are replaced by trees of the real members.
const GRACE: Duration = Duration::from_secs(30);

/// Where an endpoint attaches: a switch's node GUID, and a port of that switch.
type AttachPoint = (Guid, PortNum);

#[derive(Clone, Debug, Default)]
pub(crate) struct TreePlan {
    pub coverage: Coverage,
    /// The trees that the switches hold, or are being given. A switch holds no entry that these lack, except in a cell
    /// that is unknown.
    in_force: Mfts,
    /// The trees that are planned and not yet in force, by [`MftUrgency`].
    unwritten: [BTreeMap<Lid, MulticastTree>; 3],
    /// `None` until the first trees are planned.
    spanning_tree: Option<SpanningTree>,
    /// The spanning tree that suits the unicast routes. Another tree is used while one of its ISLs is not Active.
    routed: SpanningTree,
    spanning_tracker: SpanningTreeTracker,
    has_read_mfts: bool,
    inherited: BTreeMap<Lid, InheritedTree>,
    /// The topology that the inherited trees were last checked against.
    inherited_checked: Revision,
    /// The next update puts the inherited groups on the spanning tree.
    replaces_inherited_trees: bool,
    end_of_grace: Option<Moment>,
    members: BTreeMap<Lid, Vec<GroupMember>>,
    /// Where the trees assume each member's port to be, by port GUID. `None` means unreachable.
    attach_points: BTreeMap<Guid, Option<AttachPoint>>,
    endpoints: EndpointCache<(Guid, AttachPoint)>,
    /// The node GUIDs of the switches whose MFTs cannot be written.
    unmanaged: BTreeSet<Guid>,
}

impl TreePlan {
    pub(crate) fn in_force(&self) -> &Mfts {
        &self.in_force
    }

    pub(crate) fn spanning_tree(&self) -> SpanningTree {
        self.spanning_tree.clone().unwrap_or_default()
    }

    /// The spanning tree that the first routing starts from.
    pub(super) fn tree_as_found(&self, graph: &SwitchGraph) -> SpanningTree {
        let tree = self.spanning_tree();
        self.in_force.largest_tree().map_or(tree.clone(), |found| tree.with_isls_of(graph, found))
    }

    pub(crate) fn follow_routes(&mut self, tree: SpanningTree) {
        self.routed = tree;
    }

    /// The inherited groups keep their receivers.
    pub(crate) fn replace_inherited_trees(&mut self) {
        self.replaces_inherited_trees = true;
    }

    /// Whether the switches hold all trees that the spanning tree has changed.
    pub(crate) fn is_repaired(&self, model: &SubnetModel) -> bool {
        !self.has_unwritten(MftUrgency::Repair)
            && self.coverage.incomplete(model).all(|switch| self.coverage.urgent_cells(model, switch).is_empty())
    }

    pub(crate) fn has_read_mfts(&self) -> bool {
        self.has_read_mfts
    }

    /// Adopts the trees that have been `found` in the MFTs, at the start of a term.
    pub(crate) fn inherit(&mut self, model: &SubnetModel, found: Mfts, unread: &BTreeSet<NodeId>) {
        for (mlid, tree) in found.trees() {
            self.inherited.insert(mlid, InheritedTree::new(model, tree.clone(), unread));
            for (switch, _) in tree.iter() {
                self.coverage.extend(switch, MftBlock::number_of(mlid) + 1);
            }
        }
        self.coverage.use_blocks(1);
        self.in_force = found;
        self.spanning_tree = None;
        self.has_read_mfts = true;
    }

    /// Starts the grace period of the inherited trees, unless it has begun. Called once the SA answers joins.
    pub(crate) fn start_grace(&mut self, now: Moment) {
        if !self.inherited.is_empty() {
            self.end_of_grace.get_or_insert(now + GRACE);
        }
    }

    /// When the plan must be updated even without an event, to replace the inherited trees.
    pub(crate) fn next_due(&self) -> Option<Moment> {
        self.end_of_grace
    }

    /// `changes` has all members of each group whose members have changed.
    pub(crate) fn update(
        &mut self,
        model: &SubnetModel,
        settings: &Settings,
        links: &TreeLinks,
        changes: BTreeMap<Lid, Vec<GroupMember>>,
        now: Moment,
    ) {
        let mut changed = BTreeSet::from_iter(changes.keys().copied());
        self.members.extend(changes);
        changed.extend(self.groups_with_moved_members(model));
        let mut repaired = self.groups_to_repair(model, links);
        if self.end_of_grace.take_if(|end| *end <= now).is_some() {
            repaired.extend(std::mem::take(&mut self.inherited).into_keys());
        }
        for &mlid in changed.union(&repaired) {
            self.plan_group(model, mlid, repaired.contains(&mlid));
        }
        self.coverage.update(model, settings);
    }

    /// Follows the links. Returns the groups whose trees may no longer fit them.
    fn groups_to_repair(&mut self, model: &SubnetModel, links: &TreeLinks) -> BTreeSet<Lid> {
        let mut mlids = BTreeSet::new();
        let topology = model.topology();
        let replaces_all = std::mem::take(&mut self.replaces_inherited_trees);
        if self.inherited_checked != topology.revision() || replaces_all {
            self.inherited_checked = topology.revision();
            for (&mlid, inherited) in &mut self.inherited {
                inherited.tree.take_if(|tree| replaces_all || !is_sound(model, &links.excluded, tree));
                mlids.insert(mlid);
            }
        }
        let unmanaged = model.unmanaged().iter().filter(|&&port| model.is_switch(port));
        let unmanaged = BTreeSet::from_iter(unmanaged.map(|port| topology.node(port.node).guid()));
        let has_other_graph = !self.spanning_tracker.has_graph(&links.graph);
        let present = (self.spanning_tree.as_ref(), &self.in_force);
        let update = self.spanning_tracker.update(model, links, &self.routed, present);
        // A tree that leads into unmanaged switches may use an ISL that is not on the spanning tree.
        if unmanaged != self.unmanaged || !unmanaged.is_empty() && has_other_graph {
            self.unmanaged = unmanaged;
            mlids.extend(self.members.keys().copied().chain(self.in_force.trees().map(|(mlid, _)| mlid)));
        }
        if let Some((spanning_tree, affected)) = update {
            let unwritten = self.unwritten.iter().flatten().map(|(&mlid, tree)| (mlid, tree));
            let trees = self.in_force.trees().chain(unwritten);
            mlids.extend(trees.filter(|(_, tree)| affected.includes(tree)).map(|(mlid, _)| mlid));
            // Members that were partitioned from each other may have no tree at all.
            mlids.extend(self.members.keys().filter(|_| affected.includes(&MulticastTree::default())));
            self.spanning_tree = Some(spanning_tree);
        }
        mlids
    }

    fn plan_group(&mut self, model: &SubnetModel, mlid: Lid, is_repair: bool) {
        self.coverage.use_blocks(MftBlock::number_of(mlid) + 1);
        let members = self.members.get(&mlid).map_or(&[][..], Vec::as_slice);
        let mut inherited = self.inherited.get_mut(&mlid);
        let provisional = inherited.iter().flat_map(|inherited| &inherited.receivers);
        let attached = members.iter().chain(provisional).filter_map(|&GroupMember { port_guid, receives }| {
            let (switch, port) =
                (*self.attach_points.entry(port_guid).or_insert_with(|| attach_point(model, port_guid)))?;
            Some(Member { switch, port, receives })
        });
        let attached: Vec<Member> = attached.chain(inherited.iter().flat_map(|it| it.senders())).collect();
        if members.is_empty() {
            self.members.remove(&mlid);
        }
        let mut is_repair = is_repair || self.unwritten[MftUrgency::Repair as usize].contains_key(&mlid);
        if let Some(inherited) = &mut inherited {
            is_repair |= inherited.tree.take_if(|tree| !attached.iter().all(|member| covers(tree, member))).is_some();
            if inherited.tree.is_some() {
                return;
            }
        }
        let held = self.in_force.tree(mlid);
        let tree = tree_around(model, &self.unmanaged, &self.spanning_tree(), &held, attached);
        for unwritten in &mut self.unwritten {
            unwritten.remove(&mlid);
        }
        let urgency = match () {
            () if tree == held => return,
            () if is_repair => MftUrgency::Repair,
            () if tree.intersection(&held) == tree => MftUrgency::Leave,
            () => MftUrgency::Join,
        };
        self.unwritten[urgency as usize].insert(mlid, tree);
    }

    fn groups_with_moved_members(&mut self, model: &SubnetModel) -> Vec<Lid> {
        let values = |endpoint: Endpoint<'_>| Some((endpoint.guid, attach_point_of(model, endpoint.port)?));
        let changes = self.endpoints.refresh(model.topology(), (), values);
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
    attach_point_of(model, model.find_physical_port(port_guid)?)
}

fn attach_point_of(model: &SubnetModel, end_port: PortRef) -> Option<AttachPoint> {
    let on_switch = if model.is_switch(end_port) { end_port } else { model.topology().peer(end_port)? };
    let switch = Some(model.topology().node(on_switch.node)).filter(|node| node.is_switch())?;
    Some((switch.guid(), on_switch.number))
}
