//! LFTs, SwitchInfo, P_Key tables, GUID tables and ExtendedPortInfo.

use weft_mad::*;

use crate::harness::*;

#[test]
fn blocks_hold_junk_until_written_and_again_after_a_reboot() {
    let mut harness = Harness::tree();
    let junk: LftBlock = harness.read(&[1], 1);
    assert!(junk.0.iter().all(|egress| (1..=4).contains(egress)));
    harness.write(&[1], 2, &LftBlock::EMPTY);
    assert_eq!([1, 2].map(|number| harness.read::<LftBlock>(&[1], number)), [junk, LftBlock::EMPTY]);
    harness.sim.reboot(harness.node("S0"));
    assert_ne!(harness.read::<LftBlock>(&[1], 2), LftBlock::EMPTY);
    assert_eq!(harness.sim.counters().lft_writes, 1);
}

#[test]
fn the_top_and_the_blocks_must_fit_the_capacity() {
    let mut harness = Harness::tree();
    harness.sim.edit_node(harness.node("S0"), |node| _ = node.switch_info.set_linear_fdb_cap(128));
    let mut info: SwitchInfo = harness.read(&[1], 0);
    let tops = [127, 128].map(|top| harness.status(&set(&[1], 0, info.set_linear_fdb_top(Lid(top)))));
    let blocks = [1, 2].map(|number| harness.status(&set(&[1], number, &LftBlock::EMPTY)));
    assert_eq!([tops, blocks], [[Status::OK, Status::INVALID_FIELD]; 2]);
}

#[test]
fn unsupported_requests_get_their_status() {
    let mut harness = Harness::tree();
    for smp in [
        get(&[], AttributeId::SwitchInfo, 0),
        get(&[1], AttributeId::Other(0xff90), 0),
        set(&[1], 0, &NodeInfo::default()),
    ] {
        assert_eq!(harness.status(&smp), Status::UNSUPPORTED_ATTRIBUTE);
    }
}

#[test]
fn lid_routed_smps_need_a_route_there_and_back() {
    let mut harness = Harness::tree_up();
    let own = harness.info("H0", 1).lid();
    let target = harness.info("H1", 1).lid();
    let reached = |harness: &mut Harness, lid| {
        Some(harness.ask_lid(lid, AttributeId::NodeDescription)?.attribute::<NodeDescription>().to_string())
    };
    for (name, number) in [("H0", 1), ("H7", 1), ("S3", 0)] {
        let lid = harness.info(name, number).lid();
        assert_eq!(reached(&mut harness, lid).as_deref(), Some(name));
    }
    for (lid, right, wrong) in [(target, 2, 255), (target, 2, 3), (target, 2, 0), (target, 2, 1), (own, 1, 255)] {
        harness.set_lft_entry(&[1], lid, PortNum(wrong));
        assert_eq!(reached(&mut harness, target), None, "LID {lid} to port {wrong}");
        harness.set_lft_entry(&[1], lid, PortNum(right));
        assert!(reached(&mut harness, target).is_some());
    }
    let mut info: SwitchInfo = harness.read(&[1], 0);
    harness.write(&[1], 0, info.set_linear_fdb_top(own));
    assert_eq!(
        (reached(&mut harness, target), harness.sim.lft_entry(harness.node("S0"), target)),
        (None, PortNum::NONE)
    );
}

#[test]
fn port_state_change_is_cleared_by_writing_one() {
    let mut harness = Harness::tree();
    let mut info: SwitchInfo = harness.read(&[1], 0);
    for written in [false, true] {
        harness.write(&[1], 0, info.set_port_state_change(written));
        assert_eq!(harness.read::<SwitchInfo>(&[1], 0).port_state_change(), !written);
    }
    harness.sim.power_off(harness.node("H1"));
    assert!(harness.read::<SwitchInfo>(&[1], 0).port_state_change());
}

#[test]
fn each_port_has_a_partition_table_of_its_own_size() {
    let mut harness = Harness::tree();
    let keys = std::array::from_fn(|slot| PKey(0x8001 + slot as u16));
    let block = PKeyBlock::from_keys(keys);
    for modifier in [0, 2 << 16] {
        harness.write(&[1], modifier, &block);
    }
    assert_eq!(harness.read::<PKeyBlock>(&[1], 2 << 16), block);
    let tables = [0, 2, 3].map(|number| harness.sim.pkeys(harness.port("S0", number)));
    assert_eq!(tables, [&keys[..8], &keys, &[PKey::DEFAULT_FULL]]);
    for (exits, modifier) in [(&[1][..], 1), (&[1], 5 << 16), (&[], 4)] {
        assert_eq!(harness.status(&set(exits, modifier, &block)), Status::INVALID_FIELD);
    }
    harness.sim.reboot(harness.node("S0"));
    assert_eq!(harness.sim.pkeys(harness.port("S0", 2)), [PKey::DEFAULT_FULL]);
}

#[test]
fn aliases_fill_the_guid_table_behind_the_port_guid_until_a_reboot() {
    let mut harness = Harness::tree();
    let port = harness.port("H1", 1);
    let port_guid = harness.sim.topology().port(port).guid;
    harness.sim.edit_port(port, |info| _ = info.set_guid_cap(10));
    harness.write(&[1, 2], 1, &GuidBlock::from_guids([8, 9, 10, 0, 0, 0, 0, 0].map(Guid)));
    harness.write(&[1, 2], 0, &GuidBlock::from_guids([99, 0, 2, 0, 0, 0, 0, 0].map(Guid)));
    assert_eq!(harness.sim.guids(port), [port_guid.0, 0, 2, 0, 0, 0, 0, 0, 8, 9].map(Guid));
    assert_eq!(harness.read::<GuidBlock>(&[1, 2], 1).guids()[..3], [8, 9, 0].map(Guid));
    assert_eq!(harness.status(&get(&[1, 2], AttributeId::GuidInfo, 2)), Status::INVALID_FIELD);
    harness.sim.reboot(port.node);
    assert_eq!(harness.sim.guids(port), [port_guid]);
    assert_eq!(harness.read::<GuidBlock>(&[1], 0).guids()[0], harness.sim.topology().port(harness.port("S0", 0)).guid);
}

#[test]
fn a_mellanox_device_has_extended_port_info_without_fdr10() {
    let mut harness = Harness::tree();
    harness.sim.edit_node(harness.node("S0"), |node| _ = node.info.set_vendor_id(0x2c9));
    let mut smp = get(&[1], AttributeId::Other(0xff90), 2);
    assert_eq!(harness.status(&smp), Status::OK);
    smp.edit_header(|header| _ = header.set_method(Method::Set));
    assert_eq!(harness.status(smp.set_payload(&[1; PAYLOAD_SIZE])), Status::INVALID_FIELD);
}
