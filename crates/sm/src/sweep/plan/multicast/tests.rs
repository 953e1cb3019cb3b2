//! H2 and H3 are on ports 1 and 2 of leaf S1. Ports 3 and 4 of each leaf lead to the spines S4 and S5.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_fabric::{MulticastTree, SwitchGraph, shapes};
use weft_mad::{CapabilityMask, Lid, MftBlock, Moment, PortNum};
use weft_subnet::GroupMember;

use super::MftUrgency::{self, Join, Leave, Repair};
use super::TreeLinks;
use crate::sweep::model::BlockRef;
use crate::sweep::plan::BATCH;
use crate::sweep::plan::fixture::Fixture;

fn mlid(nth: u16) -> Lid {
    Lid(Lid::MIN_MULTICAST.0 + nth)
}

impl Fixture {
    /// Gives each of the `groups` these members, and returns the urgencies of the trees that are unwritten then.
    fn plan_trees(&mut self, groups: impl IntoIterator<Item = u16>, hosts: &[&str]) -> Vec<MftUrgency> {
        let members =
            Vec::from_iter(hosts.iter().map(|host| GroupMember { port_guid: self.guid(host), receives: true }));
        let changes = groups.into_iter().map(|nth| (mlid(nth), members.clone())).collect();
        let links = TreeLinks { graph: Arc::new(SwitchGraph::new(self.model.topology())), excluded: Arc::default() };
        self.plan.trees.update(&self.model, &self.configuration.settings, &links, changes, Moment::START);
        [Repair, Join, Leave].into_iter().filter(|&urgency| self.plan.trees.has_unwritten(urgency)).collect()
    }

    fn store_cells(&mut self, cells: &[BlockRef]) {
        for &at in cells {
            self.model.store_block(at, self.plan.trees.wanted(&self.model, at));
        }
    }

    fn write_batch(&mut self, urgency: MftUrgency) -> Vec<BlockRef> {
        let (batch, first) = self.plan.trees.remove_branches(&self.model, urgency);
        self.store_cells(&first);
        let second = self.plan.trees.add_branches(&self.model, batch);
        self.store_cells(&second);
        [first, second].concat()
    }

    fn tree(&self, nth: u16) -> MulticastTree {
        self.plan.trees.in_force().tree(mlid(nth))
    }

    fn branches(&self, nth: u16, switch: &str) -> Vec<u8> {
        self.tree(nth).ports(self.guid(switch)).iter().map(|port| port.0).collect()
    }

    /// The switches that hold this block of their MFT.
    fn holders(&self, block: u16) -> Vec<String> {
        let holds = |&switch: &_| self.model.unknown_blocks::<MftBlock>(switch, block + 1).is_empty();
        self.model
            .switches()
            .filter(holds)
            .map(|it| self.model.topology().node(it.node).description.to_string())
            .collect()
    }
}

/// A running fabric, on which H0 and H2 are in the first group.
fn running() -> Fixture {
    let mut fixture = Fixture::new(shapes::fat_tree2(4));
    for switch in Vec::from_iter(fixture.model.switches()) {
        fixture.edit_switch(switch, |info| info.set_linear_fdb_top(Lid(14)));
    }
    fixture.plan_trees([0], &["H0", "H2"]);
    for urgency in [Repair, Join, Leave] {
        fixture.write_batch(urgency);
    }
    fixture
}

#[test]
fn a_join_and_a_leave_have_their_urgencies_and_write_only_the_cells_that_change() {
    let mut fixture = running();
    assert_eq!(fixture.plan_trees([0], &["H0", "H2"]), []);
    for (hosts, urgency) in [(&["H0", "H2", "H3"][..], Join), (&["H0", "H3"], Leave)] {
        assert_eq!(fixture.plan_trees([0], hosts), [urgency]);
        assert_eq!(Vec::from_iter(fixture.write_batch(urgency).iter().map(|at| at.port)), [fixture.end_port("S1")]);
    }
    assert!(matches!(fixture.branches(0, "S1")[..], [2, 3 | 4]));
}

