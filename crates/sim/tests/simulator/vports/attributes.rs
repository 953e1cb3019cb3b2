//! What the SMA answers, refuses and reports.

use weft_sim::{VPortError, VPortQuirk, VirtualizationSets};

use super::*;
use crate::sa::SECOND;

#[test]
fn only_a_capable_hca_has_the_attributes() {
    let mut harness = Harness::tree_up();
    for attribute in
        [GENERAL_INFO, VIRTUALIZATION_INFO, VPORT_INFO, VNODE_INFO, VPORT_STATE, VNODE_DESCRIPTION, VPORT_PKEYS]
    {
        assert_eq!(harness.get_bytes(attribute, 4), Err(Status::UNSUPPORTED_ATTRIBUTE));
        assert_eq!(harness.set_bytes(attribute, 0, &[]), Status::UNSUPPORTED_ATTRIBUTE);
    }
    harness.sim.claim_virtualization_only(harness.node("H7")).unwrap();
    assert_eq!(harness.get_bytes(0x11, 0).unwrap()[37..40], [0, 0x02, 0xc9]);
    assert_eq!(harness.get_bytes(0x15, 0).unwrap()[61] & 4, 4);
    assert_eq!(harness.get_bytes(GENERAL_INFO, 4), Ok(padded(&[])));
    assert_eq!(harness.get_bytes(VIRTUALIZATION_INFO, 0), Err(Status::UNSUPPORTED_ATTRIBUTE));
    assert_eq!(harness.sim.add_vport(harness.at(1), config(1)), Err(VPortError::NotCapable));

    let mut harness = harness.with_vports();
    assert_eq!(harness.get_bytes(GENERAL_INFO, 4), Ok(padded(&[0, 0, 0x80, 0])));
    assert_eq!(harness.sim.support_vports(harness.node("S0"), 8), Err(VPortError::NotAnHca));
    assert_eq!(harness.sim.support_vports(harness.node("H7"), 129), Err(VPortError::BadCap));
    for index in [0, 131] {
        assert_eq!(harness.sim.add_vport(harness.at(index), config(1)), Err(VPortError::BadIndex { cap: 130 }));
    }
}

#[test]
fn the_attributes_have_the_vendors_layout() {
    let mut harness = Harness::tree_up().with_vports();
    harness.sim.add_vport(harness.at(2), VPortConfig { node_guid: Guid(0xb3), ..sharing(0xa3, 1) }).unwrap();
    assert_eq!(harness.get_bytes(VIRTUALIZATION_INFO, 0), Ok(padded(&[0, 130, 0, 130])));
    assert_eq!(harness.get_bytes(VPORT_STATE, 0), Ok([0x11; 64]));

    let mut harness = harness.enabled();
    assert_eq!(harness.get_bytes(VIRTUALIZATION_INFO, 0), Ok(padded(&[0, 130, 0, 130, 0xa0])));
    assert_eq!(harness.get_bytes(VPORT_STATE, 0).unwrap()[..3], [0x42, 0x21, 0x11]);
    assert_eq!(harness.get_bytes(VPORT_STATE, 1), Ok(padded(&[0x11, 0x20])));
    assert_eq!(harness.set_vport(1, ACTIVATE, 0x1234), Status::OK);
    let own = [0x44, 1, 0, 0, 0, 0, 0, 0, 0x12, 0x34, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xa1];
    assert_eq!(harness.get_bytes(VPORT_INFO, 0x1_0000), Ok(padded(&own)));
    let shared = [0x20, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0xa3];
    assert_eq!(harness.get_bytes(VPORT_INFO, 0x2_0000), Ok(padded(&shared)));
    assert_eq!(harness.get_bytes(VNODE_INFO, 0x2_0000), Ok(padded(&[0, 128, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0xb3])));
    assert_eq!(harness.get_bytes(VNODE_DESCRIPTION, 0x2_0000), Ok(padded(b"vm")));
    assert_eq!(harness.get_bytes(VPORT_PKEYS, 0x2_0000), Ok(padded(&[0xff, 0xff])));

    let physical = harness.get_bytes(VPORT_INFO, 0).unwrap();
    assert_eq!((physical[0], &physical[8..10]), (0x44, &harness.info("H7", 1).lid().0.to_be_bytes()[..]));
    assert_eq!(physical[12..20], harness.sim.guids(harness.port("H7", 1))[0].0.to_be_bytes());
    for (attribute, modifier) in
        [(VPORT_STATE, 2), (VPORT_STATE, u32::MAX), (VPORT_INFO, 1), (VPORT_INFO, 3 << 16), (VPORT_PKEYS, 0x1_0004)]
    {
        assert_eq!(harness.get_bytes(attribute, modifier), Err(Status::INVALID_FIELD));
    }
}

#[test]
fn a_set_with_a_bad_state_lid_index_or_key_changes_nothing() {
    let mut harness = Harness::tree_up().with_vports();
    assert_eq!(harness.set_vport(1, 0, 100), Status::INVALID_FIELD, "the port is Down");
    let mut harness = harness.enabled();
    let before = harness.sim.vport(harness.at(1));
    let physical = harness.info("H7", 1).lid().0;
    let bad_lids = [(1, ACTIVATE, 0), (1, 0, 0xc000), (1, 0, physical), (0, 0, 100)];
    for (index, state, lid) in bad_lids.into_iter().chain([(1, 0x20, 100), (1, 0x30, 100), (2, 0, 100)]) {
        assert_eq!(harness.set_vport(index, state, lid), Status::INVALID_FIELD);
    }
    assert_eq!(harness.set_bytes(VPORT_PKEYS, 0, &[]), Status::INVALID_FIELD);
    harness.change_port(TO_H7, 1, |info| info.set_m_key(Key(7)));
    assert_eq!(harness.ask(&set(TO_H7, 0x1_0000, VPortInfo::default().set_lid(Lid(100)))), None);
    assert_eq!(harness.sim.vport(harness.at(1)), before);
    let sets = harness.sim.virtualization_sets(harness.node("H7"));
    assert_eq!(sets, VirtualizationSets { to_port: 1, to_vports: 10, refused: 10 });
}

