//! `-I` and `-d0`.

use weft_config::Settings;
use weft_mad::{SmControl, SmState, Status};

use super::stand_ins::{Order, Puppet};
use super::{led_by, priority};
use crate::world::{SECOND, World};

fn inactive(level: u8) -> Settings {
    Settings { sm_inactive: true, ..priority(level) }
}

#[test]
fn an_inactive_manager_leaves_a_subnet_without_a_master_alone() {
    let mut world = World::small();
    world.start("H0", inactive(15));
    world.run_for(100 * SECOND);
    assert_eq!((world.roles(), world.sets_so_far()), (vec![SmState::NotActive], 0));
    world.assert_reason(0, "NOTACTIVE", "sm_inactive is set");
}

#[test]
fn an_inactive_manager_gets_no_handover_and_is_not_waited_for() {
    let mut world = led_by(&[("H0", 9), ("H12", 3), ("H5", 1)]);
    world.start("H30", inactive(15));
    world.run_for(60 * SECOND);
    world.assert_sole_master(0);
    world.managers[0].stop();
    world.expect_up_under(1, SECOND);
    world.managers[1].kill();
    world.expect_up_under(2, SECOND);
    world.assert_count(3, "Entering", 1);
}

#[test]
fn standby_or_a_reload_wakes_an_inactive_manager() {
    let by_order: fn(&mut World) = |world| {
        assert_eq!(Order::from(world, "H9", SmControl::Standby).send(world, "H30"), Some(Status::OK));
    };
    for wake in [by_order, |world| world.reconfigure(1, priority(15))] {
        let mut world = led_by(&[("H0", 9)]);
        world.start("H30", inactive(15));
        world.run_for(5 * SECOND);
        wake(&mut world);
        world.expect_up_under(1, 2 * SECOND);
        // The flag is still there after STANDBY, and is about the start only.
        world.reconfigure(1, inactive(15));
        world.run_for(5 * SECOND);
        world.assert_sole_master(1);
    }
}

#[test]
fn a_disabled_standby_does_not_take_over_until_it_is_woken() {
    let mut world = led_by(&[("H0", 9), ("H30", 5)]);
    Order::from(&world, "H0", SmControl::Disable).send(&mut world, "H30");
    world.managers[0].kill();
    world.reconfigure(1, priority(5));
    world.run_for(100 * SECOND);
    assert_eq!(world.roles(), [SmState::NotActive]);
    Order::from(&world, "H9", SmControl::Standby).send(&mut world, "H30");
    world.expect_up_under(1, SECOND);
}

#[test]
fn a_manager_that_ignores_others_leads_beside_a_better_master_and_never_asks_it() {
    let mut world = led_by(&[("H0", 15)]);
    let mut other = Puppet::replace(&mut world, 0, "H0");
    world.start("H30", Settings { ignore_other_sm: true, ..priority(0) });
    other.run_for(&mut world, SECOND);
    world.assert_sole_master(0);
    other.run_for(&mut world, 60 * SECOND);
    world.assert_count(0, "Entering STANDBY state", 0);
    world.managers[0].stop();
    other.run_for(&mut world, SECOND);
    assert_eq!((other.polls.len(), other.orders.len(), world.managers[0].has_ended), (0, 0, true));
}
