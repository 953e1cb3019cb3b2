//! ISLs whose ports keep sending traps about link errors.

use std::time::Duration;

use weft_config::Settings;
use weft_fabric::shapes;
use weft_subnet::excluded::{ExclusionReason, HoldDownCause, IslUsage};

use super::{joined, switch_tables};
use crate::harness::{AT_ONCE, SECOND, World};

const HELD: ExclusionReason = ExclusionReason::HeldDown(HoldDownCause::LinkErrors);

fn send_traps(world: &mut World, name: &str, number: u8, traps: usize, gap: Duration) {
    for _ in 0..traps {
        world.with_port(name, number, |fabric, port| fabric.report_link_errors(port));
        world.run_for(gap);
    }
}

#[test]
fn the_eleventh_trap_holds_an_isl_down_until_the_traps_have_stopped() {
    let (mut world, hosts) = joined(shapes::fat_tree2(8), 1, Settings { sweep_interval: None, ..Settings::default() });
    let before = switch_tables::lft_entries(&world.fabric());
    send_traps(&mut world, "S1", 5, 10, SECOND);
    assert!(world.routes_use_link("S1", 5));
    send_traps(&mut world, "S1", 5, 1, SECOND);
    assert!(!world.routes_use_link("S1", 5));
    let isl = world.excluded_links().isls[0];
    assert_eq!((isl.reason, isl.usage, world.excluded_links().is_rerouting), (HELD, IslUsage::Unused, false));
    world.assert_all_reachable(&hosts);

    // Single traps are enough to extend the hold-down, and cause no writes.
    let writes = world.fabric().counters().lft_writes;
    send_traps(&mut world, "S1", 5, 6, 50 * SECOND);
    world.run_for(9 * SECOND);
    assert_eq!((world.routes_use_link("S1", 5), world.fabric().counters().lft_writes), (false, writes));
    world.run_for(SECOND + AT_ONCE);
    assert_eq!(switch_tables::lft_entries(&world.fabric()), before);
    let lines = ["Link unhealthy: \"S1\" port 5", "No longer held down", "flapping"];
    assert_eq!(lines.map(|it| world.log().count(it)), [1, 1, 0]);
}

#[test]
fn after_a_quiet_minute_the_count_starts_again_and_the_next_hold_down_is_twice_as_long() {
    let mut world = World::running();
    send_traps(&mut world, "S1", 5, 11, SECOND);
    world.run_for(100 * SECOND);
    send_traps(&mut world, "S1", 5, 10, SECOND);
    assert!(world.routes_use_link("S1", 5));
    send_traps(&mut world, "S1", 5, 1, SECOND);
    assert_eq!(world.excluded_links().hold_downs[0].length, 120 * SECOND);
}

#[test]
fn traps_with_pauses_or_with_a_threshold_of_zero_hold_nothing_down() {
    for (flap_threshold, gap) in [(3, 6 * SECOND), (0, SECOND)] {
        let (mut world, _) = joined(shapes::fat_tree2(8), 1, Settings { flap_threshold, ..Settings::default() });
        send_traps(&mut world, "S1", 5, 30, gap);
        assert!(world.routes_use_link("S1", 5) && world.excluded_links().hold_downs.is_empty());
    }
}

#[test]
fn the_last_isl_of_a_leaf_stays_in_use_and_the_link_of_a_host_is_never_held_down() {
    let (mut world, hosts) = joined(shapes::fat_tree2(4), 1, Settings::default());
    for (name, number) in [("H2", 1), ("S1", 1)] {
        send_traps(&mut world, name, number, 11, SECOND);
    }
    assert_eq!(world.excluded_links().hold_downs, []);
    for number in [3, 4] {
        send_traps(&mut world, "S1", number, 11, SECOND);
    }
    let usages = Vec::from_iter(world.excluded_links().isls.iter().map(|isl| (isl.reason, isl.usage)));
    assert_eq!(usages, [(HELD, IslUsage::Hosts), (HELD, IslUsage::Unused)]);
    world.assert_all_reachable(&hosts);
}