#[test]
fn a_link_loss_resets_the_states_and_a_reboot_everything() {
    let mut harness = Harness::tree_up().with_vports().enabled();
    let status = |harness: &Harness| {
        let status = harness.sim.vport(harness.at(1)).unwrap();
        (status.state, status.lid.0, status.pkeys[0].0, status.reregistrations)
    };
    harness.set_bytes(VPORT_PKEYS, 0x1_0000, &[0x80, 0x05]);
    harness.set_vport(1, ACTIVATE | 0x08, 100);
    assert_eq!(harness.set_vport(1, ACTIVATE, 100), Status::INVALID_FIELD);
    harness.set_bytes(VIRTUALIZATION_INFO, 0, &[0, 0, 0, 0, 0xc0]);
    assert_eq!(status(&harness), (PortState::Active, 100, 0x8005, 2));
    assert_eq!(harness.sim.pkeys(harness.port("H7", 1)), [PKey(0xffff)]);
    harness.set_bytes(VIRTUALIZATION_INFO, 0, &[]);
    assert_eq!(status(&harness).0, PortState::Down);

    let mut harness = harness.enabled();
    harness.set_vport(1, ACTIVATE, 100);
    harness.sim.unplug(harness.port("H7", 1));
    harness.sim.plug(harness.port("H7", 1));
    assert_eq!(status(&harness), (PortState::Down, 100, 0x8005, 2));
    for state in [PortState::Armed, PortState::Active] {
        harness.change_port(&TO_H7[..3], 2, |info| info.set_state(state));
        harness.change_port(TO_H7, 1, |info| info.set_state(state));
    }
    assert_eq!(status(&harness), (PortState::Init, 100, 0x8005, 2));
    harness.sim.reboot(harness.node("H7"));
    assert_eq!(status(&harness), (PortState::Down, 0, 0xffff, 2));
    assert_eq!(harness.get_bytes(VIRTUALIZATION_INFO, 0), Ok(padded(&[0, 130, 0, 130])));
}

#[test]
fn changes_by_the_host_raise_vendor_traps() {
    let mut harness = Harness::tree_up().with_vports().enabled();
    harness.set_bytes(VIRTUALIZATION_INFO, 0, &[0, 0, 0, 0, 0xa0]);
    harness.set_vport(1, ACTIVATE, 100);
    assert_eq!((harness.get_bytes(VIRTUALIZATION_INFO, 0).unwrap()[4], harness.take_traps().len()), (0x80, 0));

    harness.sim.remove_vport(harness.at(1)).unwrap();
    assert_eq!(harness.wait(SECOND + SHORT_WAIT).len(), 2, "the trap repeats");
    let [notice] = harness.take_traps()[..] else { panic!("not one trap") };
    assert_eq!((notice[0] >> 7, &notice[1..4], &notice[62..]), (0, &[0, 0x02, 0xc9][..], &1146u16.to_be_bytes()[..]));
    assert_eq!(notice[12..14], harness.info("H7", 1).lid().0.to_be_bytes());
    assert_eq!(harness.get_bytes(VIRTUALIZATION_INFO, 0).unwrap()[4], 0xa0);

    harness.sim.set_vport_description(harness.at(130), NodeDescription::new("renamed")).unwrap();
    let [notice] = harness.take_traps()[..] else { panic!("not one trap") };
    assert_eq!((&notice[14..24], &notice[62..]), (&[0, 1, 0, 0, 0, 1, 0, 0, 0, 130][..], &1144u16.to_be_bytes()[..]));
    harness.sim.set_vport_guid(harness.at(130), Guid(0xa9)).unwrap();
    assert_eq!((harness.get_bytes(VPORT_INFO, 130 << 16).unwrap()[19], harness.take_traps().len()), (0xa9, 0));
}

#[test]
fn quirky_hcas_read_modifiers_in_other_ways() {
    let quirky = |quirk| {
        let mut harness = Harness::tree_up().with_vports().enabled();
        harness.sim.set_vport_quirk(harness.node("H7"), Some(quirk));
        harness
    };
    let mut harness = quirky(VPortQuirk::IndexInLowBits);
    assert_eq!(harness.get_bytes(VPORT_INFO, 0x1_0000).unwrap(), harness.get_bytes(VPORT_INFO, 0).unwrap());
    assert_eq!(harness.get_bytes(VPORT_INFO, 1).unwrap()[19], 0xa1);

    let mut harness = quirky(VPortQuirk::AliasedPKeyTable);
    assert_eq!(harness.set_bytes(VPORT_PKEYS, 0x1_0000, &[0x80, 0x05]), Status::OK);
    assert_eq!(harness.get_bytes(VPORT_PKEYS, 0x1_0000), Ok(padded(&[0x80, 0x05])));
    assert_eq!(harness.sim.pkeys(harness.port("H7", 1)), [PKey(0x8005)]);

    assert_eq!(quirky(VPortQuirk::SwappedStateNibbles).get_bytes(VPORT_STATE, 0).unwrap()[0], 0x24);
    assert_eq!(quirky(VPortQuirk::StateBlockInHighBits).get_bytes(VPORT_STATE, 1).unwrap()[0], 0x42);
}
