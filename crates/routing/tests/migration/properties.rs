//! What every migration must satisfy, and which changes must lose no packet.

use weft_fabric::shapes::{damaged, dragonfly, fat_tree2, fat_tree3, irregular, torus};
use weft_fabric::{Lfts, Topology};
use weft_routing::multicast::SpanningTree;
use weft_routing::{Engine, MigrationPlan, MigrationStep, PacketLoss, Routes, changed_entries};

use crate::brute_force::delivers;
use crate::changes::{Change, changes, four_tiers, verified};
use crate::checker::{Fault, check, check_mixes};
use crate::fabrics::Generator;
use crate::subnet::Subnet;

fn fresh(subnet: &Subnet, engine: Engine) -> Routes {
    verified(subnet, engine, &Routes::default()).unwrap()
}

fn tables_of(steps: impl Iterator<Item = MigrationStep>) -> impl Iterator<Item = Lfts> {
    steps.filter_map(|step| if let MigrationStep::Tables(tables) = step { Some(tables) } else { None })
}

/// Up/Down routes on a ring, from the root at switch 0 to the root opposite it. At most 10 switches have a LID.
fn root_moves_across_a_ring(size: usize) -> (Subnet, Change) {
    let mut subnet = Subnet::new(torus(&[size], 0), 0);
    subnet.destinations = subnet.destinations.into_iter().step_by(size.div_ceil(10)).collect();
    let [held, planned] =
        [0, size / 2].map(|root| fresh(&subnet.with_roots(&[subnet.graph.guids()[root]]), Engine::UpDown));
    (subnet, Change { kind: "other root", held, planned })
}

fn no_change_loses_a_packet(topologies: impl IntoIterator<Item = Topology>) {
    let mut unsafe_at_once = 0;
    for (topology, seed) in topologies.into_iter().zip(0..) {
        let subnet = &Subnet::new(topology, 0);
        for change in changes(subnet, seed) {
            let plan = change.plan(subnet).unwrap();
            assert_eq!(plan.loss, PacketLoss::None, "{} on fabric {seed}", change.kind);
            assert_eq!(check(subnet, &change, plan), Ok(()), "{} on fabric {seed}", change.kind);
            let at_once = [&change.held.tables, &change.planned.tables];
            unsafe_at_once += usize::from(check_mixes(subnet, at_once, &change.held.tree, PacketLoss::None).is_err());
        }
    }
    assert!(unsafe_at_once >= 10, "only {unsafe_at_once} changes needed steps");
}

#[test]
fn no_change_loses_a_packet_on_two_tiers() {
    no_change_loses_a_packet([fat_tree2(8), damaged(fat_tree2(8), 0.1, 1), damaged(fat_tree2(8), 0.3, 2)]);
}

#[test]
fn no_change_loses_a_packet_on_three_tiers() {
    no_change_loses_a_packet([fat_tree3(4), damaged(fat_tree3(4), 0.1, 1), damaged(fat_tree3(6), 0.1, 2)]);
}

#[test]
fn no_change_loses_a_packet_on_four_tiers() {
    no_change_loses_a_packet([four_tiers(2), damaged(four_tiers(2), 0.1, 1)]);
}

#[test]
fn no_change_loses_a_packet_on_other_fabrics() {
    no_change_loses_a_packet([torus(&[4, 4], 1), torus(&[7], 1), dragonfly(3, 1, 1), irregular(16, 1, 1)]);
}

#[test]
fn the_checker_finds_each_fault() {
    let (subnet, Change { held, planned, .. }) = root_moves_across_a_ring(8);
    let fault = |next: &Lfts| check_mixes(&subnet, [&held.tables, next], &held.tree, PacketLoss::None).unwrap_err();
    assert_eq!(fault(&Lfts::empty(&subnet.graph, subnet.top)), Fault::Hole);
    assert_eq!(fault(&planned.tables), Fault::ForwardingLoop);
    let shortest = subnet.route(Engine::MinHop);
    assert_eq!(check_mixes(&subnet, [&shortest; 2], &held.tree, PacketLoss::None), Err(Fault::CreditLoop));
}

#[test]
fn new_routes_with_the_same_pivot_take_one_step_that_shares_the_planned_tables() {
    let subnet = Subnet::new(fat_tree3(6), 0);
    let change = Change { kind: "", held: fresh(&subnet, Engine::UpDown), planned: fresh(&subnet, Engine::Auto) };
    let tables = Vec::from_iter(tables_of(change.plan(&subnet).unwrap().steps));
    let planned = &change.planned.tables;
    assert_eq!(tables.len(), 1);
    assert!(planned.blocks().all(|block| std::ptr::eq(tables[0].row(block), planned.row(block))));
}

#[test]
fn routes_that_stay_take_no_step() {
    let subnet = Subnet::new(torus(&[4, 3], 1), 0);
    let routes = fresh(&subnet, Engine::UpDown);
    assert!(Change { kind: "", held: routes.clone(), planned: routes }.plan(&subnet).unwrap().steps.is_empty());
}

#[test]
fn held_routes_with_a_credit_loop_get_no_steps() {
    let (subnet, mut change) = root_moves_across_a_ring(8);
    change.held.tables = subnet.route(Engine::MinHop);
    assert_eq!(change.plan(&subnet), None);
}

#[test]
fn detours_avoid_the_isls_that_neither_set_of_routes_uses() {
    let whole = Subnet::new(torus(&[5, 5], 1), 0);
    let part =
        [(0, 1), (7, 12), (18, 19)].iter().fold(whole.clone(), |it, &(one, other)| it.without(whole.cable(one, other)));
    let change = Change { kind: "", held: fresh(&part, Engine::UpDown), planned: fresh(&part, Engine::Nue) };
    let plan = change.plan(&whole).unwrap();
    let is_detour = |tables: &Lfts| {
        changed_entries(&change.held.tables, tables)
            .any(|(at, lid)| tables.port(at, lid) != change.planned.tables.port(at, lid))
    };
    assert!(tables_of(plan.steps.clone()).any(|tables| is_detour(&tables)));
    assert_eq!(plan.loss, PacketLoss::None);
    assert_eq!(check(&part, &change, plan), Ok(()));
}

#[test]
fn a_change_that_needs_too_many_trees_says_that_it_loses_packets() {
    let (subnet, change) = root_moves_across_a_ring(200);
    let plan = change.plan(&subnet).unwrap();
    assert_eq!(plan.loss, PacketLoss::Some);
    assert_eq!(check(&subnet, &change, MigrationPlan { loss: PacketLoss::None, ..plan.clone() }), Err(Fault::Hole));
    assert_eq!(check(&subnet, &change, plan), Ok(()));
}

#[test]
fn faulty_held_routes_lose_only_the_packets_that_they_lost_before() {
    let mut faulty_plans = 0;
    for seed in 0..150 {
        let mut generator = Generator::new(seed);
        let subnet = generator.subnet(10);
        let root = *subnet.graph.guids().last().unwrap();
        let mut held = fresh(&subnet.with_roots(&[root]), Engine::UpDown);
        for _ in 0..seed % 5 {
            generator.corrupt(&subnet, &mut held.tables);
        }
        if seed % 3 == 0 {
            held.tree = SpanningTree::default();
        }
        let change = Change { kind: "", held, planned: fresh(&subnet, Engine::UpDown) };
        let Some(plan) = change.plan(&subnet) else { continue };
        faulty_plans += usize::from(!delivers(&subnet, &change.held.tables));
        assert_eq!(check(&subnet, &change, plan), Ok(()), "seed {seed}");
    }
    assert!(faulty_plans > 50, "{faulty_plans}");
}
