//! How soon a standby replaces its master, and what it logs.

use std::ops::Range;
use std::time::Duration;

use weft_mad::{AttributeId, SmState};
use weft_sim::{Behaviour, Simulator};

use super::{master_and_standby, world_with_sms};
use crate::harness::{AT_ONCE, SECOND, World, with_priority};

/// Injects `fault` at each phase of the standby's polls and scans, and checks the takeover's duration and log.
fn fail_over(fault: impl Fn(&mut World), took: Range<Duration>, log_texts: &[&str]) {
    for phase in (0..1000).step_by(130).map(Duration::from_millis) {
        let mut world = master_and_standby();
        world.run_for(phase);
        let lids = world.lids();
        fault(&mut world);
        let time = world.expect_up_under(1, 60 * SECOND);
        assert!(took.contains(&time), "{time:?} at phase {phase:?}{}", world.all_logs());
        let old_master = world.hca_guid("H0");
        assert!(world.lids().iter().all(|(guid, lid)| lids[guid] == *lid || *guid == old_master));
        world.assert_logged_in_order(1, log_texts);
        world.assert_state_reason(1, "MASTER", "priority 5) becomes master: ");
    }
}

#[test]
fn a_killed_master_is_replaced_within_a_second() {
    let log_texts = [r#"on "H0" port 1: no SM is behind its port"#, "the subnet has no master"];
    fail_over(|world| world.sms[0].kill(), Duration::ZERO..SECOND, &log_texts);
}

#[test]
fn an_unplugged_master_is_replaced_within_a_second() {
    let log_texts = [r#"on "H0" port 1: no path leads to its port"#, "the subnet has no master"];
    fail_over(|world| world.with_port("H0", 1, Simulator::unplug), Duration::ZERO..SECOND, &log_texts);
}

#[test]
fn a_master_whose_server_loses_power_is_replaced_within_a_second() {
    let log_texts = [r#"on "H0" port 1: no path leads to its port"#, "the subnet has no master"];
    fail_over(|world| world.with_node("H0", Simulator::power_off), Duration::ZERO..SECOND, &log_texts);
}

#[test]
fn a_master_whose_server_reboots_is_replaced_within_a_second() {
    let log_texts = [r#"No longer led by the SM with GUID"#, "the subnet has no master"];
    fail_over(|world| world.with_node("H0", Simulator::reboot), Duration::ZERO..SECOND, &log_texts);
}

#[test]
fn a_master_that_is_stopped_is_replaced_at_once() {
    fail_over(|world| world.sms[0].stop(), Duration::ZERO..AT_ONCE, &[r#"on "H0" port 1 has handed over"#]);
}

#[test]
fn a_paused_master_gets_about_three_seconds() {
    let log_texts = [r#"on "H0" port 1: its port has IsSM, but it has stopped answering"#, "the subnet has no master"];
    fail_over(
        |world| world.sms[0].is_paused = true,
        Duration::from_millis(2500)..Duration::from_millis(3500),
        &log_texts,
    );
}

#[test]
fn a_master_whose_switch_loses_power_is_replaced_within_a_second() {
    let mut world = master_and_standby();
    world.with_node("S0", Simulator::power_off);
    world.expect_up_under(1, SECOND);
}

#[test]
fn a_stopped_master_names_its_successor_and_has_left_at_once() {
    let mut world = master_and_standby();
    world.sms[0].stop();
    assert!(world.run_until(AT_ONCE, |world| world.sms[0].has_exited));
    assert_eq!(world.sm_states(), [SmState::Master]);
    world.assert_logged_in_order(0, &[r#"priority 5 on "H30" port 1: this SM is leaving"#]);
}

#[test]
fn a_master_without_a_standby_and_a_standby_leave_at_once_and_disturb_nobody() {
    let mut world = master_and_standby();
    for index in [1, 0] {
        world.sms[index].stop();
        assert!(world.run_until(AT_ONCE, |world| world.sms[index].has_exited));
        world.run_for(5 * SECOND);
        world.assert_up(&[]);
    }
    world.assert_logged_in_order(0, &["Leaving without a handover"]);
    world.assert_log_count(0, "Entering", 0);
}

/// The best standby is neither the first to start nor the one with the lowest GUID.
const FOUR_SMS: [(&str, u8); 4] = [("H0", 9), ("H5", 3), ("H30", 7), ("H12", 5)];

#[test]
fn only_the_best_of_several_standbys_takes_over() {
    let faults: [(fn(&mut World), _); 4] = [
        (|world| world.sms[0].kill(), SECOND),
        (|world| world.sms[0].stop(), AT_ONCE),
        (|world| world.with_node("H0", Simulator::power_off), SECOND),
        (|world| world.sms[0].is_paused = true, 4 * SECOND),
    ];
    for (fault, limit) in faults {
        let mut world = world_with_sms(&FOUR_SMS);
        fault(&mut world);
        world.expect_up_under(2, limit);
        world.run_for(60 * SECOND);
        world.assert_sole_master(2);
        for lesser in [1, 3] {
            world.assert_log_count(lesser, "Entering MASTER state", 0);
            world.assert_logged_in_order(lesser, &["Standing by for the MASTER SM with GUID"]);
        }
    }
}

#[test]
fn masters_that_die_one_after_another_are_replaced_in_order_of_rank() {
    let mut world = world_with_sms(&FOUR_SMS);
    for (dead, successor) in [(0, 2), (2, 3), (3, 1)] {
        world.sms[dead].kill();
        world.expect_up_under(successor, SECOND);
        world.assert_sole_master(successor);
    }
}

#[test]
fn a_best_standby_that_dies_with_the_master_costs_no_time() {
    let mut world = world_with_sms(&FOUR_SMS);
    for index in [0, 2] {
        world.sms[index].kill();
    }
    world.expect_up_under(3, SECOND);
    world.assert_sole_master(3);
}

#[test]
fn a_best_standby_that_is_paused_is_skipped() {
    for fault in [(|world| world.sms[0].kill()) as fn(&mut World), |world| world.sms[0].stop()] {
        let mut world = world_with_sms(&FOUR_SMS);
        world.sms[2].is_paused = true;
        fault(&mut world);
        world.expect_up_under(3, 4 * SECOND);
        world.assert_sole_master(3);
    }
}

#[test]
fn a_master_that_restarts_before_it_is_missed_is_master_again_within_a_second() {
    let mut world = master_and_standby();
    world.sms[0].kill();
    world.restart(0);
    world.expect_up_under(0, SECOND);
    world.run_for(10 * SECOND);
    world.assert_sole_master(0);
}

#[test]
fn a_standby_back_to_back_takes_over() {
    let mut world = World::new(weft_fabric::shapes::back_to_back(), 1);
    world.start("H0", with_priority(9));
    world.start("H1", with_priority(5));
    world.run_for(2 * SECOND);
    world.sms[0].kill();
    world.expect_up_under(1, SECOND);
}

#[test]
fn an_unreadable_host_is_not_taken_for_the_master_that_has_gone() {
    for behaviour in [Behaviour::Ignores(AttributeId::PortInfo), Behaviour::Garbles] {
        let mut world = master_and_standby();
        world.set_behaviour("H20", behaviour);
        world.run_for(200 * SECOND);
        world.with_node("H0", Simulator::power_off);
        assert!(world.run_until(3 * SECOND, |world| world.sms[1].state() == SmState::Master), "{behaviour:?}");
    }
}
