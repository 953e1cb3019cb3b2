//! ISLs that keep going down, and their hold-downs.

use std::time::Duration;

use weft_config::Settings;
use weft_fabric::shapes;
use weft_sim::Simulator;
use weft_sm::Configuration;
use weft_subnet::excluded::{ExclusionReason, HoldDownCause, IslUsage};

use super::{joined, switch_tables};
use crate::harness::{AT_ONCE, SECOND, World};

/// Takes the link down and up again. With an `outage` of zero, the SM never sees it down.
fn flap(world: &mut World, name: &str, number: u8, outage: Duration) {
    world.with_port(name, number, Simulator::unplug);
    if !outage.is_zero() {
        world.run_for(outage);
    }
    world.with_port(name, number, Simulator::plug);
    world.run_for(AT_ONCE);
    world.assert_up(&[]);
}

/// Runs until routes use S1's port 5 again, and returns how many seconds that took.
fn hold_down(world: &mut World) -> u64 {
    let start = world.now();
    assert!(world.run_until(4000 * SECOND, |world| world.excluded_links().hold_downs.is_empty()));
    let length = world.now() - start + AT_ONCE;
    world.run_for(AT_ONCE);
    assert!(world.routes_use_link("S1", 5));
    length.as_secs()
}

#[test]
fn the_third_flap_holds_an_isl_down_until_it_has_stayed_up() {
    for outage in [Duration::ZERO, SECOND] {
        let (mut world, hosts) = joined(shapes::fat_tree2(8), 1, Settings::default());
        let before = switch_tables::lft_entries(&world.fabric());
        for is_used in [true, true, false] {
            flap(&mut world, "S1", 5, outage);
            assert_eq!(world.routes_use_link("S1", 5), is_used);
        }
        let isl = world.excluded_links().isls[0];
        let writes = world.fabric().counters().lft_writes;
        assert_eq!((isl.reason, isl.usage), (ExclusionReason::HeldDown(HoldDownCause::Flapping), IslUsage::Unused));
        for _ in 0..5 {
            world.run_for(50 * SECOND);
            flap(&mut world, "S1", 5, outage);
        }
        world.assert_all_reachable(&hosts);
        assert_eq!((world.fabric().counters().lft_writes, world.excluded_links().hold_downs[0].flaps), (writes, 8));
        assert_eq!(hold_down(&mut world), 60);
        assert_eq!(switch_tables::lft_entries(&world.fabric()), before);
        assert_eq!(["Link flapping: \"S1\" port 5", "No longer held down"].map(|it| world.log().count(it)), [1, 1]);
    }
}

#[test]
fn the_hold_down_doubles_up_to_its_limit_and_a_quiet_time_resets_it() {
    let mut world = World::small();
    world.start("H0", Settings { flap_max_hold_down: 200 * SECOND, sweep_interval: None, ..Settings::default() });
    world.expect_up(SECOND, &[]);
    let mut after = |pause: u32| {
        world.run_for(pause * SECOND);
        flap(&mut world, "S1", 5, SECOND);
        hold_down(&mut world)
    };
    assert_eq!([0, 590, 590, 0, 590, 0].map(&mut after), [0, 0, 60, 120, 200, 200]);
    assert_eq!([601, 0, 601, 0, 0].map(&mut after), [0, 0, 0, 0, 60]);
}

#[test]
fn reboots_and_the_links_of_hosts_are_not_counted() {
    let mut world = World::running();
    for _ in 0..2 {
        flap(&mut world, "S1", 5, SECOND);
    }
    for name in ["S8", "S1", "S8", "S8"] {
        for event in [Simulator::reboot, Simulator::power_off, Simulator::power_on] {
            world.with_node(name, event);
            world.run_for(5 * SECOND);
        }
        flap(&mut world, "H5", 1, SECOND);
    }
    assert_eq!((world.log().count("flapping"), world.routes_use_link("S1", 5)), (0, true));
}

#[test]
fn a_flapping_isl_is_used_before_a_drained_one_and_rather_than_none() {
    let (mut world, hosts) = joined(shapes::fat_tree2(4), 1, Settings::default());
    for _ in 0..3 {
        flap(&mut world, "S1", 4, SECOND);
    }
    assert!(!world.routes_use_link("S1", 4));
    assert_eq!(world.drain("S1", 3), Ok(true));
    assert!(world.routes_use_link("S1", 4) && !world.routes_use_link("S1", 3));
    assert_eq!(world.log().count("Link in use although it is held down for flapping"), 1);
    world.assert_all_reachable(&hosts);

    assert!(world.undrain("S1", 3) && !world.routes_use_link("S1", 4));
    world.with_port("S1", 3, Simulator::unplug);
    world.run_for(AT_ONCE);
    world.assert_all_reachable(&hosts);
}

#[test]
fn an_undrain_or_a_threshold_of_zero_ends_a_hold_down() {
    let mut world = World::running();
    for _ in 0..3 {
        flap(&mut world, "S1", 5, SECOND);
    }
    assert!(world.undrain("S8", 2) && world.routes_use_link("S1", 5));
    for is_used in [true, true, false] {
        flap(&mut world, "S1", 5, SECOND);
        assert_eq!(world.routes_use_link("S1", 5), is_used);
    }
    world.reload(Configuration {
        settings: Settings { flap_threshold: 0, ..Settings::default() },
        ..Default::default()
    });
    for _ in 0..4 {
        flap(&mut world, "S1", 5, SECOND);
    }
    assert!(world.routes_use_link("S1", 5) && world.excluded_links().hold_downs.is_empty());
}
