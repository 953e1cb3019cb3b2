//! Faults that do not prove that the master has gone, and so must start no takeover.

use std::time::Duration;

use weft_fabric::shapes;
use weft_mad::SmState;
use weft_sim::{Behaviour, Faults, Simulator};

use super::master_and_standby;
use crate::harness::{SECOND, World, with_priority};

#[track_caller]
fn assert_no_role_has_changed(world: &World) {
    for index in 0..2 {
        world.assert_log_count(index, "Entering", 0);
    }
    assert_eq!(world.sm_states(), [SmState::Master, SmState::Standby]);
}

/// Cuts each of the four spines in turn, so that the path of the polls breaks whichever spine it crosses.
fn break_each_path(cut: impl Fn(&World, u8), repair: impl Fn(&World, u8)) {
    let mut world = master_and_standby();
    for spared in [3, 0] {
        for spine in (0..4).filter(|&spine| spine != spared) {
            cut(&world, spine);
            world.run_for(10 * SECOND);
        }
        for spine in (0..4).filter(|&spine| spine != spared) {
            repair(&world, spine);
        }
        world.run_for(20 * SECOND);
        assert_no_role_has_changed(&world);
        world.assert_up(&[]);
    }
    world.sms[0].kill();
    world.expect_up_under(1, SECOND);
}

#[test]
fn a_broken_cable_on_the_polling_path_starts_no_takeover() {
    for leaf in ["S0", "S7"] {
        break_each_path(
            |world, spine| world.with_port(leaf, 5 + spine, Simulator::unplug),
            |world, spine| world.with_port(leaf, 5 + spine, Simulator::plug),
        );
    }
}

#[test]
fn a_dead_switch_on_the_polling_path_starts_no_takeover() {
    break_each_path(
        |world, spine| world.with_node(&format!("S{}", 8 + spine), Simulator::power_off),
        |world, spine| world.with_node(&format!("S{}", 8 + spine), Simulator::power_on),
    );
}

#[test]
fn a_hung_switch_on_the_polling_path_starts_no_takeover() {
    let behave = |behaviour| {
        move |world: &World, spine: u8| {
            world.set_behaviour(&format!("S{}", 8 + spine), behaviour);
        }
    };
    break_each_path(behave(Behaviour::Silent), behave(Behaviour::Normal));
}

#[test]
fn a_run_of_lost_polls_starts_no_takeover() {
    for blackout in (200..=2000).step_by(300).map(Duration::from_millis) {
        let mut world = master_and_standby();
        world.fabric().set_faults(Faults { loss: 1.0, ..Faults::default() });
        world.run_for(blackout);
        world.fabric().set_faults(Faults::default());
        world.run_for(20 * SECOND);
        world.assert_log_count(1, "Entering MASTER state", 0);
        world.assert_sole_master(0);
    }
}

#[test]
fn a_short_pause_of_the_master_starts_no_takeover() {
    let mut world = master_and_standby();
    for _ in 0..5 {
        world.sms[0].is_paused = true;
        world.run_for(2 * SECOND);
        world.sms[0].is_paused = false;
        world.run_for(Duration::from_millis(1130));
    }
    assert_no_role_has_changed(&world);
}

#[test]
fn a_standby_that_was_paused_does_not_take_over() {
    let mut world = master_and_standby();
    world.sms[1].is_paused = true;
    world.run_for(100 * SECOND);
    world.sms[1].is_paused = false;
    world.run_for(10 * SECOND);
    assert_no_role_has_changed(&world);
}

#[test]
fn a_standby_that_was_unplugged_does_not_take_over() {
    let mut world = master_and_standby();
    world.with_port("H30", 1, Simulator::unplug);
    world.run_for(100 * SECOND);
    world.with_port("H30", 1, Simulator::plug);
    world.run_for(2 * SECOND);
    world.assert_log_count(1, "Entering MASTER state", 0);
    world.assert_state_reason(1, "DISCOVERING", "the link of this SM's port was lost");
    assert_eq!(world.sm_states(), [SmState::Master, SmState::Standby]);
}

#[test]
fn five_minutes_of_routing_start_no_takeover_and_are_no_stall() {
    let mut world = master_and_standby();
    world.sms[0].runtime.hold_routing();
    world.with_port("S3", 5, Simulator::unplug);
    world.run_for(300 * SECOND);
    assert!(world.check_up(&[]).is_err(), "the routes are still to be repaired");
    world.sms[0].runtime.finish_routing();
    world.expect_up(SECOND, &[]);
    assert_no_role_has_changed(&world);
}

#[test]
fn an_hour_of_five_percent_loss_brings_no_takeover() {
    assert_no_takeover_under_loss(1);
}

#[test]
#[ignore = "slow"]
fn a_day_of_five_percent_loss_brings_no_takeover() {
    assert_no_takeover_under_loss(24);
}

fn assert_no_takeover_under_loss(hours: u32) {
    let mut world = World::new(shapes::torus(&[2], 1), 1);
    world.start("H0", with_priority(2));
    world.start("H1", with_priority(1));
    world.expect_up(SECOND, &[]);
    world.run_for(SECOND);
    for sm in &world.sms {
        sm.log.clear();
    }

    world.fabric().set_faults(Faults { loss: 0.05, ..Faults::default() });
    let polls = |world: &World| world.sms[0].runtime.control.borrow().sm_info().activity_count();
    let before = polls(&world);
    world.run_for(hours * 3600 * SECOND);
    for sm in &world.sms {
        assert_eq!([sm.log.matching("Entering"), sm.log.matching("No longer led")].concat(), [""; 0]);
    }
    assert!(polls(&world) - before > 4 * hours * 3600, "the standby has polled several times a second");
    world.assert_up(&[]);
}
