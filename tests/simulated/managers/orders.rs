//! Every SMInfo Set in every state, as a tool sends it.

use weft_config::Settings;
use weft_mad::SmControl::{Acknowledge, Disable, Discover, Handover, Standby};
use weft_mad::{Key, SmControl, SmState, Status};

use super::stand_ins::{Order, sm_info};
use super::{millis, pair, priority};
use crate::world::{AT_ONCE, SECOND, World};

const STATES: [SmState; 4] = [SmState::NotActive, SmState::Discovering, SmState::Standby, SmState::Master];
/// The state that takes each, and that which it then enters. All others are illegal.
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

/// The second manager is on H30, at rest in `state`. The first is on H0.
fn in_state(state: SmState, sm_key: Key) -> World {
    let mut world = World::small();
    world.start("H0", Settings { sm_key, ..priority(9) });
    world.run_for(SECOND);
    // A master that is silent keeps a newcomer discovering for 60 s.
    world.managers[0].is_frozen = state == SmState::Discovering;
    let level = if state == SmState::Master { 10 } else { 5 };
    world.start("H30", Settings { sm_key, sm_inactive: state == SmState::NotActive, ..priority(level) });
    world.run_for(3 * SECOND);
    assert_eq!(world.managers[1].state(), state);
    world.managers[1].log.clear();
    world
}

/// Any change of state would be logged, and a survey would end in `SUBNET UP`.
#[track_caller]
fn assert_refused(world: &mut World, order: Order, answer: Option<Status>) {
    let outlook = |world: &World| (world.roles(), world.sets_so_far(), world.managers[1].host.published.get());
    let before = outlook(world);
    assert_eq!(order.send(world, "H30"), answer, "{order:?} in {:?}", before.0);
    world.run_for(millis(300));
    assert_eq!(outlook(world), before, "{order:?}");
    let log = &world.managers[1].log;
    assert_eq!(log.lines(), log.matching("Refused SMInfo"), "{order:?}");
}

fn legal_in(state: SmState) -> impl Iterator<Item = SmControl> {
    LEGAL.into_iter().filter(move |&(taker, ..)| taker == state).map(|(_, control, _)| control)
}

#[test]
fn each_legal_set_is_obeyed_and_leaves_one_master() {
    for (state, control, next) in LEGAL {
        let mut world = in_state(state, Key(1));
        assert_eq!(Order::from(&world, "H0", control).send(&mut world, "H30"), Some(Status::OK), "{state} {control}");
        if next == state {
            world.assert_count(1, "Entering", 0);
        } else {
            world.assert_reason(1, &next.to_string().to_uppercase(), &world.host_guid("H0").to_string());
        }
        world.managers[0].is_frozen = false;
        world.run_for(5 * SECOND);
        world.assert_sole_master(usize::from(state == SmState::Master));
        assert_eq!(world.roles().contains(&SmState::NotActive), control == Disable);
    }
}

#[test]
fn each_illegal_set_is_refused_and_changes_nothing() {
    for state in STATES {
        let mut world = in_state(state, Key(1));
        let controls = (0..=6).chain([0x101, u32::MAX]).map(SmControl::from_code);
        for control in controls.filter(|&control| legal_in(state).all(|legal| legal != control)) {
            for sender_state in STATES {
                let mut order = Order::from(&world, "H0", control);
                order.sender.set_state(sender_state);
                assert_refused(&mut world, order, Some(Status::INVALID_FIELD));
            }
        }
        world.assert_story(1, &["it is not legal in this state"]);
    }
}

#[test]
fn a_set_from_a_sender_in_the_wrong_state_is_refused_and_changes_nothing() {
    for state in STATES {
        let mut world = in_state(state, Key(1));
        for control in legal_in(state) {
            let mut order = Order::from(&world, "H0", control);
            let fitting = order.sender.state();
            for sender_state in (0..=4).map(SmState::from_code).filter(|&it| it != fitting) {
                order.sender.set_state(sender_state);
                assert_refused(&mut world, order, Some(Status::INVALID_FIELD));
            }
        }
        world.assert_story(1, &["its sender is not in the state that may send it"]);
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
            let mut order = Order::from(&world, "H0", control);
            order.sender.set_sm_key(wrong);
            assert_refused(&mut world, order, Some(Status::INVALID_FIELD));
        }
        world.assert_story(1, &["it has another SM_Key"]);
    }
}

