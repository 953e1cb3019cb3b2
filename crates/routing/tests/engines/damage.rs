//! How much `auto` moves after small damage to a fabric that is not a tree.

use weft_fabric::shapes::{damaged, dragonfly, irregular, torus};
use weft_fabric::{Lfts, SwitchId, Topology};
use weft_mad::Lid;
use weft_routing::{Engine, Routes, verify};

use crate::subnet::Subnet;

fn fabrics() -> [Topology; 4] {
    [
        damaged(dragonfly(6, 3, 1), 0.02, 1),
        torus(&[4, 4, 4], 1),
        damaged(torus(&[8, 8], 1), 0.05, 2),
        irregular(60, 1, 3),
    ]
}

/// The routes of `tables` that no longer arrive on `rest`.
fn broken_routes(rest: &Subnet, tables: &Lfts) -> usize {
    let next =
        |at: SwitchId, lid: Lid| Some(rest.graph.isls(at).iter().find(|isl| isl.port == tables.port(at, lid))?.to);
    let mut broken = 0;
    for (lid, destination) in rest.lids() {
        for start in rest.graph.switches() {
            let mut route = std::iter::successors(Some(start), |&at| next(at, lid));
            broken += usize::from(!route.any(|at| at == destination.switch));
        }
    }
    broken
}

/// Returns the repaired routes, and the number of entries that moved.
fn assert_moves_little(rest: &Subnet, before: &Routes, damage: &str) -> (Routes, usize) {
    let after = rest.follow(Engine::Auto, before);
    assert_eq!(verify(&rest.graph, &rest.destinations, &after), Ok(()), "{damage}");
    let tables = before.tables.reshaped(&rest.graph, rest.top);
    let moved = rest.moved(&tables, &after.tables).len();
    let broken = broken_routes(rest, &tables);
    assert!(moved <= 3 * broken, "{damage}: {moved} entries moved for {broken} broken routes");
    (after, moved)
}

#[test]
fn a_lost_isl_moves_at_most_three_times_the_routes_that_crossed_it() {
    for topology in fabrics() {
        let whole = Subnet::new(topology, 0);
        let before = whole.fresh(Engine::Auto);
        for cable in whole.isls().into_iter().step_by(5) {
            assert_moves_little(&whole.without(cable), &before, &format!("{cable:?}"));
        }
    }
}

#[test]
fn two_lost_switches_move_at_most_three_times_the_routes_that_crossed_them() {
    for topology in fabrics() {
        let whole = Subnet::new(topology, 0);
        let before = whole.fresh(Engine::Auto);
        let guids = whole.graph.guids();
        // Without its root, the multicast tree falls into the most pieces.
        let root = before.tree.root_of(guids[0]).unwrap();
        let with_root = guids.iter().step_by(7).map(|&other| (root, other));
        let apart = guids.iter().copied().zip(guids[guids.len() / 2..].iter().copied()).step_by(3);
        for (one, other) in with_root.chain(apart).filter(|(one, other)| one != other) {
            assert_moves_little(
                &whole.without_switch(one).without_switch(other),
                &before,
                &format!("{one} and {other}"),
            );
        }
    }
}

/// The dependency graph of this fabric is too large to be built again within the step limit.
#[test]
fn a_large_dragonfly_moves_little_when_it_loses_two_switches_and_gets_one_back() {
    let whole = Subnet::new(damaged(dragonfly(12, 6, 1), 0.01, 1), 0);
    let before = whole.fresh(Engine::Auto);
    let guids = whole.graph.guids();
    let without_one = whole.without_switch(before.tree.root_of(guids[0]).unwrap());
    let without_two = without_one.without_switch(guids[guids.len() - 2]);
    let (repaired, moved) = assert_moves_little(&without_two, &before, "two switches");

    let after = without_one.follow(Engine::Auto, &repaired);
    assert_eq!(verify(&without_one.graph, &without_one.destinations, &after), Ok(()));
    let moved_again = without_two.moved(&repaired.tables, &after.tables.reshaped(&without_two.graph, whole.top)).len();
    assert!(moved_again <= 3 * moved, "{moved_again} entries moved for the return, and {moved} for the loss");
}
