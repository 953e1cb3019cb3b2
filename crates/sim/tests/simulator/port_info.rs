//! Sets of PortInfo: the port state machine, the field checks and the M_Key.

use std::time::Duration;

use weft_fabric::shapes::{self, Builder};
use weft_mad::transport::PortError;
use weft_mad::*;

use crate::harness::*;

type Edit = fn(&mut PortInfo) -> &mut PortInfo;

fn addressed(info: &mut PortInfo) -> &mut PortInfo {
    info.set_lid(Lid(8)).set_master_sm_lid(Lid(1))
}

#[test]
fn a_port_goes_active_one_step_at_a_time_and_with_its_peer() {
    use PortState::{Active, Armed, Down, Init};
    let mut harness = Harness::tree();
    let leaf = (&[1][..], 3);
    let spine = (&[1, 3][..], 1);
    for ((exits, number), state, expected) in [
        (leaf, Init, Status::INVALID_FIELD),
        (leaf, Active, Status::INVALID_FIELD),
        (leaf, Armed, Status::OK),
        (leaf, Armed, Status::INVALID_FIELD),
        (leaf, Active, Status::INVALID_FIELD),
        (spine, Armed, Status::OK),
        (leaf, Active, Status::OK),
        (leaf, Active, Status::INVALID_FIELD),
        (leaf, Down, Status::OK),
    ] {
        assert_eq!(harness.change_port(exits, number, |info| info.set_state(state)), expected, "{exits:?} to {state}");
    }
    assert_eq!([harness.info("S0", 3).state(), harness.info("S4", 1).state()], [Init; 2]);
    assert_eq!(harness.sim.counters().refused_sets, 5);
}

#[test]
fn each_invalid_field_is_refused_and_never_stored() {
    let mut harness = Harness::tree();
    assert_eq!(harness.change_port(&[1, 2], 1, addressed), Status::OK);
    harness.sim.edit_port(harness.port("H1", 1), |info| _ = info.set_mtu_cap(Mtu::BYTES_2048));
    let before = harness.info("H1", 1);
    let edits: [Edit; 11] = [
        |info| info.set_physical_state(PhysicalState::LinkUp),
        |info| info.set_link_down_default_state(PhysicalState::Disabled),
        |info| info.set_lid(Lid(0)),
        |info| info.set_lid(Lid(0xc000)),
        |info| info.set_master_sm_lid(Lid(0)),
        |info| info.set_neighbor_mtu(Mtu(0)),
        |info| info.set_neighbor_mtu(Mtu::BYTES_4096),
        |info| info.set_operational_vls(VlCount::FIFTEEN),
        |info| info.set_widths_enabled(LinkWidth::X12.code()),
        |info| info.set_speeds_enabled(8),
        |info| info.set_extended_speeds_enabled(8),
    ];
    for (number, edit) in edits.into_iter().enumerate() {
        assert_eq!(harness.change_port(&[1, 2], 1, edit), Status::INVALID_FIELD, "edit {number}");
        assert_eq!(harness.info("H1", 1), before);
    }
    assert_eq!(harness.status(&get(&[1], AttributeId::PortInfo, 5)), Status::INVALID_FIELD);
}

#[test]
fn a_refused_set_is_sometimes_partly_applied() {
    let mut harness = Harness::tree();
    let applied = (1..=20).map(Lid).filter(|&lid| {
        harness.change_port(&[1, 2], 1, |info| addressed(info).set_lid(lid).set_state(PortState::Init));
        harness.info("H1", 1).lid() == lid
    });
    assert!((1..20).contains(&applied.count()));
}

#[test]
fn extended_speeds_show_only_with_modifier_bit_31() {
    let mut harness = Harness::tree();
    let port0 = harness.read(&[1], 0);
    let speeds = [3, 3 | EXTENDED_SPEEDS].map(|modifier| harness.read::<PortInfo>(&[1], modifier).rate(&port0).speed);
    assert_eq!(speeds, [LinkSpeed::Qdr, LinkSpeed::Hdr]);
}

#[test]
fn only_an_enhanced_port_0_has_a_state_and_an_lmc() {
    let mut harness = Harness::tree();
    let arm: Edit = |info| addressed(info).set_state(PortState::Armed);
    let with_lmc: Edit = |info| addressed(info).set_lmc(Lmc(2));
    assert_eq!([arm, with_lmc].map(|edit| harness.change_port(&[1], 0, edit)), [Status::INVALID_FIELD, Status::OK]);
    assert_eq!((harness.info("S0", 0).state(), harness.info("S0", 0).lmc()), (PortState::Active, Lmc(0)));

    harness.sim.edit_node(harness.node("S0"), |node| _ = node.switch_info.set_enhanced_port0(true));
    assert_eq!([arm, with_lmc].map(|edit| harness.change_port(&[1], 0, edit)), [Status::OK; 2]);
    assert_eq!((harness.info("S0", 0).state(), harness.info("S0", 0).lmc()), (PortState::Armed, Lmc(2)));
    assert_eq!(harness.change_port(&[1], 2, addressed), Status::OK);
    assert_eq!(harness.info("S0", 2).lid(), Lid::UNASSIGNED);
}

