//! A master that may have been replaced looks before it writes.

use weft_mad::{PortState, SmState};
use weft_sim::Simulator;

use super::{led_by, millis, pair, priority};
use crate::world::{SECOND, World};

/// The master is paused with new routes in hand, and its standby has since taken over and come to rest.
fn paused_before_its_writes() -> World {
    let mut world = pair();
    world.managers[0].host.hold_computation();
    world.with_port("S3", 5, Simulator::unplug);
    world.run_for(SECOND);
    world.managers[0].is_frozen = true;
    world.managers[0].host.finish_computation();
    world.expect_up_under(1, 4 * SECOND);
    world.run_for(SECOND);
    world
}

/// Until one of the two masters has stepped down, neither writes.
#[track_caller]
fn resume(world: &mut World) {
    let (sets, mut sets_beside_a_rival) = (world.sets_so_far(), 0);
    world.managers[0].is_frozen = false;
    let is_settled = world.run_until(2 * SECOND, |world| {
        sets_beside_a_rival = world.sets_so_far() - sets;
        world.master_count() < 2
    });
    assert_eq!((is_settled, sets_beside_a_rival), (true, 0), "{}", world.transcripts());
    world.assert_story(0, &["This process did not run for"]);
    world.run_for(2 * SECOND);
}

#[test]
fn a_paused_master_writes_nothing_until_its_replacement_has_stepped_down() {
    let mut world = paused_before_its_writes();
    resume(&mut world);
    world.assert_sole_master(0);
}

#[test]
fn a_paused_master_yields_to_a_replacement_that_is_now_better() {
    let mut world = paused_before_its_writes();
    world.reconfigure(1, priority(15));
    world.run_for(5 * SECOND);
    resume(&mut world);
    world.assert_sole_master(1);
    world.assert_count(0, "SUBNET UP", 0);
}

#[test]
fn a_paused_master_whose_replacement_has_come_and_gone_claims_every_port_again() {
    let mut world = paused_before_its_writes();
    world.managers[1].kill();
    world.fabric().take_reregistrations();
    world.managers[0].is_frozen = false;
    world.run_for(2 * SECOND);
    world.assert_sole_master(0);
    assert_eq!(world.fabric().take_reregistrations().len(), 32, "{}", world.transcripts());
}

#[test]
fn a_paused_master_that_nobody_replaced_goes_on_without_disturbing_the_hosts() {
    let mut world = World::running();
    world.fabric().take_reregistrations();
    world.managers[0].is_frozen = true;
    world.run_for(100 * SECOND);
    world.managers[0].is_frozen = false;
    world.run_for(2 * SECOND);
    world.assert_sole_master(0);
    assert_eq!(world.fabric().take_reregistrations(), []);
    world.assert_count(0, "ERR", 0);
}

#[test]
fn a_master_that_was_unplugged_comes_back_as_a_standby_and_is_handed_the_subnet() {
    let mut world = pair();
    world.with_port("H0", 1, Simulator::unplug);
    world.expect_up_under(1, SECOND);
    world.run_for(SECOND);
    world.with_port("H0", 1, Simulator::plug);
    assert!(!world.run_until(2 * SECOND, |world| world.master_count() > 1));
    world.assert_story(0, &["Entering DISCOVERING state", "Entering STANDBY state", "has handed over"]);
    world.assert_sole_master(0);
}

#[test]
fn a_master_that_was_cut_off_with_its_switch_configures_nothing_beside_its_replacement() {
    let mut world = pair();
    (5..=8).for_each(|trunk| world.with_port("S0", trunk, Simulator::unplug));
    world.expect_up_under(1, SECOND);
    world.run_for(SECOND);
    assert_eq!(world.roles(), [SmState::Master; 2]);
    let footprint = |world: &World| {
        let sm_lids = ["H1", "H20"].map(|host| world.info(host, 1).master_sm_lid());
        (sm_lids, world.fabric().counters().lft_writes)
    };
    let before = footprint(&world);
    (5..=8).for_each(|trunk| world.with_port("S0", trunk, Simulator::plug));
    assert!(world.run_until(SECOND, |world| world.master_count() < 2));
    assert_eq!(footprint(&world), before);
    assert!((5..=8).all(|trunk| world.info("S0", trunk).state() == PortState::Init));
    world.run_for(SECOND);
    world.assert_sole_master(0);
}

#[test]
fn a_master_that_was_cut_off_while_routing_does_not_write_its_old_routes() {
    let mut world = pair();
    world.managers[0].host.hold_computation();
    world.with_port("S3", 5, Simulator::unplug);
    world.run_for(SECOND);
    world.with_port("H0", 1, Simulator::unplug);
    world.expect_up_under(1, SECOND);
    world.with_port("S5", 6, Simulator::unplug);
    world.run_for(20 * SECOND);
    world.with_port("H0", 1, Simulator::plug);
    let last_write = world.managers[0].host.last_write.get();
    world.managers[0].host.finish_computation();
    assert!(world.run_until(SECOND, |world| world.master_count() < 2));
    assert_eq!(world.managers[0].host.last_write.get(), last_write);
}

#[test]
fn a_new_master_that_is_paused_for_a_second_before_anyone_has_seen_it_asks_before_it_writes() {
    let mut world = led_by(&[("H0", 9), ("H30", 5), ("H12", 1)]);
    world.managers[0].kill();
    assert!(world.run_until(SECOND, |world| world.managers[1].state() == SmState::Master));
    world.managers[1].is_frozen = true;
    world.expect_up_under(2, millis(1900));
    world.managers[1].is_frozen = false;
    let last_write = world.managers[1].host.last_write.get();
    assert!(world.run_until(SECOND, |world| world.master_count() < 2));
    assert_eq!(world.managers[1].host.last_write.get(), last_write);
}
