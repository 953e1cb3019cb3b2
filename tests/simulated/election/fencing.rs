//! A master that may have been replaced checks for another master before it writes.

use std::time::Duration;

use weft_mad::{PortState, SmState};
use weft_sim::Simulator;

use super::{master_and_standby, world_with_sms};
use crate::harness::{SECOND, World, with_priority};

/// The master is paused with new routes still to write. Its standby has since taken over and become idle.
fn paused_before_its_writes() -> World {
    let mut world = master_and_standby();
    world.sms[0].runtime.hold_routing();
    world.with_port("S3", 5, Simulator::unplug);
    world.run_for(SECOND);
    world.sms[0].is_paused = true;
    world.sms[0].runtime.finish_routing();
    world.expect_up_under(1, 4 * SECOND);
    world.run_for(SECOND);
    world
}

/// Resumes the paused master, and asserts that neither master writes until one of them has stepped down.
#[track_caller]
fn resume(world: &mut World) {
    let sets = world.sets_so_far();
    let mut sets_beside_other_master = 0;
    world.sms[0].is_paused = false;
    let is_settled = world.run_until(2 * SECOND, |world| {
        sets_beside_other_master = world.sets_so_far() - sets;
        world.master_count() < 2
    });
    assert_eq!((is_settled, sets_beside_other_master), (true, 0), "{}", world.all_logs());
    world.assert_logged_in_order(0, &["This process did not run for"]);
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
    world.reconfigure(1, with_priority(15));
    world.run_for(5 * SECOND);
    resume(&mut world);
    world.assert_sole_master(1);
    world.assert_log_count(0, "SUBNET UP", 0);
}

#[test]
fn a_paused_master_whose_replacement_has_come_and_gone_claims_every_port_again() {
    let mut world = paused_before_its_writes();
    world.sms[1].kill();
    world.fabric().take_reregistrations();
    world.sms[0].is_paused = false;
    world.run_for(2 * SECOND);
    world.assert_sole_master(0);
    assert_eq!(world.fabric().take_reregistrations().len(), 32, "{}", world.all_logs());
}

#[test]
fn a_paused_master_that_nobody_replaced_goes_on_without_disturbing_the_hosts() {
    let mut world = World::running();
    world.fabric().take_reregistrations();
    world.sms[0].is_paused = true;
    world.run_for(100 * SECOND);
    world.sms[0].is_paused = false;
    world.run_for(2 * SECOND);
    world.assert_sole_master(0);
    assert_eq!(world.fabric().take_reregistrations(), []);
    world.assert_log_count(0, "ERR", 0);
}

#[test]
fn a_master_that_was_unplugged_comes_back_as_a_standby_and_is_handed_the_subnet() {
    let mut world = master_and_standby();
    world.with_port("H0", 1, Simulator::unplug);
    world.expect_up_under(1, SECOND);
    world.run_for(SECOND);
    world.with_port("H0", 1, Simulator::plug);
    assert!(!world.run_until(2 * SECOND, |world| world.master_count() > 1));
    world.assert_logged_in_order(0, &["Entering DISCOVERING state", "Entering STANDBY state", "has handed over"]);
    world.assert_sole_master(0);
}

#[test]
fn a_master_that_was_cut_off_with_its_switch_configures_nothing_beside_its_replacement() {
    let mut world = master_and_standby();
    for isl in 5..=8 {
        world.with_port("S0", isl, Simulator::unplug);
    }
    world.expect_up_under(1, SECOND);
    world.run_for(SECOND);
    assert_eq!(world.sm_states(), [SmState::Master; 2]);
    let written_state = |world: &World| {
        let sm_lids = ["H1", "H20"].map(|host| world.port_info(host, 1).master_sm_lid());
        (sm_lids, world.fabric().counters().lft_writes)
    };
    let before = written_state(&world);
    for isl in 5..=8 {
        world.with_port("S0", isl, Simulator::plug);
    }
    assert!(world.run_until(SECOND, |world| world.master_count() < 2));
    assert_eq!(written_state(&world), before);
    assert!((5..=8).all(|isl| world.port_info("S0", isl).state() == PortState::Init));
    world.run_for(SECOND);
    world.assert_sole_master(0);
}

#[test]
fn a_master_that_was_cut_off_while_routing_does_not_write_its_old_routes() {
    let mut world = master_and_standby();
    world.sms[0].runtime.hold_routing();
    world.with_port("S3", 5, Simulator::unplug);
    world.run_for(SECOND);
    world.with_port("H0", 1, Simulator::unplug);
    world.expect_up_under(1, SECOND);
    world.with_port("S5", 6, Simulator::unplug);
    world.run_for(20 * SECOND);
    world.with_port("H0", 1, Simulator::plug);
    let last_write = world.sms[0].runtime.last_write.get();
    world.sms[0].runtime.finish_routing();
    assert!(world.run_until(SECOND, |world| world.master_count() < 2));
    assert_eq!(world.sms[0].runtime.last_write.get(), last_write);
}

#[test]
fn a_new_master_that_is_paused_for_a_second_before_anyone_has_seen_it_asks_before_it_writes() {
    let mut world = world_with_sms(&[("H0", 9), ("H30", 5), ("H12", 1)]);
    world.sms[0].kill();
    assert!(world.run_until(SECOND, |world| world.sms[1].state() == SmState::Master));
    world.sms[1].is_paused = true;
    world.expect_up_under(2, Duration::from_millis(1900));
    world.sms[1].is_paused = false;
    let last_write = world.sms[1].runtime.last_write.get();
    assert!(world.run_until(SECOND, |world| world.master_count() < 2));
    assert_eq!(world.sms[1].runtime.last_write.get(), last_write);
}
