//! A master whose sweep is stuck logs that and exits. Its standby takes over without waiting for the exit.

use std::time::Duration;

use weft_mad::{AttributeId, CapabilityMask, PortState, SmState};
use weft_sim::{Behaviour, Simulator};

use super::fake_sm::sm_info;
use super::master_and_standby;
use crate::harness::{SECOND, World, with_priority};

/// Blocks the master's sweep. An idle sweep cannot be seen to be stuck, so a host reboots to give it work.
fn get_stuck(world: &mut World) {
    world.sms[0].sweep_is_stuck = true;
    world.with_node("H20", Simulator::reboot);
}

fn count_advances(world: &mut World) -> bool {
    let [first, second] = [(); 2].map(|()| {
        world.run_for(Duration::from_millis(50));
        sm_info(world, "H0").unwrap().activity_count()
    });
    first != second
}

#[test]
fn act_count_advances_while_idle_and_while_routing_but_not_while_stuck() {
    let mut world = World::running();
    assert!(count_advances(&mut world));
    world.sms[0].runtime.hold_routing();
    world.with_port("S5", 5, Simulator::unplug);
    world.run_for(20 * SECOND);
    assert!(count_advances(&mut world));
    world.sms[0].sweep_is_stuck = true;
    world.run_for(Duration::from_millis(3400));
    assert!(!count_advances(&mut world));
    world.sms[0].sweep_is_stuck = false;
    world.run_for(Duration::from_millis(400));
    assert!(count_advances(&mut world));
}

#[test]
fn a_stalled_master_says_why_clears_is_sm_and_ends_after_ten_seconds() {
    let mut world = World::running();
    world.sms[0].runtime.hold_routing();
    world.with_port("S5", 5, Simulator::unplug);
    world.run_for(SECOND);
    world.sms[0].sweep_is_stuck = true;
    let sets = world.sets_so_far();
    assert!(!world.run_until(Duration::from_millis(9500), |world| world.sms[0].has_exited));
    assert!(world.run_until(SECOND, |world| world.sms[0].has_exited));
    assert!(world.sms[0].runtime.control.borrow().is_stalled());
    world.assert_log_count(0, "ERR 8301: Stalled: the sweep has made no progress for 10 s while routing", 1);
    assert!(!world.port_info("H0", 1).capabilities().contains(CapabilityMask::IS_SM));
    assert_eq!(world.sets_so_far(), sets);
}

#[test]
fn a_standby_replaces_a_master_whose_act_count_stands_still() {
    let mut world = master_and_standby();
    get_stuck(&mut world);
    let time = world.expect_up_under(1, 7 * SECOND);
    assert!(time > 5 * SECOND && !world.sms[0].has_exited, "{time:?}");
    world.assert_logged_in_order(
        1,
        &[r#"on "H0" port 1: it answers, but its ActCount stands still"#, "Entering MASTER state"],
    );
    world.run_for(10 * SECOND);
    assert!(world.sms[0].has_exited);
    world.assert_log_count(0, "ERR 8301", 1);
    world.assert_log_count(1, "Entering STANDBY state", 0);
    world.assert_sole_master(1);
}

#[test]
fn a_stalled_master_that_is_restarted_gets_the_subnet_back() {
    let mut world = master_and_standby();
    get_stuck(&mut world);
    assert!(world.run_until(15 * SECOND, |world| world.sms[0].has_exited));
    world.restart(0);
    world.expect_up_under(0, 35 * SECOND);
    world.assert_sole_master(0);
}

#[test]
fn a_stuck_sweep_that_resumes_after_a_takeover_writes_nothing_beside_the_new_master() {
    let mut world = master_and_standby();
    get_stuck(&mut world);
    world.expect_up_under(1, 7 * SECOND);
    world.run_for(SECOND);
    let sets = world.sets_so_far();
    world.sms[0].sweep_is_stuck = false;
    assert!(world.run_until(2 * SECOND, |world| world.master_count() < 2), "{}", world.all_logs());
    assert_eq!(world.sets_so_far(), sets);
    world.run_for(60 * SECOND);
    world.assert_sole_master(0);
    world.assert_log_count(0, "ERR", 0);
}

#[test]
fn a_sweep_that_is_stuck_for_two_seconds_changes_no_sm_state() {
    let mut world = master_and_standby();
    get_stuck(&mut world);
    world.run_for(2 * SECOND);
    world.sms[0].sweep_is_stuck = false;
    world.expect_up(SECOND, &[]);
    world.run_for(20 * SECOND);
    for index in 0..2 {
        world.assert_log_count(index, "Entering", 0);
    }
}

#[test]
fn a_standby_whose_sweep_is_stuck_ends_too() {
    let mut world = master_and_standby();
    world.sms[1].sweep_is_stuck = true;
    assert!(world.run_until(12 * SECOND, |world| world.sms[1].has_exited));
    world.assert_log_count(1, "ERR 8301", 1);
    assert_eq!(world.sm_states(), [SmState::Master]);
}

#[test]
fn a_master_that_cannot_use_its_own_port_is_replaced_says_why_and_ends() {
    for behaviour in [Behaviour::Ignores(AttributeId::PortInfo), Behaviour::Silent] {
        let mut world = master_and_standby();
        world.set_behaviour("H0", behaviour);
        world.with_node("H20", Simulator::reboot);
        assert!(world.run_until(40 * SECOND, |world| world.sms[0].has_exited), "{}", world.all_logs());
        world.assert_logged_in_order(0, &["ERR 8301: Stalled: every sweep for 10 s has failed on the SM's own port"]);
        world.run_for(10 * SECOND);
        assert_eq!(world.port_info("H20", 1).state(), PortState::Active, "{}", world.all_logs());
    }
}

#[test]
fn a_master_that_is_alone_keeps_trying_its_own_port() {
    let mut world = World::small();
    world.set_behaviour("H0", Behaviour::RefusesSets);
    world.start("H0", with_priority(9));
    world.run_for(60 * SECOND);
    world.set_behaviour("H0", Behaviour::Normal);
    world.expect_up_under(0, 2 * SECOND);
}

#[test]
fn a_better_sm_that_cannot_be_master_is_offered_the_subnet_ever_more_rarely() {
    let mut world = master_and_standby();
    world.set_behaviour("H30", Behaviour::RefusesSets);
    world.reconfigure(1, with_priority(15));
    let mut offers = Vec::new();
    for second in 0..1100 {
        world.run_for(SECOND);
        offers.resize(world.log().count("Handing over"), second);
        if world.sms[1].has_exited {
            world.restart(1);
        }
    }
    let doublings: Vec<u32> = offers.windows(2).map(|pair| u32::ilog2((pair[1] - pair[0]) / 30)).collect();
    assert_eq!(doublings, [0, 1, 2, 3, 4], "{offers:?}");
}
