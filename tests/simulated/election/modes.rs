//! An SM that starts inactive (`-I`), and one that ignores other SMs (`-d0`).

use weft_config::Settings;
use weft_mad::{SmControl, SmState, Status};

use super::fake_sm::{FakeSm, SmInfoSet};
use super::world_with_sms;
use crate::harness::{SECOND, World, with_priority};

fn inactive(priority: u8) -> Settings {
    Settings { sm_inactive: true, ..with_priority(priority) }
}

#[test]
fn an_inactive_sm_leaves_a_subnet_without_a_master_alone() {
    let mut world = World::small();
    world.start("H0", inactive(15));
    world.run_for(100 * SECOND);
    assert_eq!((world.sm_states(), world.sets_so_far()), (vec![SmState::NotActive], 0));
    world.assert_state_reason(0, "NOTACTIVE", "sm_inactive is set");
}

#[test]
fn an_inactive_sm_gets_no_handover_and_is_not_waited_for() {
    let mut world = world_with_sms(&[("H0", 9), ("H12", 3), ("H5", 1)]);
    world.start("H30", inactive(15));
    world.run_for(60 * SECOND);
    world.assert_sole_master(0);
    world.sms[0].stop();
    world.expect_up_under(1, SECOND);
    world.sms[1].kill();
    world.expect_up_under(2, SECOND);
    world.assert_log_count(3, "Entering", 1);
}

#[test]
fn standby_or_a_reload_wakes_an_inactive_sm() {
    let by_standby_set: fn(&mut World) = |world| {
        assert_eq!(SmInfoSet::from(world, "H9", SmControl::Standby).send(world, "H30"), Some(Status::OK));
    };
    for wake in [by_standby_set, |world| world.reconfigure(1, with_priority(15))] {
        let mut world = world_with_sms(&[("H0", 9)]);
        world.start("H30", inactive(15));
        world.run_for(5 * SECOND);
        wake(&mut world);
        world.expect_up_under(1, 2 * SECOND);
        // sm_inactive applies only at start-up, so a reload that still has it changes nothing.
        world.reconfigure(1, inactive(15));
        world.run_for(5 * SECOND);
        world.assert_sole_master(1);
    }
}

#[test]
fn a_disabled_standby_does_not_take_over_until_it_is_woken() {
    let mut world = world_with_sms(&[("H0", 9), ("H30", 5)]);
    SmInfoSet::from(&world, "H0", SmControl::Disable).send(&mut world, "H30");
    world.sms[0].kill();
    world.reconfigure(1, with_priority(5));
    world.run_for(100 * SECOND);
    assert_eq!(world.sm_states(), [SmState::NotActive]);
    SmInfoSet::from(&world, "H9", SmControl::Standby).send(&mut world, "H30");
    world.expect_up_under(1, SECOND);
}

#[test]
fn an_sm_that_ignores_others_is_master_beside_a_better_master_and_never_asks_it() {
    let mut world = world_with_sms(&[("H0", 15)]);
    let mut other = FakeSm::replace(&mut world, 0, "H0");
    world.start("H30", Settings { ignore_other_sm: true, ..with_priority(0) });
    other.run_for(&mut world, SECOND);
    world.assert_sole_master(0);
    other.run_for(&mut world, 60 * SECOND);
    world.assert_log_count(0, "Entering STANDBY state", 0);
    world.sms[0].stop();
    other.run_for(&mut world, SECOND);
    assert_eq!((other.polls.len(), other.sets.len(), world.sms[0].has_exited), (0, 0, true));
}
