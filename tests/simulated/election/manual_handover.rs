//! A handover that the operator asks for: the old master steps aside, whatever its priority.

use weft_election::{HandoverError, Ineligibility};
use weft_mad::{Guid, Priority, SmState};

use super::fake_sm::{FakeSm, sm_info};
use super::{master_and_standby, world_with_sms};
use crate::harness::{AT_ONCE, SECOND, World, with_priority};

impl World {
    fn hand_over(&self, index: usize, successor: Option<&str>) -> Result<Guid, HandoverError> {
        let named = successor.map(|host| self.hca_guid(host));
        self.sms[index].with_control(|control, now| control.step_aside(named, now))
    }
}

#[test]
fn the_successor_keeps_the_subnet_through_reloads_even_if_all_have_priority_0() {
    for [old, successor] in [[9, 5], [0, 0]] {
        let mut world = world_with_sms(&[("H0", old), ("H30", successor)]);
        let lids = world.lids();
        assert_eq!(world.hand_over(0, None), Ok(world.hca_guid("H30")));
        assert!(!world.run_until(SECOND, |world| world.master_count() > 1));
        world.reconfigure(0, with_priority(old));
        world.reconfigure(1, with_priority(successor));
        world.run_for(60 * SECOND);
        world.assert_sole_master(1);
        world.assert_log_count(0, "Entering MASTER state", 0);
        world.assert_state_reason(0, "STANDBY", "the operator asked for it, and this SM stands aside");
        assert_eq!((world.lids(), sm_info(&mut world, "H0").unwrap().priority()), (lids, Priority(0)));

        world.reconfigure(0, with_priority(old + 1));
        world.expect_up_under(0, 2 * SECOND);
    }
}

#[test]
fn when_the_successor_dies_the_old_master_is_the_last_resort_and_then_has_its_priority_again() {
    let mut world = world_with_sms(&[("H0", 9), ("H30", 5), ("H12", 1)]);
    world.hand_over(0, None).unwrap();
    world.expect_up_under(1, SECOND);
    world.run_for(15 * SECOND);
    for (dying, next) in [(1, 2), (2, 0)] {
        world.sms[dying].kill();
        world.expect_up_under(next, 2 * SECOND);
        world.run_for(10 * SECOND);
        world.assert_sole_master(next);
    }
    world.start("H30", with_priority(5));
    world.run_for(10 * SECOND);
    world.assert_sole_master(0);
}

#[test]
fn a_master_whose_successor_does_not_take_over_goes_on_with_its_own_priority() {
    let mut world = world_with_sms(&[("H0", 9)]);
    let mut successor = FakeSm::start(&world, "H30", 5, SmState::Standby);
    successor.run_for(&mut world, 2 * SECOND);
    world.hand_over(0, Some("H30")).unwrap();
    successor.run_for(&mut world, 120 * SECOND);
    world.assert_sole_master(0);
    assert_eq!((successor.handovers(), successor.polls.last().unwrap().priority()), (1, Priority(9)));
}

#[test]
fn a_master_of_another_implementation_gets_no_trap_from_an_sm_that_steps_aside() {
    let mut world = world_with_sms(&[("H0", 9)]);
    let mut successor = FakeSm::start(&world, "H30", 1, SmState::Standby);
    successor.run_for(&mut world, 2 * SECOND);
    world.hand_over(0, None).unwrap();
    successor.run_for(&mut world, AT_ONCE);
    successor.info.set_state(SmState::Master);
    successor.run_for(&mut world, 60 * SECOND);
    assert_eq!((world.sm_states(), successor.traps.len()), (vec![SmState::Standby], 0));
}

#[test]
fn an_sm_that_would_not_keep_the_subnet_does_not_get_it() {
    for (priority, state, is_silent, unfitness) in [
        (0, SmState::Standby, false, Ineligibility::WouldHandBack),
        (5, SmState::NotActive, false, Ineligibility::NotStandby),
        (5, SmState::Standby, true, Ineligibility::NotResponding),
    ] {
        let mut world = world_with_sms(&[("H0", 9)]);
        let mut other = FakeSm::start(&world, "H30", priority, state);
        other.run_for(&mut world, 2 * SECOND);
        other.is_silent = is_silent;
        other.run_for(&mut world, 10 * SECOND);
        assert_eq!(
            world.hand_over(0, None),
            Err(HandoverError::NoneEligible(vec![(world.hca_guid("H30"), unfitness)]))
        );
        world.assert_sole_master(0);
    }
    let world = master_and_standby();
    assert_eq!(world.hand_over(1, None), Err(HandoverError::NotMaster));
    assert_eq!(world.hand_over(0, Some("H9")), Err(HandoverError::UnknownSm(world.hca_guid("H9"))));
}
