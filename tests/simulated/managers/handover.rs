//! A master gives the subnet to a better manager, and takes it back if that does not lead.

use std::time::Duration;

use weft_config::DEFAULT_SM_KEY;
use weft_mad::{SmControl, SmState, Status};

use super::stand_ins::Puppet;
use super::{led_by, millis, pair, priority};
use crate::world::{AT_ONCE, SECOND, World};

#[test]
fn a_better_newcomer_is_handed_the_subnet_and_there_are_never_two_masters() {
    let mut world = pair();
    let lids = world.lids();
    world.start("H12", priority(10));
    assert!(!world.run_until(SECOND, |world| world.master_count() > 1));
    world.assert_sole_master(2);
    assert_eq!(world.lids(), lids);
    // The third manager has not seen the newcomer yet.
    assert!(!world.run_until(4 * SECOND, |world| world.master_count() != 1));
    world.assert_reason(0, "STANDBY", r#"priority 10 on "H12" port 1: it has a higher priority or a lower GUID"#);
    world.assert_reason(2, "STANDBY", r#"Standing by for the MASTER manager"#);
    world.assert_reason(2, "MASTER", r#"on "H0" port 1 has handed over"#);
    for standby in [0, 1] {
        world.assert_story(
            standby,
            &[&format!("Standing by for the MASTER manager with GUID {}", world.host_guid("H12"))],
        );
    }
    world.assert_count(1, "Entering", 0);
}

#[test]
fn the_old_master_stands_by_for_its_heir() {
    let mut world = pair();
    world.start("H12", priority(10));
    world.expect_up_under(2, SECOND);
    world.managers[2].kill();
    world.expect_up_under(0, SECOND);
    world.assert_sole_master(0);
}

#[test]
fn a_reload_that_raises_the_standby_or_lowers_the_master_moves_the_subnet() {
    for (index, level) in [(1, 10), (0, 4)] {
        let mut world = pair();
        world.reconfigure(index, priority(level));
        world.expect_up_under(1, 2 * SECOND);
        world.run_for(SECOND);
        world.reconfigure(index, priority([9, 5][index]));
        world.expect_up_under(0, 2 * SECOND);
        world.run_for(60 * SECOND);
        world.assert_sole_master(0);
        (0..2).for_each(|index| world.assert_count(index, "Entering MASTER state", 1));
    }
}

#[test]
fn a_reload_that_keeps_the_order_of_rank_moves_nothing() {
    let mut world = pair();
    world.reconfigure(0, priority(7));
    world.reconfigure(1, priority(7));
    world.run_for(60 * SECOND);
    (0..2).for_each(|index| world.assert_count(index, "Entering", 0));
}

/// Returns once the master on H0 has sent HANDOVER.
fn offer(answer: Option<Status>) -> (World, Puppet) {
    let mut world = led_by(&[("H0", 9)]);
    let mut heir = Puppet::start(&world, "H30", 10, SmState::Standby);
    heir.set_status = answer;
    assert!(heir.run_until(&mut world, AT_ONCE, |heir, _| heir.handovers() == 1));
    assert_eq!(world.roles(), [SmState::Standby]);
    (world, heir)
}

#[test]
fn a_handover_describes_its_sender_as_master() {
    let (world, heir) = offer(Some(Status::OK));
    let [(_, SmControl::Handover, sender)] = heir.orders[..] else { panic!("{:?}", heir.orders) };
    assert_eq!((sender.guid(), sender.sm_key()), (world.host_guid("H0"), DEFAULT_SM_KEY));
    assert_eq!((sender.state(), sender.priority().0), (SmState::Master, 9));
}

#[test]
fn a_handover_that_is_not_taken_up_is_resumed_and_offered_again_after_thirty_seconds() {
    let outcomes: [(_, Duration); 3] =
        [(Some(Status::INVALID_FIELD), AT_ONCE), (Some(Status::OK), millis(2200)), (None, millis(2200))];
    for (answer, limit) in outcomes {
        let (mut world, mut heir) = offer(answer);
        world.fabric().take_reregistrations();
        assert!(heir.run_until(&mut world, limit, |_, world| world.master_count() == 1), "{answer:?}");
        world.assert_reason(0, "MASTER", r#"on "H30" port 1 did not take up the handover"#);
        heir.orders.clear();
        heir.run_for(&mut world, 29 * SECOND);
        world.assert_sole_master(0);
        assert_eq!(heir.handovers(), 0);
        assert_eq!(world.fabric().take_reregistrations(), [], "the term went on, and so did the registrations");
        assert!(heir.run_until(&mut world, 3 * SECOND, |heir, _| heir.handovers() == 1));
    }
}

#[test]
fn a_handover_needs_no_acknowledgement() {
    let (mut world, mut heir) = offer(Some(Status::OK));
    heir.info.set_state(SmState::Master);
    let sets = world.sets_so_far();
    heir.run_for(&mut world, 100 * SECOND);
    assert_eq!((world.roles(), world.sets_so_far(), heir.handovers()), (vec![SmState::Standby], sets, 1));
}

#[test]
fn a_leaving_master_whose_best_standby_refuses_offers_the_subnet_to_the_next() {
    let mut world = pair();
    let mut best = Puppet::start(&world, "H12", 7, SmState::Standby);
    best.set_status = Some(Status::INVALID_FIELD);
    best.run_for(&mut world, 2 * SECOND);
    world.managers[0].stop();
    assert!(best.run_until(&mut world, AT_ONCE, |_, world| world.managers[0].has_ended));
    assert_eq!(best.handovers(), 1);
    world.assert_reason(1, "MASTER", "has handed over");
}

#[test]
fn a_leaving_master_shows_not_active_and_does_not_wait_long_for_a_silent_heir() {
    let mut world = pair();
    world.managers[1].is_frozen = true;
    world.managers[0].stop();
    world.run_for(AT_ONCE);
    assert_eq!(world.roles(), [SmState::NotActive]);
    assert!(world.run_until(2 * SECOND, |world| world.managers[0].has_ended));
}

#[test]
fn an_heir_that_freezes_as_it_accepts_is_given_up_like_a_frozen_master() {
    let mut world = pair();
    world.reconfigure(0, priority(1));
    assert!(world.run_until(SECOND, |world| world.managers[1].state() == SmState::Master));
    world.managers[1].is_frozen = true;
    world.expect_up_under(0, 5 * SECOND);
}
