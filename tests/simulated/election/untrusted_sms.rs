//! SMs with another SM_Key, and SMs that are not in `allowed_sm_guids`.

use weft_config::Settings;
use weft_mad::{Guid, Key, SmControl, SmState, Status};

use super::fake_sm::{FakeSm, SmInfoSet};
use super::{master_and_standby, ring, world_with_sms};
use crate::harness::{SECOND, World, with_priority};

const OTHER_KEY: Key = Key(0xbad);

fn allowing(world: &World, hosts: &[&str], priority: u8) -> Settings {
    Settings { allowed_sm_guids: hosts.iter().map(|host| world.hca_guid(host)).collect(), ..with_priority(priority) }
}

#[test]
fn a_better_sm_with_another_key_is_named_once_and_is_never_handed_the_subnet() {
    let mut world = world_with_sms(&[("H0", 9)]);
    world.start("H30", Settings { sm_key: OTHER_KEY, ..with_priority(15) });
    world.run_for(100 * SECOND);
    world.reconfigure(0, with_priority(9));
    world.sms[1].kill();
    world.run_for(5 * SECOND);
    world.restart(1);
    world.run_for(100 * SECOND);
    assert_eq!(world.sm_states(), [SmState::Master, SmState::Standby]);
    for (index, other) in [(0, "H30"), (1, "H0")] {
        let log = &world.sms[index].log;
        let guid = world.hca_guid(other).to_string();
        let reports = log.matching("ERR 2F18");
        assert_eq!(reports.len(), 1 + index, "once in each process: {reports:?}");
        assert!(reports[0].contains(&guid) && reports[0].contains(&format!("\"{other}\" port 1")), "{reports:?}");
        assert_eq!(log.count("bad"), 0, "no key is shown");
    }
    world.sms[0].stop();
    world.assert_logged_in_order(0, &["Leaving without a handover"]);
    world.expect_up_under(1, SECOND);
}

#[test]
fn a_key_that_is_corrected_by_a_reload_brings_the_handover() {
    let mut world = world_with_sms(&[("H0", 9)]);
    world.start("H30", Settings { sm_key: OTHER_KEY, ..with_priority(15) });
    world.run_for(5 * SECOND);
    world.reconfigure(1, with_priority(15));
    world.expect_up_under(1, 2 * SECOND);
}

#[test]
fn a_master_does_not_yield_to_a_better_master_with_another_key() {
    let mut world = world_with_sms(&[("H0", 9)]);
    let mut untrusted = FakeSm::start(&world, "H30", 15, SmState::Master);
    untrusted.info.set_sm_key(OTHER_KEY);
    untrusted.run_for(&mut world, 100 * SECOND);
    assert_eq!((untrusted.sets.len(), untrusted.traps.len()), (0, 0));
    world.assert_log_count(0, "Entering", 0);
    world.assert_log_count(0, "ERR 2F18", 1);
}

#[test]
fn polls_do_not_give_the_key_away() {
    let mut world = world_with_sms(&[("H0", 9)]);
    let mut untrusted = FakeSm::start(&world, "H30", 0, SmState::Standby);
    untrusted.run_for(&mut world, 5 * SECOND);
    assert!(!untrusted.polls.is_empty() && untrusted.polls.iter().all(|poll| poll.sm_key() == Key::NONE));
}

#[test]
fn an_sm_that_is_not_allowed_is_named_once_and_is_never_handed_the_subnet() {
    for state in [SmState::Discovering, SmState::Standby, SmState::Master] {
        let mut world = master_and_standby();
        world.reconfigure(0, allowing(&world, &["H30"], 9));
        world.reconfigure(1, allowing(&world, &["H0"], 5));
        let mut untrusted = FakeSm::start(&world, "H12", 15, state);
        untrusted.run_for(&mut world, 100 * SECOND);
        for index in 0..2 {
            world.assert_log_count(index, "Entering", 0);
            world.assert_log_count(index, "ERR 8303", 1);
            world.assert_logged_in_order(index, &[r#"on "H12" port 1: it is not in allowed_sm_guids"#]);
        }
        world.sms[0].stop();
        untrusted.run_for(&mut world, SECOND);
        world.assert_sole_master(1);
        assert_eq!(untrusted.sets.len(), 0);
    }
}

#[test]
fn an_sm_that_is_allowed_by_a_reload_is_handed_the_subnet() {
    let mut world = World::small();
    world.start("H0", Settings { allowed_sm_guids: vec![Guid(0)], ..with_priority(9) });
    world.run_for(SECOND);
    world.start("H30", with_priority(15));
    world.run_for(60 * SECOND);
    world.assert_sole_master(0);
    world.reconfigure(0, allowing(&world, &["H0", "H30"], 9));
    world.expect_up_under(1, 2 * SECOND);
}

#[test]
fn a_set_from_a_sender_that_is_not_allowed_is_refused() {
    let mut world = master_and_standby();
    world.reconfigure(1, allowing(&world, &["H0"], 5));
    for control in [SmControl::Handover, SmControl::Disable, SmControl::Discover] {
        assert_eq!(SmInfoSet::from(&world, "H9", control).send(&mut world, "H30"), Some(Status::INVALID_FIELD));
    }
    world.assert_logged_in_order(1, &["its sender is not in allowed_sm_guids"]);
    world.assert_log_count(1, "Entering", 0);
    assert_eq!(SmInfoSet::from(&world, "H0", SmControl::Disable).send(&mut world, "H30"), Some(Status::OK));
}

#[test]
fn a_newcomer_does_not_stand_by_for_a_master_that_is_not_allowed() {
    let mut world = world_with_sms(&[("H0", 15)]);
    let mut untrusted = FakeSm::replace(&mut world, 0, "H0");
    world.start("H30", allowing(&world, &["H12"], 5));
    untrusted.run_for(&mut world, SECOND);
    world.assert_sole_master(0);
}

#[test]
fn two_masters_with_different_keys_start_afresh_only_every_few_seconds() {
    let mut world = ring();
    world.split_ring();
    world.start("H0", with_priority(9));
    world.start("H4", Settings { sm_key: Key(0xbad), ..with_priority(5) });
    for sm in &mut world.sms {
        sm.raises_sm_change_event = true;
    }
    world.run_for(2 * SECOND);
    world.join_ring();
    world.run_for(30 * SECOND);
    for sm in &world.sms {
        assert!((1..=8).contains(&sm.log.count("Starting afresh")), "{}", world.all_logs());
    }
}

#[test]
fn a_sender_that_is_no_sm_gets_eight_sets_and_then_one_in_ten_seconds() {
    let mut world = master_and_standby();
    let set = SmInfoSet::from(&world, "H9", SmControl::Handover);
    let accepted = |world: &mut World| (0..20).filter(|_| set.send(world, "H0") == Some(Status::OK)).count();
    assert_eq!(accepted(&mut world), 8);
    world.run_for(10 * SECOND);
    assert_eq!(accepted(&mut world), 1);
    world.assert_logged_in_order(0, &["too many have come from senders that are not known SMs"]);
}
