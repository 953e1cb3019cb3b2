//! A master that cannot get on with its sweep makes way, and tells the init system so.

use std::process::Command;

use weft_fabric::shapes;
use weft_mad::Lmc;

use crate::bench::Bench;
use crate::common::eventually;
use crate::survey::{MASTER, Survey, assert_sminfo};

#[test]
fn a_master_whose_disk_hangs_is_replaced_says_why_and_exits_with_3() {
    let bench = Bench::new(shapes::fat_tree2(4));
    // Opening it blocks, as on a file server that has gone.
    assert!(Command::new("mkfifo").arg(bench.folder_of("H0").join("guid2lid")).status().unwrap().success());
    let mut master = bench.weftsm("H0", "-p 13");
    master.log.expect("Entering MASTER state");
    let mut standby = bench.weftsm("H5", "-p 1");
    standby.log.expect("Entering MASTER state").expect("SUBNET UP");

    let finished = master.process.finish();
    assert_eq!(finished.status.code(), Some(3), "{finished:?}");
    master.log.expect("ERR 8301: Stalled: the sweep has made no progress for 10 s while reading guid2lid");
    master.log.expect("Exiting SM");
    assert_eq!(master.log.count("SUBNET UP"), 0);
    Survey::take(&bench, "H3").assert_up(&bench, Lmc(0));
    assert_sminfo(&bench, "H3", "", bench.port_guid("H5"), 1, MASTER);
    standby.process.stop();
}

#[test]
fn a_standby_whose_disk_hangs_takes_over_with_the_lids_that_it_has_seen() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let master = bench.bring_up("H0", "-p 13");
    let mut standby = bench.weftsm("H5", "-p 1");
    let file = bench.folder_of("H5").join("guid2lid");
    assert!(eventually(|| file.exists().then_some(())).is_some());
    std::fs::remove_file(&file).unwrap();
    assert!(Command::new("mkfifo").arg(&file).status().unwrap().success());
    master.process.stop();
    standby.log.expect("using the LIDs that this process has seen").expect("SUBNET UP");
    Survey::take(&bench, "H3").assert_up(&bench, Lmc(0));
}
