//! A site may change between OpenSM and weftsm in either direction, or run both.

use std::collections::BTreeMap;
use std::fs;

use rustix::process::Signal;
use weft_fabric::shapes;
use weft_mad::{Guid, Lid, Lmc};

use crate::bench::{Bench, Manager};
use crate::common::{Log, eventually};
use crate::survey::{MASTER, STANDBY, Survey, assert_sminfo, smpquery};

struct ColdStart {
    lids: BTreeMap<Guid, Lid>,
    guid2lid: String,
}

type Start = fn(&Bench, &str, &str) -> Manager;

/// Brings up a fabric that has no LIDs, with this `guid2lid` in the cache folder.
fn cold_start(start: Start, node: &str, lmc: Lmc, guid2lid: &str) -> ColdStart {
    let bench = Bench::new(shapes::fat_tree2(4));
    let path = bench.folder_of(node).join("guid2lid");
    fs::write(&path, guid2lid).unwrap();
    let mut manager = start(&bench, node, &format!("-l {lmc}"));
    manager.log.expect("SUBNET UP");
    let survey = Survey::take(&bench, "H1");
    survey.assert_up(&bench, lmc);
    let file = Log::at(path);
    eventually(|| (file.count("\n\n") == survey.lids.len()).then_some(())).expect("guid2lid lists each port");
    ColdStart { lids: survey.lids, guid2lid: file.text() }
}

/// The two run on different hosts, since from the same one they choose the same LIDs even without a file.
fn hand_over_guid2lid(writer: Start, reader: Start) {
    for lmc in [Lmc(0), Lmc(2)] {
        let written = cold_start(writer, "H7", lmc, "");
        assert_ne!(cold_start(reader, "H0", lmc, "").lids, written.lids);
        assert_eq!(cold_start(reader, "H0", lmc, &written.guid2lid).lids, written.lids);
    }
}

#[test]
fn weftsm_takes_its_lids_from_the_guid2lid_of_opensm() {
    hand_over_guid2lid(Bench::opensm, Bench::weftsm);
}

#[test]
fn opensm_takes_its_lids_from_the_guid2lid_of_weftsm() {
    hand_over_guid2lid(Bench::weftsm, Bench::opensm);
}

#[test]
fn weftsm_stands_by_for_opensm_and_takes_over_with_the_same_lids() {
    let bench = Bench::new(shapes::torus(&[5], 2));
    let (their_guid, our_guid) = (bench.port_guid("H0"), bench.port_guid("H5"));
    // OpenSM must not sweep again, because that would undo any write of ours. Ours would show in the life time.
    fs::write(bench.folder_of("H0").join("conf"), "sweep_on_trap FALSE\nsweep_interval 0\n").unwrap();
    fs::write(bench.folder_of("H5").join("conf"), "packet_life_time 11\nrouting_engine updn\n").unwrap();
    let life_time = || smpquery(&bench, "H9", "-D switchinfo 0,1", "LifeTime");

    let mut opensm = bench.opensm("H0", "-p 13");
    opensm.log.expect("SUBNET UP");
    let before = Survey::take(&bench, "H9");
    before.assert_up(&bench, Lmc(0));

    let mut weftsm = bench.weftsm("H5", "-p 1");
    weftsm.log.expect(&format!("Standing by for the MASTER manager with GUID {their_guid} and priority 13"));
    weftsm.log.expect("Entering STANDBY state");
    assert_sminfo(&bench, "H9", "", their_guid, 13, MASTER);
    assert_sminfo(&bench, "H9", &before.lids[&our_guid].to_string(), our_guid, 1, STANDBY);
    assert_eq!(Survey::take(&bench, "H9"), before);
    assert_eq!((life_time().as_str(), weftsm.log.count("Entering MASTER state")), ("18", 0));

    opensm.process.signal(Signal::KILL);
    opensm.process.finish();
    weftsm.log.expect("Entering MASTER state").expect("SUBNET UP");
    let after = Survey::take(&bench, "H9");
    after.assert_up(&bench, Lmc(0));
    assert_eq!(after.lids, before.lids);
    assert_eq!(life_time(), "11");
    assert_sminfo(&bench, "H9", "", our_guid, 1, MASTER);
    weftsm.process.stop();
}
