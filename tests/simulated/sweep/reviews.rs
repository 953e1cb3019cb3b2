//! A quiet master compares its routes with fresh ones, and `auto` replaces those that are clearly worse.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_fabric::{PortRef, Topology, shapes};
use weft_routing::{Comparison, Engine, Options};
use weft_sim::Simulator;
use weft_sm::{Configuration, SweepRequest};

use crate::excluded_links::switch_tables::{hosts, lft_entries};
use crate::harness::{AT_ONCE, SECOND, World, configuration, isl_ends};

/// A little more than the time for which the fabric must be quiet.
const QUIET: Duration = Duration::from_secs(6);
const MOVE: &str = "Moving to fresh routes";

/// The number of routes between hosts on the busiest ISL.
fn busiest(world: &World) -> usize {
    let fabric = world.fabric();
    let topology = fabric.topology();
    let hosts = hosts(&fabric);
    let mut loads = BTreeMap::<PortRef, usize>::new();
    for (from, to) in super::pairs(&hosts) {
        let switches = super::route(&fabric, from, to).unwrap();
        for &switch in &switches[..switches.len() - 1] {
            *loads.entry(switch.port(fabric.lft_entry(switch, topology.port(to).info.lid()))).or_default() += 1;
        }
    }
    loads.into_values().max().unwrap()
}

fn comparison(world: &World) -> Option<Comparison> {
    world.sms[0].runtime.published.get().unwrap().routes.comparison()
}

fn jobs(world: &World) -> usize {
    world.sms[0].runtime.routing_jobs.get()
}

/// A new master on a tree whose routes all cross one of its four spines.
fn taken_over_with_one_spine(configuration: Configuration) -> World {
    let mut world = World::small();
    world.bring_up(world.rooted_at("S8"));
    let writes = world.fabric().counters().lft_writes;
    world.kill(0);
    world.start_with("H0", configuration);
    world.expect_up(SECOND, &[]);
    assert_eq!(world.fabric().counters().lft_writes, writes);
    assert_eq!(busiest(&world), 112);
    world
}

#[test]
fn auto_serves_on_the_routes_that_it_finds_and_replaces_bad_ones_later_without_loss() {
    let mut world = taken_over_with_one_spine(Configuration::default());
    world.run_for(4 * SECOND);
    assert_eq!(busiest(&world), 112);
    world.run_without_loss(2 * SECOND);
    assert_eq!((busiest(&world), comparison(&world), world.log().count(MOVE)), (28, None, 1));
}

#[test]
fn bad_routes_are_only_reported_under_a_named_engine_or_if_the_setting_says_so() {
    let named = [Engine::FatTree, Engine::UpDown, Engine::MinHop].map(Options::with_engine);
    let named = named.map(|routing| Configuration { routing, ..Configuration::default() });
    for configuration in named.into_iter().chain([configuration("auto_reroute FALSE")]) {
        let mut world = taken_over_with_one_spine(configuration);
        world.run_for(60 * SECOND);
        assert_eq!(busiest(&world), 112);
        assert_eq!(comparison(&world), Some(Comparison { busiest: 112, fresh_busiest: 28, squares_percent: 400 }));
        world.assert_log_count(0, "The routes stay, though fresh ones are better", 1);
        world.ask_for_sweep(SweepRequest::Reroute);
        world.expect_up(SECOND, &[]);
        assert_eq!((busiest(&world), comparison(&world)), (28, None));
    }
}

#[test]
fn a_review_is_no_sweep_and_writes_nothing_if_it_keeps_the_routes() {
    let mut world = taken_over_with_one_spine(configuration("auto_reroute FALSE; sweep_interval 0"));
    world.run_for(3 * SECOND);
    let sweeps = |world: &World| world.sms[0].overview(world.now()).sweeps;
    let (earlier_jobs, earlier_sweeps) = (jobs(&world), sweeps(&world).ended);
    world.sms[0].runtime.hold_routing();
    let smps = world.count_smps(|world| {
        world.run_for(QUIET);
        assert_eq!((jobs(world), sweeps(world).current), (earlier_jobs + 1, None));
        world.sms[0].runtime.finish_routing();
        world.run_for(QUIET);
    });
    assert_eq!((smps, sweeps(&world).ended), (0, earlier_sweeps));
    assert!(comparison(&world).is_some());
}

