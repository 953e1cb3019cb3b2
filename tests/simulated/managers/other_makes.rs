//! Beside a manager that is not weftsm, and behaves as OpenSM does.

use std::time::Duration;

use weft_config::Settings;
use weft_mad::{LocalChanges, Notice, Priority, SmControl, SmState, Status, TrapNumber};

use super::stand_ins::{Order, Puppet};
use super::{led_by, millis, pair, priority};
use crate::world::{AT_ONCE, SECOND, World};

/// The master on H0 has priority 9, and is of another make. Ours is on H30.
fn standing_by(settings: Settings) -> (World, Puppet) {
    let mut world = led_by(&[("H0", 9)]);
    let mut master = Puppet::replace(&mut world, 0, "H0");
    world.start("H30", settings);
    master.run_for(&mut world, SECOND);
    assert_eq!(world.roles(), [SmState::Standby]);
    (world, master)
}

/// The port's own trap for IsSM has the same number, but no local changes.
fn nudges(master: &Puppet) -> Vec<Notice> {
    let is_nudge = |trap: &Notice| trap.trap_number() == TrapNumber::LocalChange && trap.has_local_changes();
    master.traps.iter().copied().filter(is_nudge).collect()
}

#[test]
fn a_standby_polls_five_times_a_second_and_sends_a_better_master_nothing_else() {
    let (mut world, mut master) = standing_by(priority(5));
    master.polls.clear();
    master.run_for(&mut world, 60 * SECOND);
    assert!((295..=320).contains(&master.polls.len()), "{}", master.polls.len());
    assert_eq!((nudges(&master).len(), master.orders.len()), (0, 0));
}

#[test]
fn a_better_standby_sends_trap_144_until_it_is_handed_the_subnet() {
    let (mut world, mut master) = standing_by(priority(10));
    master.run_for(&mut world, 24 * SECOND);
    let lid = world.info("H30", 1).lid();
    assert_eq!(nudges(&master).len(), 3);
    for trap in nudges(&master) {
        assert_eq!((trap.issuer_lid(), trap.port_lid(), trap.local_changes()), (lid, lid, LocalChanges::SM_PRIORITY));
    }
    master.info.set_state(SmState::Standby);
    assert_eq!(Order::from(&world, "H0", SmControl::Handover).send(&mut world, "H30"), Some(Status::OK));
    master.run_for(&mut world, 30 * SECOND);
    world.assert_sole_master(0);
    assert_eq!(nudges(&master).len(), 3);
    let [(_, SmControl::Acknowledge, sender)] = master.orders[..] else { panic!("{:?}", master.orders) };
    assert_eq!(sender.state(), SmState::Standby);
}

#[test]
fn a_priority_that_is_raised_by_a_reload_brings_trap_144() {
    let (mut world, mut master) = standing_by(priority(5));
    world.reconfigure(0, priority(10));
    assert!(master.run_until(&mut world, SECOND, |master, _| nudges(master).len() == 1));
}

#[test]
fn a_weftsm_master_gets_no_trap_from_a_better_standby() {
    let mut world = pair();
    world.reconfigure(1, priority(10));
    world.expect_up_under(1, 2 * SECOND);
    world.assert_count(0, "Received Generic Notice", 0);
}

#[test]
fn trap_144_from_a_standby_is_repressed_and_brings_the_handover_at_once() {
    let mut world = led_by(&[("H0", 9)]);
    let mut standby = Puppet::start(&world, "H30", 5, SmState::Standby);
    standby.run_for(&mut world, 3 * SECOND);
    // Just after a poll, so that the next one is not what shows the change.
    standby.polls.clear();
    assert!(standby.run_until(&mut world, 2 * SECOND, |standby, _| !standby.polls.is_empty()));
    standby.info.set_priority(Priority(10));
    standby.announce_priority(&world);
    standby.run_for(&mut world, AT_ONCE);
    assert_eq!((standby.represses, standby.handovers()), (1, 1));
}

#[test]
fn a_silent_master_gets_two_more_polling_periods_than_the_retries() {
    let brief = Settings { sminfo_polling_timeout: 2 * SECOND, polling_retry_number: 5, ..priority(5) };
    for (settings, patience) in [(priority(5), 60 * SECOND), (brief, 14 * SECOND)] {
        let (mut world, mut master) = standing_by(settings);
        let sets = world.sets_so_far();
        for silence in [patience - 2 * SECOND, Duration::ZERO] {
            master.is_silent = false;
            master.run_for(&mut world, 2 * SECOND);
            master.is_silent = true;
            master.run_for(&mut world, silence);
        }
        master.run_for(&mut world, patience - millis(200));
        assert_eq!((world.roles(), world.sets_so_far()), (vec![SmState::Standby], sets));
        master.run_for(&mut world, 2 * SECOND);
        world.assert_sole_master(0);
    }
}

#[test]
fn a_silent_master_that_then_dies_is_replaced_within_a_second() {
    let (mut world, mut master) = standing_by(priority(5));
    master.is_silent = true;
    master.run_for(&mut world, 15 * SECOND);
    world.with_port("H0", 1, |fabric, port| fabric.set_is_sm(port, false).unwrap());
    world.expect_up_under(0, SECOND);
    world.assert_story(0, &["its port no longer has IsSM"]);
}

#[test]
fn a_better_standby_that_is_slow_to_notice_is_handed_the_subnet() {
    let (mut world, mut master) = standing_by(priority(5));
    let mut better = Puppet::start(&world, "H12", 7, SmState::Standby);
    for _ in 0..1500 {
        master.run_for(&mut world, millis(5));
        better.run_for(&mut world, millis(5));
    }
    assert_eq!(better.handovers(), 0);
    world.with_node("H0", weft_sim::Simulator::power_off);
    assert!(better.run_until(&mut world, SECOND, |better, _| better.handovers() == 1), "{}", world.transcripts());
    world.assert_story(0, &["Entering MASTER state", "Handing over to the STANDBY manager"]);
}

fn discovering_heir() -> (World, Puppet) {
    let mut world = led_by(&[("H0", 9)]);
    let mut heir = Puppet::start(&world, "H30", 10, SmState::Discovering);
    heir.is_silent = true;
    heir.run_for(&mut world, millis(3));
    heir.is_silent = false;
    assert!(heir.run_until(&mut world, millis(10), |heir, _| heir.handovers() == 1));
    (world, heir)
}

#[test]
fn a_better_newcomer_that_ends_as_a_standby_in_spite_of_an_early_handover_gets_another_at_once() {
    let (mut world, mut heir) = discovering_heir();
    heir.run_for(&mut world, AT_ONCE);
    heir.info.set_state(SmState::Standby);
    assert!(heir.run_until(&mut world, millis(250), |heir, _| heir.handovers() == 2));
}

#[test]
fn a_better_newcomer_that_discovers_for_long_costs_one_short_vacancy() {
    let (mut world, mut heir) = discovering_heir();
    assert!(heir.run_until(&mut world, millis(2200), |_, world| world.master_count() == 1));
    assert!(!heir.run_until(&mut world, 10 * SECOND, |_, world| world.master_count() != 1));
    heir.info.set_state(SmState::Standby);
    assert!(heir.run_until(&mut world, millis(1200), |heir, _| heir.handovers() == 2));
}
