//! Compares the incremental load counts with counts from scratch.

use rand::seq::IteratorRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use weft_fabric::{PortRef, shapes};
use weft_mad::PortNum;

use super::*;
use crate::fixture::{recabled, with_problem};
use crate::load_kinds::LoadKind;
use crate::search::{Reroute, Search};
use crate::shortest::{ShortestPaths, TurnRule};
use crate::{Engine, history, route};

#[test]
fn counts_that_are_updated_through_any_changes_equal_counts_from_scratch() {
    let whole = shapes::fat_tree3(8);
    let mut random = Pcg64Mcg::seed_from_u64(1);
    let mut carried = 0;
    let sound = with_problem(&whole, &[], |problem, _| route(Engine::Auto, problem).unwrap().tables);
    let mut earlier = None;
    for _ in 0..150 {
        let topology = recabled(&whole, &mut random);
        let mut tables = sound.clone();
        let mut any_lid = || Lid(random.random_range(1..=sound.top().0));
        let absent = [any_lid()];
        let corrupted = [any_lid(), any_lid()];
        with_problem(&topology, &absent, |problem, channels| {
            for (lid, switch) in corrupted.into_iter().flat_map(|lid| channels.switches().map(move |it| (lid, it))) {
                if let Some(port) = (0..9).choose(&mut random).filter(|_| random.random_bool(0.2)) {
                    tables.set_port(switch, lid, PortNum(port));
                }
            }
            let [counts, fresh] = [earlier.take(), None].map(|it| LoadCounts::new(problem, channels, &tables, it));
            assert!(counts.loads == fresh.loads && counts.turns == fresh.turns);
            assert_eq!(counts.unreached, fresh.unreached);
            let mut used = channels.each_turn(false);
            for column in fresh.inputs.lids().filter_map(|lid| fresh.inputs.column(lid)) {
                for (from, to) in column.turns(channels) {
                    used[channels.turn(from, to)] = true;
                }
            }
            assert!(counts.used_turns(problem) == used);
            carried += usize::from(counts.counted.iter().count() < fresh.counted.iter().count());
            earlier = Some(counts);
        });
    }
    assert!(carried > 75, "{carried}");
}

#[test]
fn the_loads_are_those_that_a_search_arrives_at() {
    with_problem(&shapes::torus(&[4, 3], 2), &[Lid(20)], |problem, channels| {
        let mut search = Search::new(problem, channels);
        let tasks = tasks::in_order(problem, |switch| switch);
        search.route(&mut ShortestPaths::new(problem, channels, &TurnRule::Any), &tasks, Reroute::Broken);
        let counts = LoadCounts::new(problem, channels, &search.tables, None);
        for channel in channels.all() {
            let searched = LoadKind::ALL.map(|traffic| search.loads(traffic).load(channel) as u64);
            assert_eq!(counts.loads[channel], searched);
        }
    });
}

#[test]
fn a_lost_isl_has_only_the_lids_that_took_it_counted_again() {
    let mut topology = shapes::fat_tree3(8);
    let previous = &with_problem(&topology, &[], |problem, _| route(Engine::Auto, problem).unwrap());
    let (one, other) = topology
        .links()
        .find(|&(one, other)| [one, other].iter().all(|it| topology.node(it.node).is_switch()))
        .unwrap();
    topology.disconnect(one);
    with_problem(&topology, &[], |problem, channels| {
        let entry =
            |end: PortRef, lid| previous.tables.port(problem.graph.find(topology.node(end.node).guid()).unwrap(), lid);
        let took_it =
            (1..=problem.top.0).map(Lid).filter(|&lid| [one, other].iter().any(|&end| entry(end, lid) == end.number));
        let counts = history::load_counts(&Problem { previous, ..*problem }, channels, &previous.tables);
        assert_eq!(Vec::from_iter(counts.counted.iter()), Vec::from_iter(took_it));
    });
}