#[test]
fn a_review_holds_up_neither_subnet_up_nor_a_repair() {
    let mut world = taken_over_with_one_spine(Configuration::default());
    world.sms[0].runtime.hold_routing();
    world.run_for(QUIET);
    let review = world.sms[0].runtime.control.borrow().progress();
    world.with_node("H9", Simulator::reboot);
    world.expect_up(SECOND, &[]);
    assert!(!review.is_cancelled());

    world.with_port("S5", 5, Simulator::unplug);
    world.run_for(SECOND);
    assert!(review.is_cancelled());
    world.sms[0].runtime.finish_routing();
    world.expect_up(AT_ONCE, &[]);
    world.run_without_loss(QUIET);
    assert_eq!(world.log().count(MOVE), 1);
}

fn fabrics() -> [Topology; 3] {
    [shapes::fat_tree2(12), shapes::fat_tree3(6), shapes::torus(&[4, 4], 2)]
}

#[test]
fn one_lost_isl_starts_no_review_and_a_restart_after_it_moves_no_route() {
    for topology in fabrics() {
        for &(lost, _) in isl_ends(&topology).iter().step_by(31) {
            let mut world = World::new(topology.clone(), 1);
            world.bring_up(Configuration::default());
            let earlier_jobs = jobs(&world);
            world.fabric().unplug(lost);
            world.run_for(2 * QUIET);
            assert_eq!(jobs(&world), earlier_jobs + 1);

            let repaired = lft_entries(&world.fabric());
            world.kill(0);
            world.bring_up(Configuration::default());
            world.run_for(2 * QUIET);
            assert!(lft_entries(&world.fabric()) == repaired, "{:#?}", world.log().lines());
        }
    }
}

/// Asserts that a reroute would take at most a tenth off the busiest ISL.
#[track_caller]
fn assert_near_fresh(world: &mut World) {
    let in_use = busiest(world);
    world.ask_for_sweep(SweepRequest::Reroute);
    world.expect_up(SECOND, &[]);
    let fresh = busiest(world);
    assert!(10 * in_use <= 11 * fresh, "{in_use} against {fresh}: {:#?}", world.log().lines());
}

#[test]
fn hosts_that_boot_after_their_switches_are_reviewed_once() {
    for topology in fabrics() {
        let mut world = World::new(topology, 1);
        let mut late = hosts(&world.fabric());
        late.retain(|host| host.node != world.node("H0"));
        for host in &late {
            world.fabric().power_off(host.node);
        }
        world.bring_up(Configuration::default());
        let mut random = Pcg64::seed_from_u64(1);
        while !late.is_empty() {
            let host = late.swap_remove(random.random_range(0..late.len()));
            world.fabric().power_on(host.node);
            world.run_for(SECOND);
        }
        let earlier_jobs = jobs(&world);
        assert_eq!(world.log().count(MOVE), 0);
        world.run_for(3 * QUIET);
        assert_eq!(jobs(&world), earlier_jobs + 1);
        assert_near_fresh(&mut world);
    }
}

#[test]
fn a_few_hosts_that_miss_the_cold_start_end_on_routes_as_good_as_fresh_ones() {
    let mut world = World::new(shapes::fat_tree3(8), 1);
    let mut late = hosts(&world.fabric());
    late.retain(|host| host.node != world.node("H0"));
    late.shuffle(&mut Pcg64::seed_from_u64(3));
    late.truncate(9);
    for host in &late {
        world.fabric().power_off(host.node);
    }
    world.bring_up(Configuration::default());
    for host in &late {
        world.fabric().power_on(host.node);
    }
    world.run_for(2 * QUIET);
    assert_near_fresh(&mut world);
}

#[test]
fn after_hundreds_of_cable_faults_and_repairs_the_routes_are_within_a_tenth_of_fresh_ones() {
    for (topology, seed) in fabrics().into_iter().zip(1..) {
        let mut whole = isl_ends(&topology);
        whole.retain(|(near, far)| near < far);
        let mut world = World::new(topology, seed);
        world.bring_up(configuration("flap_threshold 0; sweep_interval 0"));
        let mut random = Pcg64::seed_from_u64(seed);
        let mut broken = Vec::new();
        // Two or three ISLs are missing at any time, so the routes never simply return to their first ports.
        for event in 1..=200 {
            if broken.len() < 3 {
                let cable = whole.swap_remove(random.random_range(0..whole.len()));
                world.fabric().unplug(cable.0);
                broken.push(cable);
            } else {
                let cable = broken.swap_remove(random.random_range(0..broken.len()));
                world.fabric().plug(cable.0);
                whole.push(cable);
            }
            world.run_for(if event % 25 == 0 { QUIET } else { SECOND });
        }
        assert_near_fresh(&mut world);
    }
}