#[test]
fn a_lost_isl_is_a_repair_that_removes_old_branches_first_and_adds_none_while_one_may_be_left() {
    let mut fixture = running();
    let old = fixture.tree(0);
    fixture.unplug("S1", fixture.branches(0, "S1")[1]);
    assert_eq!(fixture.plan_trees([], &[]), [Repair]);
    let (batch, _) = fixture.plan.trees.remove_branches(&fixture.model, Repair);
    assert!(fixture.tree(0).intersection(&old) == fixture.tree(0));
    assert_eq!(fixture.branches(0, "S1"), [1]);

    let leaf = fixture.guid("S1");
    let failed = BTreeSet::from([fixture.end_port("S1")]);
    fixture.plan.trees.put_back(&fixture.model, batch, &failed);
    assert!(fixture.tree(0).ports(leaf) == old.ports(leaf) && !fixture.plan.trees.is_repaired(&fixture.model));
    fixture.write_batch(Repair);
    assert!(fixture.tree(0).ports(leaf) != old.ports(leaf) && fixture.plan.trees.is_repaired(&fixture.model));
    assert_eq!(fixture.branches(0, "S1").len(), 2);
}

#[test]
fn joins_are_written_in_batches_from_the_lowest_mlid_and_repairs_all_at_once() {
    let mut fixture = running();
    let written = |fixture: &Fixture| fixture.plan.trees.in_force().trees().filter(|(_, it)| !it.is_empty()).count();
    fixture.plan_trees(1..400, &["H0", "H2"]);
    fixture.write_batch(Join);
    assert_eq!(written(&fixture), 1 + BATCH / 4);
    fixture.plan_trees([0], &["H0", "H2", "H3"]);
    fixture.write_batch(Join);
    assert!(fixture.branches(0, "S1").contains(&2) && fixture.tree(399).is_empty());

    fixture.unplug("S1", fixture.branches(1, "S1")[1]);
    assert_eq!(fixture.plan_trees([], &[]), [Repair]);
    fixture.write_batch(Repair);
    assert_eq!((written(&fixture), fixture.plan_trees([], &[])), (400, vec![]));
}

#[test]
fn a_new_block_goes_to_its_tree_first_then_to_the_other_leaves_and_never_to_an_unused_spine() {
    let mut fixture = running();
    fixture.plan_trees([MftBlock::MLIDS], &["H2", "H3"]);
    fixture.write_batch(Join);
    assert_eq!(fixture.holders(1), ["S1"]);
    fixture.write_batch(Leave);
    assert_eq!(fixture.holders(1), ["S0", "S1", "S2", "S3"]);
}

#[test]
fn a_multicast_fdb_top_spares_a_leaf_the_blocks_of_others_and_rises_only_over_written_blocks() {
    let mut fixture = running();
    let [on_tree, other] = ["S1", "S2"].map(|name| fixture.end_port(name));
    for switch in [on_tree, other] {
        fixture.edit_port(switch, |info| info.set_capabilities(CapabilityMask::MULTICAST_FDB_TOP));
    }
    let tops = |it: &Fixture| [on_tree, other].map(|switch| it.plan.trees.coverage.due_top(&it.model, switch));
    fixture.plan_trees([MftBlock::MLIDS], &["H2", "H3"]);
    let (_, cells) = fixture.plan.trees.remove_branches(&fixture.model, Join);
    assert_eq!(tops(&fixture), [None, Some(mlid(31))]);
    fixture.store_cells(&cells);
    assert_eq!(tops(&fixture), [Some(mlid(63)), Some(mlid(31))]);
    fixture.write_batch(Leave);
    assert_eq!(fixture.holders(1), ["S0", "S1", "S3"]);
}

#[test]
fn an_unmanaged_leaf_keeps_its_entries_and_gets_only_the_groups_that_it_has() {
    let mut fixture = running();
    let leaf = fixture.end_port("S1");
    let before = fixture.branches(0, "S1");
    let way_in = fixture.model.topology().peer(leaf.node.port(PortNum(before[1]))).unwrap();
    let spine = fixture.model.topology().node(way_in.node).guid();
    fixture.model.set_unmanaged(["S1", "H2", "H3"].map(|name| fixture.end_port(name)).into());
    fixture.plan_trees([0, 1], &["H0", "H2", "H3", "H7"]);
    let cells = [Repair, Join, Leave].map(|urgency| fixture.write_batch(urgency)).concat();
    assert!(cells.iter().all(|at| at.port != leaf));
    assert_eq!([0, 1].map(|nth| fixture.branches(nth, "S1")), [before, vec![]]);
    assert_eq!([0, 1].map(|nth| fixture.tree(nth).ports(spine).contains(way_in.number)), [true, false]);
    assert!(fixture.branches(0, "S3").contains(&2) && fixture.branches(1, "S3").contains(&2));
}
