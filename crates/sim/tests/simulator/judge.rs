use weft_fabric::shapes;
use weft_mad::*;

use crate::bench::*;

#[track_caller]
fn assert_fault(spoil: impl FnOnce(&mut Bench), fault: &str) {
    let mut bench = Bench::tree_up();
    spoil(&mut bench);
    let verdict = bench.sim.check_up(bench.own, &[]).unwrap_err();
    assert!(verdict.contains(fault), "{verdict}");
}

#[track_caller]
fn assert_host_fault(edit: fn(&mut PortInfo) -> &mut PortInfo, fault: &str) {
    assert_fault(|bench| bench.sim.edit_port(bench.port("H5", 1), |info| _ = edit(info)), fault);
}

#[test]
fn a_fabric_is_up_only_after_a_manager_has_run() {
    for (topology, name, number) in
        [(shapes::fat_tree3(4), "H0", 1), (shapes::torus(&[3, 2], 1), "S1", 0), (shapes::back_to_back(), "H1", 1)]
    {
        let mut bench = Bench::on(topology, name, number);
        assert!(bench.sim.check_up(bench.own, &[]).is_err());
        bench.bring_up();
        assert_eq!(bench.sim.check_up(bench.own, &[]), Ok(()));
    }
}

#[test]
fn links_must_be_active_and_agree() {
    assert_host_fault(|info| info.set_state(PortState::Armed), "is Armed, not Active");
    assert_host_fault(|info| info.set_neighbor_mtu(Mtu::BYTES_256), "MTU code");
    assert_host_fault(|info| info.set_operational_vls(VlCount(2)), "VL code");
    assert_fault(
        |bench| bench.sim.edit_node(bench.node("S2"), |node| _ = node.switch_info.set_enhanced_port0(true)),
        "\"S2\" port 0",
    );
}

#[test]
fn lids_must_be_valid_and_unique_and_name_the_manager() {
    assert_host_fault(|info| info.set_lid(Lid(0)), "invalid LID 0");
    assert_host_fault(|info| info.set_lid(Lid(41)).set_lmc(Lmc(1)), "invalid LID 41");
    assert_host_fault(|info| info.set_lid(Lid(2)), "shares LID 2");
    assert_host_fault(|info| info.set_master_sm_lid(Lid(2)), "names LID 2 as its manager");
}

#[test]
fn hosts_need_the_default_partition_and_the_manager_full_membership() {
    let only = |key| PKeyBlock::from_keys([key; PKeyBlock::SLOTS]);
    assert_fault(|bench| bench.write(&[1, 2], 0, &only(PKey(0x8001))), "lacks the default P_Key");
    assert_fault(|bench| bench.write(&[], 0, &only(PKey::DEFAULT_LIMITED)), "lacks the default P_Key");
}

#[test]
fn every_lid_must_be_reached_from_every_switch() {
    for (exit, fault) in [(255, "nowhere"), (9, "nowhere"), (0, "wrong end port"), (1, "wrong end port"), (3, "loop")] {
        assert_fault(|bench| bench.set_entry(&[1], bench.info("H1", 1).lid(), PortNum(exit)), fault);
    }
    let lower_top = |bench: &mut Bench| {
        let mut info: SwitchInfo = bench.read(&[1, 4], 0);
        bench.write(&[1, 4], 0, info.set_linear_fdb_top(Lid(info.linear_fdb_top().0 - 1)));
    };
    assert_fault(lower_top, "\"S5\" port 255");
    assert_fault(|bench| bench.sim.unplug(bench.port("S0", 3)), "nowhere");
    assert_host_fault(|info| info.set_lid(Lid(40)), "LID 40");
}

#[test]
fn what_is_left_out_or_off_is_not_judged_and_carries_no_route() {
    let mut bench = Bench::tree_up();
    let [leaf, spine] = ["S3", "S4"].map(|name| bench.node(name));
    bench.sim.edit_port(bench.port("H7", 1), |info| _ = info.set_lid(Lid(0)));
    bench.sim.power_off(bench.node("H1"));
    assert_eq!(bench.sim.check_up(bench.own, &[leaf]), Ok(()));
    assert!(bench.sim.check_up(bench.own, &[leaf, spine]).unwrap_err().contains("nowhere"));
}
