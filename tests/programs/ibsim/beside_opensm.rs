//! A site may change between OpenSM and weftsm in either direction, or run both.

use std::collections::BTreeMap;
use std::fs;

use weft_fabric::shapes;
use weft_mad::{Guid, Lid, Lmc};

use super::fabric::IbsimFabric;
use super::observed::ObservedSubnet;
use crate::common::tools::{MASTER, STANDBY, assert_sminfo, smpquery};
use crate::common::{Log, Sm, TestFabric, wait_until};

struct ColdStart {
    lids: BTreeMap<Guid, Lid>,
    guid2lid: String,
}

/// Brings up a fabric that has no LIDs, with this `guid2lid` in the cache folder.
fn cold_start(sm: Sm, node: &str, lmc: Lmc, guid2lid: &str) -> ColdStart {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    let path = fabric.folder_of(node).join("guid2lid");
    fs::write(&path, guid2lid).unwrap();
    let _daemon = fabric.bring_up(sm, node, &format!("-l {lmc}"));
    let observed = ObservedSubnet::read(&fabric, "H1");
    observed.assert_up(&fabric, lmc);
    let file = Log::at(path);
    wait_until("each port in guid2lid", || file.count("\n\n") == observed.lids.len());
    ColdStart { lids: observed.lids, guid2lid: file.text() }
}

/// The two SMs run on different hosts, because from the same host they choose the same LIDs even without a file.
fn hand_over_guid2lid(writer: Sm, reader: Sm) {
    for lmc in [Lmc(0), Lmc(2)] {
        let written = cold_start(writer, "H7", lmc, "");
        assert_ne!(cold_start(reader, "H0", lmc, "").lids, written.lids);
        assert_eq!(cold_start(reader, "H0", lmc, &written.guid2lid).lids, written.lids);
    }
}

#[test]
fn weftsm_takes_its_lids_from_the_guid2lid_of_opensm() {
    hand_over_guid2lid(Sm::OpenSm, Sm::Weftsm);
}

#[test]
fn opensm_takes_its_lids_from_the_guid2lid_of_weftsm() {
    hand_over_guid2lid(Sm::Weftsm, Sm::OpenSm);
}

#[test]
fn weftsm_stands_by_for_opensm_and_takes_over_with_the_same_lids() {
    let fabric = IbsimFabric::new(shapes::torus(&[5], 2));
    let their_guid = fabric.port_guid("H0");
    let our_guid = fabric.port_guid("H5");
    // OpenSM must not sweep again, because a sweep would undo any Set from weftsm. Such a Set would show in LifeTime.
    fabric.write("H0", "conf", "sweep_on_trap FALSE\nsweep_interval 0\n");
    fabric.write("H5", "conf", "packet_life_time 11\nrouting_engine updn\n");
    let life_time = || smpquery(&fabric, "H9", "-D switchinfo 0,1", "LifeTime");

    let opensm = fabric.bring_up(Sm::OpenSm, "H0", "-p 13");
    let before = ObservedSubnet::read(&fabric, "H9");
    before.assert_up(&fabric, Lmc(0));

    let mut weftsm = fabric.start(Sm::Weftsm, "H5", "-p 1");
    weftsm.log.expect(&format!("Standing by for the MASTER SM with GUID {their_guid} and priority 13"));
    weftsm.log.expect("Entering STANDBY state");
    assert_sminfo(&fabric, "H9", "", their_guid, 13, MASTER);
    assert_sminfo(&fabric, "H9", &before.lids[&our_guid].to_string(), our_guid, 1, STANDBY);
    assert_eq!(ObservedSubnet::read(&fabric, "H9"), before);
    assert_eq!((life_time().as_str(), weftsm.log.count("Entering MASTER state")), ("18", 0));

    opensm.process.kill();
    weftsm.log.expect("Entering MASTER state").expect("SUBNET UP");
    let after = ObservedSubnet::read(&fabric, "H9");
    after.assert_up(&fabric, Lmc(0));
    assert_eq!(after.lids, before.lids);
    assert_eq!(life_time(), "11");
    assert_sminfo(&fabric, "H9", "", our_guid, 1, MASTER);
    weftsm.process.stop();
}