#[test]
fn a_set_for_the_sibling_port_is_answered_but_not_applied() {
    let mut builder = Builder::default();
    let switch = builder.switch("S", 2);
    let host = builder.hca("H", 2);
    for number in [1, 2].map(PortNum) {
        builder.cable(switch.port(number), host.port(number));
    }
    let mut harness = Harness::on(builder.finish(), "H", 1);
    assert_eq!(harness.change_port(&[], 2, addressed), Status::OK);
    assert_eq!(harness.info("H", 2).lid(), Lid::UNASSIGNED);
    assert_eq!(harness.change_port(&[1, 2], 2, addressed), Status::OK);
    assert_eq!(harness.info("H", 2).lid(), Lid(8));
    assert_eq!(harness.read::<NodeInfo>(&[1, 2], 0).port_guid(), harness.sim.local_ports(host)[1].guid);
}

#[test]
fn a_disabled_port_stays_down_and_sends_no_reply() {
    let mut harness = Harness::tree();
    let mut info = harness.read::<PortInfo>(&[1, 3], 1).unchanged();
    assert!(harness.ask(&set(&[1, 3], 1, info.set_physical_state(PhysicalState::Disabled))).is_none());
    harness.sim.reboot(harness.node("S0"));
    assert_eq!(harness.info("S0", 3).state(), PortState::Down);
    harness.write(&[1, 4, 2, 3], 1, info.set_physical_state(PhysicalState::Polling));
    assert_eq!(harness.info("S0", 3).state(), PortState::Init);
}

#[test]
fn the_m_key_guards_by_level_until_its_lease_runs_out() {
    let mut harness = Harness::tree();
    let host = harness.port("H1", 1);
    let key = Key(7);
    let read = get(&[1, 2], AttributeId::PortInfo, 0);
    harness.change_port(&[1, 2], 1, |info| addressed(info).set_m_key(key).set_m_key_lease_period(5));
    let seen_key = |harness: &mut Harness, smp: &Smp| Some(harness.ask(smp)?.attribute::<PortInfo>().m_key());
    for (level, shown) in [(0, Some(key)), (1, Some(Key::NONE)), (2, None)] {
        harness.sim.edit_port(host, |info| _ = info.set_m_key_protection(level));
        assert_eq!(seen_key(&mut harness, &read), shown);
    }
    assert_eq!(seen_key(&mut harness, read.clone().set_m_key(key)), Some(key));
    harness.wait(Duration::from_secs(6));
    assert_eq!(seen_key(&mut harness, &read), None, "the right key stopped the lease");
    harness.wait(Duration::from_secs(6));
    assert_eq!(seen_key(&mut harness, &read), Some(key));
    assert!(harness.ask(&set(&[1, 2], 0, &harness.info("H1", 1).unchanged())).is_none());
    assert_eq!(harness.info("H1", 1).m_key_violations(), 3);
}

#[test]
fn a_wrong_m_key_for_the_own_port_fails_the_send() {
    let mut harness = Harness::tree();
    harness.change_port(&[], 1, |info| addressed(info).set_m_key(Key(7)).set_m_key_protection(2));
    assert!(matches!(harness.send(&request(&get(&[], AttributeId::NodeInfo, 0))), Err(PortError::Refused(_))));
}

#[test]
fn a_reboot_loses_the_initial_lid_and_keeps_the_capabilities() {
    let mut topology = shapes::back_to_back();
    let port = topology.end_ports().last().unwrap();
    topology.port_mut(port).info.set_lid(Lid(9)).set_mtu_cap(Mtu::BYTES_2048);
    let mut harness = Harness::on(topology, "H0", 1);
    assert_eq!(harness.read::<PortInfo>(&[1], 0).lid(), Lid(9));
    harness.sim.reboot(port.node);
    let info: PortInfo = harness.read(&[1], 0);
    assert_eq!((info.lid(), info.mtu_cap(), info.state()), (Lid::UNASSIGNED, Mtu::BYTES_2048, PortState::Init));
}

#[test]
fn only_an_accepted_set_makes_an_hca_reregister() {
    let mut harness = Harness::tree_up();
    for (exits, number) in [(&[1, 2][..], 1), (&[1, 2], 1), (&[1], 0), (&[1], 2)] {
        assert_eq!(harness.change_port(exits, number, |info| info.set_client_reregister(true)), Status::OK);
    }
    assert_ne!(harness.change_port(&[], 1, |info| info.set_client_reregister(true).set_lid(Lid(0))), Status::OK);
    assert_eq!(harness.sim.take_reregistrations(), [harness.port("H1", 1)]);
    assert_eq!(harness.sim.take_reregistrations(), []);
}
