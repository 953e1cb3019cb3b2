//! A master hands the subnet over to a better SM, and takes it back if that SM does not become master.

use std::time::Duration;

use weft_config::DEFAULT_SM_KEY;
use weft_mad::{SmControl, SmState, Status};

use super::fake_sm::FakeSm;
use super::{master_and_standby, world_with_sms};
use crate::harness::{AT_ONCE, SECOND, World, with_priority};

#[test]
fn a_better_newcomer_is_handed_the_subnet_and_there_are_never_two_masters() {
    let mut world = master_and_standby();
    let lids = world.lids();
    world.start("H12", with_priority(10));
    assert!(!world.run_until(SECOND, |world| world.master_count() > 1));
    world.assert_sole_master(2);
    assert_eq!(world.lids(), lids);
    // The standby on H30 has not seen the new master yet.
    assert!(!world.run_until(4 * SECOND, |world| world.master_count() != 1));
    world.assert_state_reason(0, "STANDBY", r#"priority 10 on "H12" port 1: it has a higher priority or a lower GUID"#);
    world.assert_state_reason(2, "STANDBY", r#"Standing by for the MASTER SM"#);
    world.assert_state_reason(2, "MASTER", r#"on "H0" port 1 has handed over"#);
    for standby in [0, 1] {
        world.assert_logged_in_order(
            standby,
            &[&format!("Standing by for the MASTER SM with GUID {}", world.hca_guid("H12"))],
        );
    }
    world.assert_log_count(1, "Entering", 0);
}

#[test]
fn the_old_master_stands_by_for_its_successor() {
    let mut world = master_and_standby();
    world.start("H12", with_priority(10));
    world.expect_up_under(2, SECOND);
    world.sms[2].kill();
    world.expect_up_under(0, SECOND);
    world.assert_sole_master(0);
}

#[test]
fn a_reload_that_raises_the_standby_or_lowers_the_master_moves_the_subnet() {
    for (index, priority) in [(1, 10), (0, 4)] {
        let mut world = master_and_standby();
        world.reconfigure(index, with_priority(priority));
        world.expect_up_under(1, 2 * SECOND);
        world.run_for(SECOND);
        world.reconfigure(index, with_priority([9, 5][index]));
        world.expect_up_under(0, 2 * SECOND);
        world.run_for(60 * SECOND);
        world.assert_sole_master(0);
        for index in 0..2 {
            world.assert_log_count(index, "Entering MASTER state", 1);
        }
    }
}

#[test]
fn a_reload_that_keeps_the_order_of_rank_moves_nothing() {
    let mut world = master_and_standby();
    world.reconfigure(0, with_priority(7));
    world.reconfigure(1, with_priority(7));
    world.run_for(60 * SECOND);
    for index in 0..2 {
        world.assert_log_count(index, "Entering", 0);
    }
}

/// Runs until the master on H0 has sent HANDOVER to a fake SM, which replies with `answer`.
fn handover_sent(answer: Option<Status>) -> (World, FakeSm) {
    let mut world = world_with_sms(&[("H0", 9)]);
    let mut successor = FakeSm::start(&world, "H30", 10, SmState::Standby);
    successor.set_status = answer;
    assert!(successor.run_until(&mut world, AT_ONCE, |successor, _| successor.handovers() == 1));
    assert_eq!(world.sm_states(), [SmState::Standby]);
    (world, successor)
}

#[test]
fn a_handover_describes_its_sender_as_master() {
    let (world, successor) = handover_sent(Some(Status::OK));
    let [(_, SmControl::Handover, sender)] = successor.sets[..] else { panic!("{:?}", successor.sets) };
    assert_eq!((sender.guid(), sender.sm_key()), (world.hca_guid("H0"), DEFAULT_SM_KEY));
    assert_eq!((sender.state(), sender.priority().0), (SmState::Master, 9));
}

#[test]
fn a_handover_that_is_not_taken_up_is_resumed_and_offered_again_after_thirty_seconds() {
    let outcomes: [(_, Duration); 3] = [
        (Some(Status::INVALID_FIELD), AT_ONCE),
        (Some(Status::OK), Duration::from_millis(2200)),
        (None, Duration::from_millis(2200)),
    ];
    for (answer, limit) in outcomes {
        let (mut world, mut successor) = handover_sent(answer);
        world.fabric().take_reregistrations();
        assert!(successor.run_until(&mut world, limit, |_, world| world.master_count() == 1), "{answer:?}");
        world.assert_state_reason(0, "MASTER", r#"on "H30" port 1 did not take up the handover"#);
        successor.sets.clear();
        successor.run_for(&mut world, 29 * SECOND);
        world.assert_sole_master(0);
        assert_eq!(successor.handovers(), 0);
        assert_eq!(world.fabric().take_reregistrations(), [], "the term went on, and so did the registrations");
        assert!(successor.run_until(&mut world, 3 * SECOND, |successor, _| successor.handovers() == 1));
    }
}

#[test]
fn a_handover_needs_no_acknowledgement() {
    let (mut world, mut successor) = handover_sent(Some(Status::OK));
    successor.info.set_state(SmState::Master);
    let sets = world.sets_so_far();
    successor.run_for(&mut world, 100 * SECOND);
    assert_eq!((world.sm_states(), world.sets_so_far(), successor.handovers()), (vec![SmState::Standby], sets, 1));
}

#[test]
fn a_leaving_master_whose_best_standby_refuses_offers_the_subnet_to_the_next() {
    let mut world = master_and_standby();
    let mut best = FakeSm::start(&world, "H12", 7, SmState::Standby);
    best.set_status = Some(Status::INVALID_FIELD);
    best.run_for(&mut world, 2 * SECOND);
    world.sms[0].stop();
    assert!(best.run_until(&mut world, AT_ONCE, |_, world| world.sms[0].has_exited));
    assert_eq!(best.handovers(), 1);
    world.assert_state_reason(1, "MASTER", "has handed over");
}

#[test]
fn a_leaving_master_shows_not_active_and_does_not_wait_long_for_a_silent_successor() {
    let mut world = master_and_standby();
    world.sms[1].is_paused = true;
    world.sms[0].stop();
    world.run_for(AT_ONCE);
    assert_eq!(world.sm_states(), [SmState::NotActive]);
    assert!(world.run_until(2 * SECOND, |world| world.sms[0].has_exited));
}

#[test]
fn a_successor_that_pauses_as_it_accepts_is_given_up_like_a_paused_master() {
    let mut world = master_and_standby();
    world.reconfigure(0, with_priority(1));
    assert!(world.run_until(SECOND, |world| world.sms[1].state() == SmState::Master));
    world.sms[1].is_paused = true;
    world.expect_up_under(0, 5 * SECOND);
}
