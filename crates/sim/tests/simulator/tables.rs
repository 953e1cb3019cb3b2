use weft_mad::*;

use crate::bench::*;

#[test]
fn blocks_hold_junk_until_written_and_again_after_a_reboot() {
    let mut bench = Bench::tree();
    let junk: LftBlock = bench.read(&[1], 1);
    assert!(junk.0.iter().all(|exit| (1..=4).contains(exit)));
    bench.write(&[1], 2, &LftBlock::EMPTY);
    assert_eq!([1, 2].map(|number| bench.read::<LftBlock>(&[1], number)), [junk, LftBlock::EMPTY]);
    bench.sim.reboot(bench.node("S0"));
    assert_ne!(bench.read::<LftBlock>(&[1], 2), LftBlock::EMPTY);
    assert_eq!(bench.sim.counters().lft_writes, 1);
}

#[test]
fn the_top_and_the_blocks_must_fit_the_capacity() {
    let mut bench = Bench::tree();
    bench.sim.edit_node(bench.node("S0"), |node| _ = node.switch_info.set_linear_fdb_cap(128));
    let mut info: SwitchInfo = bench.read(&[1], 0);
    let tops = [127, 128].map(|top| bench.status(&set(&[1], 0, info.set_linear_fdb_top(Lid(top)))));
    let blocks = [1, 2].map(|number| bench.status(&set(&[1], number, &LftBlock::EMPTY)));
    assert_eq!([tops, blocks], [[Status::OK, Status::INVALID_FIELD]; 2]);
}

#[test]
fn unsupported_requests_get_their_status() {
    let mut bench = Bench::tree();
    for smp in [
        get(&[], AttributeId::SwitchInfo, 0),
        get(&[1], AttributeId::Other(0xff90), 0),
        set(&[1], 0, &NodeInfo::default()),
    ] {
        assert_eq!(bench.status(&smp), Status::UNSUPPORTED_ATTRIBUTE);
    }
}

#[test]
fn lid_routed_smps_need_a_route_there_and_back() {
    let mut bench = Bench::tree_up();
    let (own, target) = (bench.info("H0", 1).lid(), bench.info("H1", 1).lid());
    let reached = |bench: &mut Bench, lid| {
        Some(bench.ask_lid(lid, AttributeId::NodeDescription)?.attribute::<NodeDescription>().to_string())
    };
    for (name, number) in [("H0", 1), ("H7", 1), ("S3", 0)] {
        let lid = bench.info(name, number).lid();
        assert_eq!(reached(&mut bench, lid).as_deref(), Some(name));
    }
    for (lid, right, wrong) in [(target, 2, 255), (target, 2, 3), (target, 2, 0), (target, 2, 1), (own, 1, 255)] {
        bench.set_entry(&[1], lid, PortNum(wrong));
        assert_eq!(reached(&mut bench, target), None, "LID {lid} to port {wrong}");
        bench.set_entry(&[1], lid, PortNum(right));
        assert!(reached(&mut bench, target).is_some());
    }
    let mut info: SwitchInfo = bench.read(&[1], 0);
    bench.write(&[1], 0, info.set_linear_fdb_top(own));
    assert_eq!(
        (reached(&mut bench, target), bench.sim.forwarding_entry(bench.node("S0"), target)),
        (None, PortNum::NONE)
    );
}

#[test]
fn port_state_change_is_cleared_by_writing_one() {
    let mut bench = Bench::tree();
    let mut info: SwitchInfo = bench.read(&[1], 0);
    for written in [false, true] {
        bench.write(&[1], 0, info.set_port_state_change(written));
        assert_eq!(bench.read::<SwitchInfo>(&[1], 0).port_state_change(), !written);
    }
    bench.sim.power_off(bench.node("H1"));
    assert!(bench.read::<SwitchInfo>(&[1], 0).port_state_change());
}

#[test]
fn each_port_has_a_partition_table_of_its_own_size() {
    let mut bench = Bench::tree();
    let keys = std::array::from_fn(|slot| PKey(0x8001 + slot as u16));
    let block = PKeyBlock::from_keys(keys);
    for modifier in [0, 2 << 16] {
        bench.write(&[1], modifier, &block);
    }
    assert_eq!(bench.read::<PKeyBlock>(&[1], 2 << 16), block);
    let tables = [0, 2, 3].map(|number| bench.sim.pkeys(bench.port("S0", number)));
    assert_eq!(tables, [&keys[..8], &keys, &[PKey::DEFAULT_FULL]]);
    for (exits, modifier) in [(&[1][..], 1), (&[1], 5 << 16), (&[], 4)] {
        assert_eq!(bench.status(&set(exits, modifier, &block)), Status::INVALID_FIELD);
    }
    bench.sim.reboot(bench.node("S0"));
    assert_eq!(bench.sim.pkeys(bench.port("S0", 2)), [PKey::DEFAULT_FULL]);
}

#[test]
fn aliases_fill_the_guid_table_behind_the_port_guid_until_a_reboot() {
    let mut bench = Bench::tree();
    let port = bench.port("H1", 1);
    let port_guid = bench.sim.topology().port(port).guid;
    bench.sim.edit_port(port, |info| _ = info.set_guid_cap(10));
    bench.write(&[1, 2], 1, &GuidBlock::from_guids([8, 9, 10, 0, 0, 0, 0, 0].map(Guid)));
    bench.write(&[1, 2], 0, &GuidBlock::from_guids([99, 0, 2, 0, 0, 0, 0, 0].map(Guid)));
    assert_eq!(bench.sim.guids(port), [port_guid.0, 0, 2, 0, 0, 0, 0, 0, 8, 9].map(Guid));
    assert_eq!(bench.read::<GuidBlock>(&[1, 2], 1).guids()[..3], [8, 9, 0].map(Guid));
    assert_eq!(bench.status(&get(&[1, 2], AttributeId::GuidInfo, 2)), Status::INVALID_FIELD);
    bench.sim.reboot(port.node);
    assert_eq!(bench.sim.guids(port), [port_guid]);
    assert_eq!(bench.read::<GuidBlock>(&[1], 0).guids()[0], bench.sim.topology().port(bench.port("S0", 0)).guid);
}

#[test]
fn a_mellanox_device_has_extended_port_info_without_fdr10() {
    let mut bench = Bench::tree();
    bench.sim.edit_node(bench.node("S0"), |node| _ = node.info.set_vendor_id(0x2c9));
    let mut smp = get(&[1], AttributeId::Other(0xff90), 2);
    assert_eq!(bench.status(&smp), Status::OK);
    smp.edit_header(|header| _ = header.set_method(Method::Set));
    assert_eq!(bench.status(smp.set_payload(&[1; PAYLOAD_SIZE])), Status::INVALID_FIELD);
}
