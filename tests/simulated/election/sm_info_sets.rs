//! Every SMInfo Set in every state, as a tool sends it.

use std::time::Duration;

use weft_config::Settings;
use weft_mad::SmControl::{Acknowledge, Disable, Discover, Handover, Standby};
use weft_mad::{Key, SmControl, SmState, Status};

use super::fake_sm::{SmInfoSet, sm_info};
use super::master_and_standby;
use crate::harness::{AT_ONCE, SECOND, World, with_priority};

const STATES: [SmState; 4] = [SmState::NotActive, SmState::Discovering, SmState::Standby, SmState::Master];
/// The legal SMInfo Sets: the receiver's state, the modifier, and the state that the receiver then enters.
const LEGAL: [(SmState, SmControl, SmState); 7] = [
    (SmState::NotActive, Standby, SmState::Standby),
    (SmState::Discovering, Handover, SmState::Discovering),
    (SmState::Standby, Handover, SmState::Master),
    (SmState::Standby, Acknowledge, SmState::Standby),
    (SmState::Standby, Disable, SmState::NotActive),
    (SmState::Standby, Discover, SmState::Discovering),
    (SmState::Master, Handover, SmState::Master),
];
const SECRET: Key = Key(0x5ec2e7);

/// Two SMs. The first is on H0, and the second is on H30, idle in `state`.
fn in_state(state: SmState, sm_key: Key) -> World {
    let mut world = World::small();
    world.start("H0", Settings { sm_key, ..with_priority(9) });
    world.run_for(SECOND);
    // A silent master keeps a new SM in DISCOVERING for 60 s.
    world.sms[0].is_paused = state == SmState::Discovering;
    let priority = if state == SmState::Master { 10 } else { 5 };
    world.start("H30", Settings { sm_key, sm_inactive: state == SmState::NotActive, ..with_priority(priority) });
    world.run_for(3 * SECOND);
    assert_eq!(world.sms[1].state(), state);
    world.sms[1].log.clear();
    world
}

/// Asserts that the Set changes nothing. A change of state would be logged, and a sweep would end in `SUBNET UP`.
#[track_caller]
fn assert_refused(world: &mut World, set: SmInfoSet, answer: Option<Status>) {
    let observe = |world: &World| (world.sm_states(), world.sets_so_far(), world.sms[1].runtime.subnet_up_count.get());
    let before = observe(world);
    assert_eq!(set.send(world, "H30"), answer, "{set:?} in {:?}", before.0);
    world.run_for(Duration::from_millis(300));
    assert_eq!(observe(world), before, "{set:?}");
    let log = &world.sms[1].log;
    assert_eq!(log.lines(), log.matching("Refused SMInfo"), "{set:?}");
}

fn legal_in(state: SmState) -> impl Iterator<Item = SmControl> {
    LEGAL.into_iter().filter(move |&(receiver, ..)| receiver == state).map(|(_, control, _)| control)
}

#[test]
fn each_legal_set_is_obeyed_and_leaves_one_master() {
    for (state, control, next) in LEGAL {
        let mut world = in_state(state, Key(1));
        assert_eq!(
            SmInfoSet::from(&world, "H0", control).send(&mut world, "H30"),
            Some(Status::OK),
            "{state} {control}"
        );
        if next == state {
            world.assert_log_count(1, "Entering", 0);
        } else {
            world.assert_state_reason(1, &next.to_string().to_uppercase(), &world.hca_guid("H0").to_string());
        }
        world.sms[0].is_paused = false;
        world.run_for(5 * SECOND);
        world.assert_sole_master(usize::from(state == SmState::Master));
        assert_eq!(world.sm_states().contains(&SmState::NotActive), control == Disable);
    }
}

#[test]
fn each_illegal_set_is_refused_and_changes_nothing() {
    for state in STATES {
        let mut world = in_state(state, Key(1));
        let controls = (0..=6).chain([0x101, u32::MAX]).map(SmControl::from_code);
        for control in controls.filter(|&control| legal_in(state).all(|legal| legal != control)) {
            for sender_state in STATES {
                let mut set = SmInfoSet::from(&world, "H0", control);
                set.sender.set_state(sender_state);
                assert_refused(&mut world, set, Some(Status::INVALID_FIELD));
            }
        }
        world.assert_logged_in_order(1, &["it is not legal in this state"]);
    }
}

#[test]
fn a_set_from_a_sender_in_the_wrong_state_is_refused_and_changes_nothing() {
    for state in STATES {
        let mut world = in_state(state, Key(1));
        for control in legal_in(state) {
            let mut set = SmInfoSet::from(&world, "H0", control);
            let fitting = set.sender.state();
            for sender_state in (0..=4).map(SmState::from_code).filter(|&it| it != fitting) {
                set.sender.set_state(sender_state);
                assert_refused(&mut world, set, Some(Status::INVALID_FIELD));
            }
        }
        world.assert_logged_in_order(1, &["its sender is not in the state that may send it"]);
    }
}

