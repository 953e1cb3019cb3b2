//! The check that a subnet is up.

use weft_fabric::shapes;
use weft_mad::*;

use crate::harness::*;

#[track_caller]
fn assert_fault(break_subnet: impl FnOnce(&mut Harness), fault: &str) {
    let mut harness = Harness::tree_up();
    break_subnet(&mut harness);
    let verdict = harness.sim.check_subnet_up(harness.own, &[]).unwrap_err();
    assert!(verdict.contains(fault), "{verdict}");
}

#[track_caller]
fn assert_hca_fault(edit: fn(&mut PortInfo) -> &mut PortInfo, fault: &str) {
    assert_fault(|harness| harness.sim.edit_port(harness.port("H5", 1), |info| _ = edit(info)), fault);
}

#[test]
fn a_fabric_is_up_only_after_an_sm_has_run() {
    for (topology, name, number) in
        [(shapes::fat_tree3(4), "H0", 1), (shapes::torus(&[3, 2], 1), "S1", 0), (shapes::back_to_back(), "H1", 1)]
    {
        let mut harness = Harness::on(topology, name, number);
        assert!(harness.sim.check_subnet_up(harness.own, &[]).is_err());
        harness.bring_up();
        assert_eq!(harness.sim.check_subnet_up(harness.own, &[]), Ok(()));
    }
}

#[test]
fn links_must_be_active_and_agree() {
    assert_hca_fault(|info| info.set_state(PortState::Armed), "is Armed, not Active");
    assert_hca_fault(|info| info.set_neighbor_mtu(Mtu::BYTES_256), "MTU code");
    assert_hca_fault(|info| info.set_operational_vls(VlCount(2)), "VL code");
    assert_fault(
        |harness| harness.sim.edit_node(harness.node("S2"), |node| _ = node.switch_info.set_enhanced_port0(true)),
        "\"S2\" port 0",
    );
}

#[test]
fn lids_must_be_valid_and_unique_and_name_the_sm() {
    assert_hca_fault(|info| info.set_lid(Lid(0)), "invalid LID 0");
    assert_hca_fault(|info| info.set_lid(Lid(41)).set_lmc(Lmc(1)), "invalid LID 41");
    assert_hca_fault(|info| info.set_lid(Lid(2)), "shares LID 2");
    assert_hca_fault(|info| info.set_master_sm_lid(Lid(2)), "names LID 2 as its SM");
}

#[test]
fn hcas_need_the_default_partition_and_the_sm_full_membership() {
    let only = |key| PKeyBlock::from_keys([key; PKeyBlock::SLOTS]);
    assert_fault(|harness| harness.write(&[1, 2], 0, &only(PKey(0x8001))), "lacks the default P_Key");
    assert_fault(|harness| harness.write(&[], 0, &only(PKey::DEFAULT_LIMITED)), "lacks the default P_Key");
}

#[test]
fn every_lid_must_be_reached_from_every_switch() {
    for (egress, fault) in [(255, "nowhere"), (9, "nowhere"), (0, "wrong end port"), (1, "wrong end port"), (3, "loop")]
    {
        assert_fault(|harness| harness.set_lft_entry(&[1], harness.info("H1", 1).lid(), PortNum(egress)), fault);
    }
    let lower_top = |harness: &mut Harness| {
        let mut info: SwitchInfo = harness.read(&[1, 4], 0);
        harness.write(&[1, 4], 0, info.set_linear_fdb_top(Lid(info.linear_fdb_top().0 - 1)));
    };
    assert_fault(lower_top, "\"S5\" port 255");
    assert_fault(|harness| harness.sim.unplug(harness.port("S0", 3)), "nowhere");
    assert_hca_fault(|info| info.set_lid(Lid(40)), "LID 40");
}

#[test]
fn an_excluded_or_powered_off_node_is_not_checked_and_carries_no_route() {
    let mut harness = Harness::tree_up();
    let [leaf, spine] = ["S3", "S4"].map(|name| harness.node(name));
    harness.sim.edit_port(harness.port("H7", 1), |info| _ = info.set_lid(Lid(0)));
    harness.sim.power_off(harness.node("H1"));
    assert_eq!(harness.sim.check_subnet_up(harness.own, &[leaf]), Ok(()));
    assert!(harness.sim.check_subnet_up(harness.own, &[leaf, spine]).unwrap_err().contains("nowhere"));
}
