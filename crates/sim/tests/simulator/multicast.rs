use weft_fabric::shapes;
use weft_mad::*;

use crate::bench::*;

const GROUP: Lid = Lid(0xc021);
const S0: &[u8] = &[1];
const S1: &[u8] = &[1, 3, 2];
const S4: &[u8] = &[1, 3];
const S5: &[u8] = &[1, 4];

fn program(bench: &mut Bench, exits: &[u8], mask: u16) {
    let mut block = MftBlock::EMPTY;
    block.set_mask(GROUP, mask);
    bench.write(exits, MftCell::of(GROUP, PortNum(0)).modifier(), &block);
}

fn set_top(bench: &mut Bench, top: u16) -> Status {
    let mut info: SwitchInfo = bench.read(S0, 0);
    bench.status(&set(S0, 0, info.set_multicast_fdb_top(Lid(top))))
}

#[test]
fn each_position_holds_sixteen_ports_and_junk_until_it_is_written() {
    let mut bench = Bench::on(shapes::fat_tree2(36), "H0", 1);
    let switch = bench.node("S0");
    let junk = bench.sim.multicast_ports(switch, GROUP);
    assert!(!junk.is_empty() && junk.iter().all(|port| port.0 <= 36));
    for (cell, mask) in MftCell::across(1, 36).zip([0x8001, 0x0002, 0xfff0]) {
        let mut block = MftBlock::EMPTY;
        block.set_mask(GROUP, mask);
        bench.write(S0, cell.modifier(), &block);
    }
    assert_eq!(bench.sim.multicast_ports(switch, GROUP), [0, 15, 17, 36].map(PortNum));
    assert_eq!(bench.read::<MftBlock>(S0, 2 << 28 | 1).mask(GROUP), 0x0010);
    assert_eq!(bench.status(&set(S0, 3 << 28 | 1, &MftBlock::EMPTY)), Status::INVALID_FIELD);
    assert_eq!(bench.status(&set(&[], 1, &MftBlock::EMPTY)), Status::UNSUPPORTED_ATTRIBUTE);
    bench.sim.reboot(switch);
    assert_eq!((bench.sim.multicast_ports(switch, GROUP), bench.sim.counters().mft_writes), (junk, 5));
}

#[test]
fn the_capacity_and_the_top_limit_the_table() {
    let mut bench = Bench::tree();
    let switch = bench.node("S0");
    program(&mut bench, S0, 0b110);
    for (top, ports) in [(0xbfff, 0), (GROUP.0 - 1, 0), (GROUP.0, 2), (0, 2)] {
        assert_eq!((set_top(&mut bench, top), bench.sim.multicast_ports(switch, GROUP).len()), (Status::OK, ports));
    }
    bench.sim.edit_node(switch, |node| _ = node.switch_info.set_multicast_fdb_cap(32));
    assert_eq!(bench.sim.multicast_ports(switch, GROUP), []);
    assert_eq!(bench.status(&set(S0, 1, &MftBlock::EMPTY)), Status::INVALID_FIELD);
    let statuses = [0xc020, 5, 0xc01f].map(|top| set_top(&mut bench, top));
    assert_eq!(statuses, [Status::INVALID_FIELD, Status::INVALID_FIELD, Status::OK]);

    bench.sim.reboot(switch);
    bench.sim.edit_port(bench.port("S0", 0), |info| _ = info.set_capabilities(CapabilityMask::empty()));
    assert_eq!(set_top(&mut bench, 0xbfff), Status::OK);
    assert_eq!(bench.read::<SwitchInfo>(S0, 0).multicast_fdb_top(), Lid(0));
}

#[test]
fn a_packet_floods_the_tree_over_active_links() {
    let mut bench = Bench::tree_up();
    for (exits, mask) in [(S0, 0b1110), (S4, 0b0110), (S1, 0b1101)] {
        program(&mut bench, exits, mask);
    }
    let mut members = [("S1", 0), ("H0", 1), ("H1", 1), ("H3", 1)].map(|(name, number)| bench.port(name, number));
    members.sort();
    let without = |left_out| Ok(Vec::from_iter(members.into_iter().filter(|&port| port != left_out)));
    for sender in members.into_iter().chain([bench.port("H2", 1)]) {
        assert_eq!(bench.sim.multicast_reach(sender, GROUP), without(sender));
    }
    bench.sim.unplug(bench.port("S4", 2));
    bench.sim.plug(bench.port("S4", 2));
    assert_eq!(bench.sim.multicast_reach(bench.own, GROUP), Ok(vec![bench.port("H1", 1)]));
    assert!(bench.sim.multicast_reach(bench.own, Lid(1)).is_err());
}

#[test]
fn a_switch_that_gets_a_packet_twice_is_named() {
    let mut bench = Bench::tree_up();
    for (exits, mask) in [(S0, 0b11000), (S4, 0b100), (S5, 0b100), (S1, 0)] {
        program(&mut bench, exits, mask);
    }
    let fault = bench.sim.multicast_reach(bench.own, GROUP).unwrap_err();
    assert!(fault.contains("S1") && fault.contains("0xc021"), "{fault}");
}

#[test]
fn back_to_back_a_packet_reaches_the_peer() {
    let mut bench = Bench::on(shapes::back_to_back(), "H0", 1);
    assert_eq!(bench.sim.multicast_reach(bench.own, GROUP), Ok(vec![]));
    bench.bring_up();
    assert_eq!(bench.sim.multicast_reach(bench.own, GROUP), Ok(vec![bench.port("H1", 1)]));
}
