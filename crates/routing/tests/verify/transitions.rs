//! No subset of a round's writes lets a packet loop, and the rounds end at the plan.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::Rng;
use weft_fabric::{Lfts, SwitchId, shapes};
use weft_mad::Lid;
use weft_routing::{Engine, Transition};

use crate::brute_force::{loops, trace};
use crate::fabrics::Generator;
use crate::subnet::Subnet;

fn next_round(subnet: &Subnet, held: &Lfts, planned: &Lfts, may_change: &[bool]) -> Lfts {
    Transition {
        graph: &subnet.graph,
        held,
        planned,
        may_change,
        unknown: &Default::default(),
        progress: &subnet.progress,
    }
    .next_round()
}

/// The tables after each round, up to the last that changes anything.
fn rounds(subnet: &Subnet, held: &Lfts, planned: &Lfts) -> Vec<Lfts> {
    let all = vec![true; subnet.graph.switch_count()];
    let next = |held: &Lfts| Some(next_round(subnet, held, planned, &all)).filter(|next| next != held);
    std::iter::successors(next(held), next).collect()
}

/// Tries every subset of the switches whose entries differ.
fn some_mix_loops(subnet: &Subnet, old: &Lfts, new: &Lfts, lid: Lid) -> bool {
    let changing = Vec::from_iter(subnet.graph.switches().filter(|&it| old.port(it, lid) != new.port(it, lid)));
    let mut mix = old.clone();
    (0..1_u32 << changing.len()).any(|subset| {
        for (bit, &switch) in changing.iter().enumerate() {
            mix.set_port(switch, lid, if subset >> bit & 1 == 1 { new } else { old }.port(switch, lid));
        }
        loops(&subnet.graph, &mix, lid)
    })
}

fn assert_safe(subnet: &Subnet, old: &Lfts, new: &Lfts) {
    for lid in (1..=subnet.top.0).map(Lid).filter(|&lid| !loops(&subnet.graph, old, lid)) {
        assert!(!some_mix_loops(subnet, old, new, lid), "LID {lid}");
    }
}

/// The held tables may have holes and loops.
fn random_case(generator: &mut Generator, corrupted: usize) -> (Subnet, Lfts, Lfts) {
    let subnet = generator.subnet(8);
    let mut held = generator.tables(&subnet);
    let planned = generator.tables(&subnet);
    for _ in 0..corrupted {
        generator.corrupt(&subnet, &mut held);
    }
    (subnet, held, planned)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn rounds_are_safe_and_few_and_end_at_the_plan(seed: u64, corrupted in 0..20_usize) {
        let (subnet, held, planned) = random_case(&mut Generator::new(seed), corrupted);
        let states = [vec![held.clone()], rounds(&subnet, &held, &planned)].concat();
for pair in states.windows(2) {
assert_safe(&subnet, &pair[0], &pair[1]);
}
        assert_eq!(states.last(), Some(&planned));

        let lids = (1..=subnet.top.0).map(Lid);
        let routes = lids.clone().flat_map(|lid| subnet.graph.switches().map(move |from| (from, lid)));
        let longest = routes.map(|(from, lid)| trace(&subnet.graph, &planned, from, lid).unwrap().len()).max().unwrap();
        let needs_order = lids.clone().any(|lid| some_mix_loops(&subnet, &held, &planned, lid));
        assert!(states.len() - 1 <= if needs_order { longest } else { 1 });
    }

    #[test]
    fn a_round_for_some_switches_is_safe_and_leaves_the_others(seed: u64, corrupted in 0..20_usize) {
        let mut generator = Generator::new(seed);
        let (subnet, mut held, planned) = random_case(&mut generator, corrupted);
        let may_change = Vec::from_iter(subnet.graph.switches().map(|_| generator.0.random()));
        for switch in subnet.graph.switches().filter(|_| generator.0.random()) {
for block in held.blocks() {
held.row_mut(block)[switch.index()] = weft_mad::LftBlock::EMPTY;
}
        }
        let next = next_round(&subnet, &held, &planned, &may_change);
        assert_safe(&subnet, &held, &next);
        assert!(subnet.moved(&held, &next).iter().all(|(switch, _)| may_change[switch.index()]));
    }
}

#[test]
fn routes_that_turn_round_on_a_ring_need_several_rounds() {
    let ring = Subnet::new(shapes::torus(&[8], 1), 0);
    let held = ring.route(Engine::MinHop);
    let cut = ring.without(ring.cable(0, 1));
    let planned = cut.reroute(Engine::MinHop, &held);
    assert!(cut.lids().any(|(lid, _)| some_mix_loops(&cut, &held, &planned, lid)));
    assert!((2..=4).contains(&rounds(&cut, &held, &planned).len()));
}

#[test]
fn a_change_of_spine_takes_one_round_that_shares_the_rows_of_the_plan() {
    let tree = Subnet::new(shapes::fat_tree2(12), 0);
    let held = tree.route(Engine::MinHop);
    let leaf = SwitchId(0);
    let host = tree.hosts().last().unwrap().lids.base();
    let other_uplink = tree.graph.isls(leaf).iter().find(|isl| isl.port != held.port(leaf, host)).unwrap();
    let mut planned = held.clone();
    planned.set_port(leaf, host, other_uplink.port);

    let steps_before = tree.progress.steps();
    let next = next_round(&tree, &held, &planned, &[true; 18]);
    assert!(planned.blocks().all(|block| std::ptr::eq(next.row(block), planned.row(block))));
    assert!(tree.progress.steps() - steps_before <= 64, "it searched a row without a change");
}

#[test]
fn no_entry_is_changed_to_lead_into_an_unknown_block() {
    let subnet = Subnet::new(shapes::torus(&[4], 1), 0);
    let planned = &subnet.route(Engine::MinHop);
    let held = &Lfts::empty(&subnet.graph, subnet.top);
    let unread = SwitchId(0);
    let unknown = &planned.blocks().map(|block| (block, unread)).collect();
    let may_change = &[false, true, true, true];
    let next = Transition { graph: &subnet.graph, held, planned, may_change, unknown, progress: &subnet.progress }
        .next_round();
    let leads_in = |tables: &Lfts| {
        let mut ways_in = subnet.graph.isls(unread).iter();
        ways_in.any(|isl| (1..=subnet.top.0).any(|lid| tables.port(isl.to, Lid(lid)) == isl.to_port))
    };
    assert!(leads_in(planned) && !leads_in(&next) && next != *held);
}