#[test]
fn a_set_needs_our_sm_key_or_none_while_ours_is_the_default() {
    for (own, sent) in [(SECRET, SECRET), (Key(1), Key::NONE)] {
        let mut world = in_state(SmState::Standby, own);
        let mut order = Order::from(&world, "H0", Disable);
        order.sender.set_sm_key(sent);
        assert_eq!(order.send(&mut world, "H30"), Some(Status::OK));
        assert_eq!(world.managers[1].state(), SmState::NotActive);
    }
}

/// As an earlier master may have left it.
fn protect(world: &World) {
    world.with_port("H30", 1, |fabric, port| {
        fabric.edit_port(port, |info| _ = info.set_m_key(SECRET));
    });
}

fn demand_m_key(state: SmState) {
    let mut world = World::small();
    world.start("H0", Settings { m_key: Some(SECRET), ..priority(9) });
    world.run_for(2 * SECOND);
    if state == SmState::Master {
        world.managers[0].kill();
    }
    world.managers[0].is_frozen = state == SmState::Discovering;
    world.start("H30", Settings { m_key: Some(SECRET), sm_inactive: state == SmState::NotActive, ..priority(5) });
    world.run_for(3 * SECOND);
    assert_eq!(world.managers[1].state(), state);
    world.managers[1].log.clear();
    for (control, m_key) in (0..=6).map(SmControl::from_code).zip([Key::NONE, Key(1)].into_iter().cycle()) {
        let order = Order { m_key, ..Order::from(&world, "H0", control) };
        assert_refused(&mut world, order, None);
    }
    world.assert_story(1, &["it lacks the M_Key of our port"]);
    let order = Order { m_key: SECRET, ..Order::from(&world, "H0", legal_in(state).next().unwrap()) };
    assert_eq!(order.send(&mut world, "H30"), Some(Status::OK), "{state}");
}

#[test]
fn a_set_without_the_m_key_of_the_port_gets_no_answer_and_changes_nothing() {
    [SmState::Discovering, SmState::Standby, SmState::Master].into_iter().for_each(demand_m_key);
}

#[test]
fn a_manager_that_starts_inactive_demands_the_m_key_of_its_port_too() {
    demand_m_key(SmState::NotActive);
}

#[test]
fn a_handover_carries_the_m_key_that_the_port_of_the_heir_shows() {
    let mut world = World::small();
    world.start("H0", priority(9));
    world.run_for(SECOND);
    protect(&world);
    world.start("H30", priority(10));
    assert!(world.run_until(SECOND, |world| world.managers[1].state() == SmState::Master));
    world.assert_reason(1, "MASTER", "has handed over");
}

#[test]
fn a_repeated_handover_is_harmless() {
    let mut world = in_state(SmState::Master, Key(1));
    let lids = world.lids();
    for _ in 0..5 {
        assert_eq!(Order::from(&world, "H0", Handover).send(&mut world, "H30"), Some(Status::OK));
        world.run_for(AT_ONCE);
    }
    world.assert_sole_master(1);
    world.assert_count(1, "Entering", 0);
    assert_eq!(world.lids(), lids);
}

#[test]
fn a_leaving_master_refuses_every_set() {
    let mut world = pair();
    world.managers[1].is_frozen = true;
    world.managers[0].stop();
    for control in (0..=6).map(SmControl::from_code) {
        assert_eq!(Order::from(&world, "H30", control).send(&mut world, "H0"), Some(Status::INVALID_FIELD));
        assert_eq!(world.roles(), [SmState::NotActive]);
    }
}

#[test]
fn a_flood_of_refused_sets_costs_one_line_in_ten_seconds() {
    let mut world = pair();
    for _ in 0..250 {
        Order::from(&world, "H9", Disable).send(&mut world, "H0");
        world.run_for(AT_ONCE);
    }
    world.assert_count(0, "Refused SMInfo DISABLE", 3);
}

#[test]
fn a_tool_sees_guid_key_priority_and_state_and_zeros_beyond() {
    for state in STATES {
        let mut world = in_state(state, SECRET);
        let info = sm_info(&mut world, "H30").unwrap();
        assert_eq!((info.guid(), info.sm_key(), info.state()), (world.host_guid("H30"), SECRET, state));
        assert_eq!(info.priority(), world.managers[1].configuration.settings.sm_priority);
        assert_eq!(info.0[21..], [0; 43]);
    }
}
