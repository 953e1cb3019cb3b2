//! A master whose sweep is stuck lets a standby take over, and tells the init system by its exit status.

use std::process::Command;

use weft_fabric::shapes;
use weft_mad::Lmc;

use super::fabric::IbsimFabric;
use super::observed::ObservedSubnet;
use crate::common::tools::{MASTER, assert_sminfo};
use crate::common::{Sm, TestFabric, wait_until};

#[test]
fn a_master_whose_disk_hangs_is_replaced_says_why_and_exits_with_3() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    // Opening a FIFO blocks, as opening a file on a dead file server does.
    assert!(Command::new("mkfifo").arg(fabric.folder_of("H0").join("guid2lid")).status().unwrap().success());
    let mut master = fabric.start(Sm::Weftsm, "H0", "-p 13");
    master.log.expect("Entering MASTER state");
    let mut standby = fabric.start(Sm::Weftsm, "H5", "-p 1");
    standby.log.expect("Entering MASTER state").expect("SUBNET UP");

    let finished = master.process.finish();
    assert_eq!(finished.status.code(), Some(3), "{finished:?}");
    master.log.expect("ERR 8301: Stalled: the sweep has made no progress for 10 s while reading guid2lid");
    master.log.expect("Exiting SM");
    assert_eq!(master.log.count("SUBNET UP"), 0);
    ObservedSubnet::read(&fabric, "H3").assert_up(&fabric, Lmc(0));
    assert_sminfo(&fabric, "H3", "", fabric.port_guid("H5"), 1, MASTER);
    standby.process.stop();
}

#[test]
fn a_standby_whose_disk_hangs_takes_over_with_the_lids_that_it_has_seen() {
    let fabric = IbsimFabric::new(shapes::fat_tree2(4));
    let master = fabric.bring_up(Sm::Weftsm, "H0", "-p 13");
    let mut standby = fabric.start(Sm::Weftsm, "H5", "-p 1");
    let file = fabric.folder_of("H5").join("guid2lid");
    wait_until("the standby's guid2lid", || file.exists());
    std::fs::remove_file(&file).unwrap();
    assert!(Command::new("mkfifo").arg(&file).status().unwrap().success());
    master.process.stop();
    standby.log.expect("using the LIDs that this process has seen").expect("SUBNET UP");
    ObservedSubnet::read(&fabric, "H3").assert_up(&fabric, Lmc(0));
}