#[test]
fn a_set_with_a_wrong_sm_key_is_refused_and_changes_nothing() {
    for (state, (own, wrong)) in STATES
        .into_iter()
        .flat_map(|state| [(Key(1), SECRET), (SECRET, Key(1)), (SECRET, Key::NONE)].map(|keys| (state, keys)))
    {
        let mut world = in_state(state, own);
        for control in (0..=6).map(SmControl::from_code) {
            let mut set = SmInfoSet::from(&world, "H0", control);
            set.sender.set_sm_key(wrong);
            assert_refused(&mut world, set, Some(Status::INVALID_FIELD));
        }
        world.assert_logged_in_order(1, &["it has another SM_Key"]);
    }
}

#[test]
fn a_set_needs_our_sm_key_or_none_while_ours_is_the_default() {
    for (own, sent) in [(SECRET, SECRET), (Key(1), Key::NONE)] {
        let mut world = in_state(SmState::Standby, own);
        let mut set = SmInfoSet::from(&world, "H0", Disable);
        set.sender.set_sm_key(sent);
        assert_eq!(set.send(&mut world, "H30"), Some(Status::OK));
        assert_eq!(world.sms[1].state(), SmState::NotActive);
    }
}

/// Gives H30 an M_Key, as an earlier master may have done.
fn protect(world: &World) {
    world.edit_port("H30", 1, |info| _ = info.set_m_key(SECRET));
}

fn assert_requires_m_key(state: SmState) {
    let mut world = World::small();
    world.start("H0", Settings { m_key: Some(SECRET), ..with_priority(9) });
    world.run_for(2 * SECOND);
    if state == SmState::Master {
        world.sms[0].kill();
    }
    world.sms[0].is_paused = state == SmState::Discovering;
    world.start("H30", Settings { m_key: Some(SECRET), sm_inactive: state == SmState::NotActive, ..with_priority(5) });
    world.run_for(3 * SECOND);
    assert_eq!(world.sms[1].state(), state);
    world.sms[1].log.clear();
    for (control, m_key) in (0..=6).map(SmControl::from_code).zip([Key::NONE, Key(1)].into_iter().cycle()) {
        let set = SmInfoSet { m_key, ..SmInfoSet::from(&world, "H0", control) };
        assert_refused(&mut world, set, None);
    }
    world.assert_logged_in_order(1, &["it lacks the M_Key of our port"]);
    let set = SmInfoSet { m_key: SECRET, ..SmInfoSet::from(&world, "H0", legal_in(state).next().unwrap()) };
    assert_eq!(set.send(&mut world, "H30"), Some(Status::OK), "{state}");
}

#[test]
fn a_set_without_the_m_key_of_the_port_gets_no_answer_and_changes_nothing() {
    for state in [SmState::Discovering, SmState::Standby, SmState::Master] {
        assert_requires_m_key(state);
    }
}

#[test]
fn an_sm_that_starts_inactive_demands_the_m_key_of_its_port_too() {
    assert_requires_m_key(SmState::NotActive);
}

#[test]
fn a_handover_carries_the_m_key_that_the_port_of_the_successor_shows() {
    let mut world = World::small();
    world.start("H0", with_priority(9));
    world.run_for(SECOND);
    protect(&world);
    world.start("H30", with_priority(10));
    assert!(world.run_until(SECOND, |world| world.sms[1].state() == SmState::Master));
    world.assert_state_reason(1, "MASTER", "has handed over");
}

#[test]
fn a_repeated_handover_is_harmless() {
    let mut world = in_state(SmState::Master, Key(1));
    let lids = world.lids();
    for _ in 0..5 {
        assert_eq!(SmInfoSet::from(&world, "H0", Handover).send(&mut world, "H30"), Some(Status::OK));
        world.run_for(AT_ONCE);
    }
    world.assert_sole_master(1);
    world.assert_log_count(1, "Entering", 0);
    assert_eq!(world.lids(), lids);
}

#[test]
fn a_leaving_master_refuses_every_set() {
    let mut world = master_and_standby();
    world.sms[1].is_paused = true;
    world.sms[0].stop();
    for control in (0..=6).map(SmControl::from_code) {
        assert_eq!(SmInfoSet::from(&world, "H30", control).send(&mut world, "H0"), Some(Status::INVALID_FIELD));
        assert_eq!(world.sm_states(), [SmState::NotActive]);
    }
}

#[test]
fn a_flood_of_refused_sets_costs_one_line_in_ten_seconds() {
    let mut world = master_and_standby();
    for _ in 0..250 {
        SmInfoSet::from(&world, "H9", Disable).send(&mut world, "H0");
        world.run_for(AT_ONCE);
    }
    world.assert_log_count(0, "Refused SMInfo DISABLE", 3);
}

#[test]
fn a_tool_sees_guid_key_priority_and_state_and_zeros_beyond() {
    for state in STATES {
        let mut world = in_state(state, SECRET);
        let info = sm_info(&mut world, "H30").unwrap();
        assert_eq!((info.guid(), info.sm_key(), info.state()), (world.hca_guid("H30"), SECRET, state));
        assert_eq!(info.priority(), world.sms[1].configuration.settings.sm_priority);
        assert_eq!(info.0[21..], [0; 43]);
    }
}
