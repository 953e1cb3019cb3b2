//! weftsm beside another implementation, which behaves as OpenSM does.

use std::time::Duration;

use weft_config::Settings;
use weft_mad::{LocalChanges, Notice, Priority, SmControl, SmState, Status, TrapNumber};

use super::fake_sm::{FakeSm, SmInfoSet};
use super::{master_and_standby, world_with_sms};
use crate::harness::{AT_ONCE, SECOND, World, with_priority};

/// A fake master with priority 9 is on H0, and weftsm stands by on H30.
fn standing_by(settings: Settings) -> (World, FakeSm) {
    let mut world = world_with_sms(&[("H0", 9)]);
    let mut master = FakeSm::replace(&mut world, 0, "H0");
    world.start("H30", settings);
    master.run_for(&mut world, SECOND);
    assert_eq!(world.sm_states(), [SmState::Standby]);
    (world, master)
}

/// The traps 144 that announce a priority. The port's own trap 144 for IsSM differs in having no local changes.
fn priority_traps(master: &FakeSm) -> Vec<Notice> {
    let announces_priority = |trap: &Notice| trap.trap_number() == TrapNumber::LocalChange && trap.has_local_changes();
    master.traps.iter().copied().filter(announces_priority).collect()
}

#[test]
fn a_standby_polls_five_times_a_second_and_sends_a_better_master_nothing_else() {
    let (mut world, mut master) = standing_by(with_priority(5));
    master.polls.clear();
    master.run_for(&mut world, 60 * SECOND);
    assert!((295..=320).contains(&master.polls.len()), "{}", master.polls.len());
    assert_eq!((priority_traps(&master).len(), master.sets.len()), (0, 0));
}

#[test]
fn a_better_standby_sends_trap_144_until_it_is_handed_the_subnet() {
    let (mut world, mut master) = standing_by(with_priority(10));
    master.run_for(&mut world, 24 * SECOND);
    let lid = world.port_info("H30", 1).lid();
    assert_eq!(priority_traps(&master).len(), 3);
    for trap in priority_traps(&master) {
        assert_eq!((trap.issuer_lid(), trap.port_lid(), trap.local_changes()), (lid, lid, LocalChanges::SM_PRIORITY));
    }
    master.info.set_state(SmState::Standby);
    assert_eq!(SmInfoSet::from(&world, "H0", SmControl::Handover).send(&mut world, "H30"), Some(Status::OK));
    master.run_for(&mut world, 30 * SECOND);
    world.assert_sole_master(0);
    assert_eq!(priority_traps(&master).len(), 3);
    let [(_, SmControl::Acknowledge, sender)] = master.sets[..] else { panic!("{:?}", master.sets) };
    assert_eq!(sender.state(), SmState::Standby);
}

#[test]
fn a_priority_that_is_raised_by_a_reload_brings_trap_144() {
    let (mut world, mut master) = standing_by(with_priority(5));
    world.reconfigure(0, with_priority(10));
    assert!(master.run_until(&mut world, SECOND, |master, _| priority_traps(master).len() == 1));
}

#[test]
fn a_weftsm_master_gets_no_trap_from_a_better_standby() {
    let mut world = master_and_standby();
    world.reconfigure(1, with_priority(10));
    world.expect_up_under(1, 2 * SECOND);
    world.assert_log_count(0, "Received Generic Notice", 0);
}

#[test]
fn trap_144_from_a_standby_is_repressed_and_brings_the_handover_at_once() {
    let mut world = world_with_sms(&[("H0", 9)]);
    let mut standby = FakeSm::start(&world, "H30", 5, SmState::Standby);
    standby.run_for(&mut world, 3 * SECOND);
    // Change the priority just after a poll, so that only the trap can reveal it in time.
    standby.polls.clear();
    assert!(standby.run_until(&mut world, 2 * SECOND, |standby, _| !standby.polls.is_empty()));
    standby.info.set_priority(Priority(10));
    standby.announce_priority(&world);
    standby.run_for(&mut world, AT_ONCE);
    assert_eq!((standby.represses, standby.handovers()), (1, 1));
}

#[test]
fn a_silent_master_gets_two_more_polling_periods_than_the_retries() {
    let brief = Settings { sminfo_polling_timeout: 2 * SECOND, polling_retry_number: 5, ..with_priority(5) };
    for (settings, timeout) in [(with_priority(5), 60 * SECOND), (brief, 14 * SECOND)] {
        let (mut world, mut master) = standing_by(settings);
        let sets = world.sets_so_far();
        for silence in [timeout - 2 * SECOND, Duration::ZERO] {
            master.is_silent = false;
            master.run_for(&mut world, 2 * SECOND);
            master.is_silent = true;
            master.run_for(&mut world, silence);
        }
        master.run_for(&mut world, timeout - Duration::from_millis(200));
        assert_eq!((world.sm_states(), world.sets_so_far()), (vec![SmState::Standby], sets));
        master.run_for(&mut world, 2 * SECOND);
        world.assert_sole_master(0);
    }
}

#[test]
fn a_silent_master_that_then_dies_is_replaced_within_a_second() {
    let (mut world, mut master) = standing_by(with_priority(5));
    master.is_silent = true;
    master.run_for(&mut world, 15 * SECOND);
    world.with_port("H0", 1, |fabric, port| fabric.set_is_sm(port, false).unwrap());
    world.expect_up_under(0, SECOND);
    world.assert_logged_in_order(0, &["its port no longer has IsSM"]);
}

#[test]
fn a_better_standby_that_is_slow_to_notice_is_handed_the_subnet() {
    let (mut world, mut master) = standing_by(with_priority(5));
    let mut better = FakeSm::start(&world, "H12", 7, SmState::Standby);
    for _ in 0..1500 {
        master.run_for(&mut world, Duration::from_millis(5));
        better.run_for(&mut world, Duration::from_millis(5));
    }
    assert_eq!(better.handovers(), 0);
    world.with_node("H0", weft_sim::Simulator::power_off);
    assert!(better.run_until(&mut world, SECOND, |better, _| better.handovers() == 1), "{}", world.all_logs());
    world.assert_logged_in_order(0, &["Entering MASTER state", "Handing over to the STANDBY SM"]);
}

fn discovering_successor() -> (World, FakeSm) {
    let mut world = world_with_sms(&[("H0", 9)]);
    let mut successor = FakeSm::start(&world, "H30", 10, SmState::Discovering);
    successor.is_silent = true;
    successor.run_for(&mut world, Duration::from_millis(3));
    successor.is_silent = false;
    assert!(successor.run_until(&mut world, Duration::from_millis(10), |successor, _| successor.handovers() == 1));
    (world, successor)
}

#[test]
fn a_better_newcomer_that_ends_as_a_standby_in_spite_of_an_early_handover_gets_another_at_once() {
    let (mut world, mut successor) = discovering_successor();
    successor.run_for(&mut world, AT_ONCE);
    successor.info.set_state(SmState::Standby);
    assert!(successor.run_until(&mut world, Duration::from_millis(250), |successor, _| successor.handovers() == 2));
}

#[test]
fn a_better_newcomer_that_discovers_for_long_costs_one_short_vacancy() {
    let (mut world, mut successor) = discovering_successor();
    assert!(successor.run_until(&mut world, Duration::from_millis(2200), |_, world| world.master_count() == 1));
    assert!(!successor.run_until(&mut world, 10 * SECOND, |_, world| world.master_count() != 1));
    successor.info.set_state(SmState::Standby);
    assert!(successor.run_until(&mut world, Duration::from_millis(1200), |successor, _| successor.handovers() == 2));
}
