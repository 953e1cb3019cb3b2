//! MFTs and multicast forwarding.

use weft_fabric::shapes;
use weft_mad::*;

use crate::harness::*;

const GROUP: Lid = Lid(0xc021);
const S0: &[u8] = &[1];
const S1: &[u8] = &[1, 3, 2];
const S4: &[u8] = &[1, 3];
const S5: &[u8] = &[1, 4];

fn program(harness: &mut Harness, exits: &[u8], mask: u16) {
    let mut block = MftBlock::EMPTY;
    block.set_mask(GROUP, mask);
    harness.write(exits, MftCell::of(GROUP, PortNum(0)).modifier(), &block);
}

fn set_top(harness: &mut Harness, top: u16) -> Status {
    let mut info: SwitchInfo = harness.read(S0, 0);
    harness.status(&set(S0, 0, info.set_multicast_fdb_top(Lid(top))))
}

#[test]
fn each_position_holds_sixteen_ports_and_junk_until_it_is_written() {
    let mut harness = Harness::on(shapes::fat_tree2(36), "H0", 1);
    let switch = harness.node("S0");
    let junk = harness.sim.mft_ports(switch, GROUP);
    assert!(!junk.is_empty() && junk.iter().all(|port| port.0 <= 36));
    for (cell, mask) in MftCell::across(1, 36).zip([0x8001, 0x0002, 0xfff0]) {
        let mut block = MftBlock::EMPTY;
        block.set_mask(GROUP, mask);
        harness.write(S0, cell.modifier(), &block);
    }
    assert_eq!(harness.sim.mft_ports(switch, GROUP), [0, 15, 17, 36].map(PortNum));
    assert_eq!(harness.read::<MftBlock>(S0, 2 << 28 | 1).mask(GROUP), 0x0010);
    assert_eq!(harness.status(&set(S0, 3 << 28 | 1, &MftBlock::EMPTY)), Status::INVALID_FIELD);
    assert_eq!(harness.status(&set(&[], 1, &MftBlock::EMPTY)), Status::UNSUPPORTED_ATTRIBUTE);
    harness.sim.reboot(switch);
    assert_eq!((harness.sim.mft_ports(switch, GROUP), harness.sim.counters().mft_writes), (junk, 5));
}

#[test]
fn the_capacity_and_the_top_limit_the_table() {
    let mut harness = Harness::tree();
    let switch = harness.node("S0");
    program(&mut harness, S0, 0b110);
    for (top, ports) in [(0xbfff, 0), (GROUP.0 - 1, 0), (GROUP.0, 2), (0, 2)] {
        assert_eq!((set_top(&mut harness, top), harness.sim.mft_ports(switch, GROUP).len()), (Status::OK, ports));
    }
    harness.sim.edit_node(switch, |node| _ = node.switch_info.set_multicast_fdb_cap(32));
    assert_eq!(harness.sim.mft_ports(switch, GROUP), []);
    assert_eq!(harness.status(&set(S0, 1, &MftBlock::EMPTY)), Status::INVALID_FIELD);
    let statuses = [0xc020, 5, 0xc01f].map(|top| set_top(&mut harness, top));
    assert_eq!(statuses, [Status::INVALID_FIELD, Status::INVALID_FIELD, Status::OK]);

    harness.sim.reboot(switch);
    harness.sim.edit_port(harness.port("S0", 0), |info| _ = info.set_capabilities(CapabilityMask::empty()));
    assert_eq!(set_top(&mut harness, 0xbfff), Status::OK);
    assert_eq!(harness.read::<SwitchInfo>(S0, 0).multicast_fdb_top(), Lid(0));
}

#[test]
fn a_packet_floods_the_tree_over_active_links() {
    let mut harness = Harness::tree_up();
    for (exits, mask) in [(S0, 0b1110), (S4, 0b0110), (S1, 0b1101)] {
        program(&mut harness, exits, mask);
    }
    let mut members = [("S1", 0), ("H0", 1), ("H1", 1), ("H3", 1)].map(|(name, number)| harness.port(name, number));
    members.sort();
    let without = |excluded| Ok(Vec::from_iter(members.into_iter().filter(|&port| port != excluded)));
    for sender in members.into_iter().chain([harness.port("H2", 1)]) {
        assert_eq!(harness.sim.multicast_reach(sender, GROUP), without(sender));
    }
    harness.sim.unplug(harness.port("S4", 2));
    harness.sim.plug(harness.port("S4", 2));
    assert_eq!(harness.sim.multicast_reach(harness.own, GROUP), Ok(vec![harness.port("H1", 1)]));
    assert!(harness.sim.multicast_reach(harness.own, Lid(1)).is_err());
}

#[test]
fn a_switch_that_gets_a_packet_twice_is_named() {
    let mut harness = Harness::tree_up();
    for (exits, mask) in [(S0, 0b11000), (S4, 0b100), (S5, 0b100), (S1, 0)] {
        program(&mut harness, exits, mask);
    }
    let fault = harness.sim.multicast_reach(harness.own, GROUP).unwrap_err();
    assert!(fault.contains("S1") && fault.contains("0xc021"), "{fault}");
}

#[test]
fn back_to_back_a_packet_reaches_the_peer() {
    let mut harness = Harness::on(shapes::back_to_back(), "H0", 1);
    assert_eq!(harness.sim.multicast_reach(harness.own, GROUP), Ok(vec![]));
    harness.bring_up();
    assert_eq!(harness.sim.multicast_reach(harness.own, GROUP), Ok(vec![harness.port("H1", 1)]));
}
