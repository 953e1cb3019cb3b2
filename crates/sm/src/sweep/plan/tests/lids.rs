use std::collections::BTreeSet;

use weft_mad::{Lid, Lmc};
use weft_subnet::FailureCause;

use super::small_tree;

#[test]
fn every_end_port_gets_its_own_lids_once_and_a_base_port_0_only_one() {
    let mut fixture = small_tree();
    fixture.configure("lmc 2", "");
    let ports = fixture.assign_lids().to_write;
    let ranges = ports.iter().map(|&port| fixture.model.info(port).lids().unwrap());
    assert_eq!(BTreeSet::from_iter(ranges.flat_map(|lids| lids.lids())).len(), 8 * 4 + 6);
    assert_eq!(fixture.model.info(fixture.end_port("H3")).lmc(), Lmc(2));
    let again = fixture.assign_lids();
    assert!(again.to_write.is_empty() && again.changes.is_empty());
}

#[test]
fn a_port_keeps_the_lid_that_it_is_found_with_unless_an_active_port_has_it() {
    let mut fixture = small_tree();
    let link = fixture.unplug("H1", 1);
    fixture.plug(link);
    for host in ["H1", "H5"] {
        fixture.edit_port(fixture.end_port(host), |info| info.set_lid(Lid(500)));
    }
    let written = fixture.assign_lids().to_write;
    assert_eq!(fixture.lid("H5"), Lid(500));
    assert!(written.contains(&fixture.end_port("H1")) && !written.contains(&fixture.end_port("H5")));
}

#[test]
fn an_absent_host_gets_its_lid_back_although_another_has_come_meanwhile() {
    let mut fixture = small_tree();
    let new = fixture.unplug("H7", 1);
    fixture.assign_lids();
    let lid = fixture.lid("H3");
    let absent = fixture.unplug("H3", 1);
    fixture.edit_port(absent[0], |info| info.set_lid(Lid::UNASSIGNED));
    for link in [new, absent] {
        fixture.plug(link);
        assert_eq!(fixture.assign_lids().to_write, [link[0]]);
    }
    assert_eq!(fixture.lid("H3"), lid);
}

#[test]
fn one_switch_with_a_small_lft_is_the_misfit() {
    let mut fixture = small_tree();
    let switch = fixture.end_port("S4");
    fixture.edit_switch(switch, |info| info.set_linear_fdb_cap(10));
    let small = fixture.plan.lids.small_switches(&fixture.model, &fixture.configuration.settings);
    assert_eq!(small, [(switch, FailureCause::LftTooSmall { highest: Lid(9), needed: Lid(14) })]);
}

#[test]
fn when_lids_run_out_the_sm_and_the_switches_come_first() {
    let mut fixture = small_tree();
    for switch in Vec::from_iter(fixture.model.switches()) {
        fixture.edit_switch(switch, |info| info.set_linear_fdb_cap(8));
    }
    let misfits = Vec::from_iter(fixture.assign_lids().misfits.into_iter().map(|(port, _)| port));
    assert_eq!(misfits, Vec::from_iter((1..8).map(|host| fixture.end_port(&format!("H{host}")))));
}
