//! A handover by order: the old master stands aside, whatever its priority.

use weft_election::{Obstacle, Unfitness};
use weft_mad::{Guid, Priority, SmState};

use super::stand_ins::{Puppet, sm_info};
use super::{led_by, pair, priority};
use crate::world::{AT_ONCE, SECOND, World};

impl World {
    fn hand_over(&self, index: usize, heir: Option<&str>) -> Result<Guid, Obstacle> {
        let named = heir.map(|host| self.host_guid(host));
        self.managers[index].act(|control, now| control.step_aside(named, now))
    }
}

#[test]
fn the_heir_keeps_the_subnet_through_reloads_even_if_all_have_priority_0() {
    for [old, heir] in [[9, 5], [0, 0]] {
        let mut world = led_by(&[("H0", old), ("H30", heir)]);
        let lids = world.lids();
        assert_eq!(world.hand_over(0, None), Ok(world.host_guid("H30")));
        assert!(!world.run_until(SECOND, |world| world.master_count() > 1));
        world.reconfigure(0, priority(old));
        world.reconfigure(1, priority(heir));
        world.run_for(60 * SECOND);
        world.assert_sole_master(1);
        world.assert_count(0, "Entering MASTER state", 0);
        world.assert_reason(0, "STANDBY", "by order, and this manager stands aside");
        assert_eq!((world.lids(), sm_info(&mut world, "H0").unwrap().priority()), (lids, Priority(0)));

        world.reconfigure(0, priority(old + 1));
        world.expect_up_under(0, 2 * SECOND);
    }
}

#[test]
fn when_the_heir_dies_the_old_master_is_the_last_resort_and_then_has_its_priority_again() {
    let mut world = led_by(&[("H0", 9), ("H30", 5), ("H12", 1)]);
    world.hand_over(0, None).unwrap();
    world.expect_up_under(1, SECOND);
    world.run_for(15 * SECOND);
    for (dying, next) in [(1, 2), (2, 0)] {
        world.managers[dying].kill();
        world.expect_up_under(next, 2 * SECOND);
        world.run_for(10 * SECOND);
        world.assert_sole_master(next);
    }
    world.start("H30", priority(5));
    world.run_for(10 * SECOND);
    world.assert_sole_master(0);
}

#[test]
fn a_master_whose_heir_does_not_lead_goes_on_with_its_own_priority() {
    let mut world = led_by(&[("H0", 9)]);
    let mut heir = Puppet::start(&world, "H30", 5, SmState::Standby);
    heir.run_for(&mut world, 2 * SECOND);
    world.hand_over(0, Some("H30")).unwrap();
    heir.run_for(&mut world, 120 * SECOND);
    world.assert_sole_master(0);
    assert_eq!((heir.handovers(), heir.polls.last().unwrap().priority()), (1, Priority(9)));
}

#[test]
fn a_master_of_another_make_gets_no_trap_from_a_manager_that_stands_aside() {
    let mut world = led_by(&[("H0", 9)]);
    let mut heir = Puppet::start(&world, "H30", 1, SmState::Standby);
    heir.run_for(&mut world, 2 * SECOND);
    world.hand_over(0, None).unwrap();
    heir.run_for(&mut world, AT_ONCE);
    heir.info.set_state(SmState::Master);
    heir.run_for(&mut world, 60 * SECOND);
    assert_eq!((world.roles(), heir.traps.len()), (vec![SmState::Standby], 0));
}

#[test]
fn a_manager_that_would_not_keep_the_subnet_does_not_get_it() {
    for (level, state, is_silent, unfitness) in [
        (0, SmState::Standby, false, Unfitness::WouldHandBack),
        (5, SmState::NotActive, false, Unfitness::NotStandby),
        (5, SmState::Standby, true, Unfitness::Silent),
    ] {
        let mut world = led_by(&[("H0", 9)]);
        let mut other = Puppet::start(&world, "H30", level, state);
        other.run_for(&mut world, 2 * SECOND);
        other.is_silent = is_silent;
        other.run_for(&mut world, 10 * SECOND);
        assert_eq!(world.hand_over(0, None), Err(Obstacle::Unfit(vec![(world.host_guid("H30"), unfitness)])));
        world.assert_sole_master(0);
    }
    let world = pair();
    assert_eq!(world.hand_over(1, None), Err(Obstacle::NotMaster));
    assert_eq!(world.hand_over(0, Some("H9")), Err(Obstacle::Unknown(world.host_guid("H9"))));
}
