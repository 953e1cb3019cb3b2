//! Events outlast restarts and failovers, and can be chosen by time and name.

use std::fs;

use weft_fabric::shapes;

use super::standbys::{pair, wait_until_warm};
use crate::common::json::elements;
use crate::fabric::ThreadedFabric;

#[test]
fn events_outlast_a_restart_and_a_damaged_file_costs_only_its_damaged_records() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    let host = fabric.node("H3");
    fabric.with(|sim| sim.power_off(host));
    daemon.log.wait_for_line("Event host_down", 1);
    daemon.weft(&["forget", "H3"]).success();
    daemon.weft(&["drain", "S2:3"]).success();
    daemon.log.wait_for_line("Event drained", 1);
    let before = daemon.json(&["events"]);
    drop(daemon);

    let file = fabric.sandbox.path(&format!("weftsm-events.{}", fabric.port_guid("H0", 1)));
    let stored = fs::read_to_string(&file).unwrap();
    assert!(stored.starts_with("weftsm-events 1\n"), "{stored}");
    fs::write(&file, stored.replacen("subnet_up", "\0\"", 1) + "{\"sequence\":").unwrap();
    let daemon = fabric.bring_up("H0", &[]);
    let after = daemon.json(&["events"]);
    let [before, after] = [&before, &after].map(|list| elements(&list["events"]));
    assert_eq!(after[..4], [&before[..1], &before[2..]].concat());
    assert!(after.is_sorted_by(|one, next| one["sequence"].as_u64() < next["sequence"].as_u64()));
    assert!(daemon.log.text().contains("the record is damaged"), "{}", daemon.log.text());

    assert_eq!(daemon.kinds(&["h3"]), ["host_down", "forgotten"]);
    assert_eq!(daemon.kinds(&["S1:2"]), ["host_down", "forgotten"]);
    assert_eq!(daemon.kinds(&["S1:1"]), [""; 0]);
    assert!(daemon.refusal(&["events", "H33"]).contains("the nearest are H3"));
}

#[test]
fn since_and_until_choose_by_time() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::back_to_back(), &[]);
    let mut event = daemon.json(&["events"])["events"][0].clone();
    drop(daemon);
    let mut text = String::from("weftsm-events 1\n");
    for (sequence, time) in (1..).zip(["02:49:59", "02:50:00", "03:10:00.5", "03:10:01"]) {
        event["sequence"] = sequence.into();
        event["time"] = format!("2020-03-07T{time}Z").into();
        text += &format!("{event}\n");
    }
    fabric.sandbox.write(&format!("weftsm-events.{}", fabric.port_guid("H0", 1)), text);

    let daemon = fabric.bring_up("H0", &[]);
    let numbers = |flags: &[&str]| {
        let list = daemon.json(&[&["events"], flags].concat());
        Vec::from_iter(elements(&list["events"]).iter().map(|event| event["sequence"].as_u64().unwrap()))
    };
    assert_eq!(numbers(&["--since", "2020-03-07T02:50Z", "--until", "2020-03-07T03:10Z"]), [2, 3]);
    assert_eq!([numbers(&["--until", "1 day ago"]), numbers(&["--since", "1h"])], [vec![1, 2, 3, 4], vec![5, 6]]);
    let typo = daemon.weft(&["events", "--since", "25:00"]);
    assert!(typo.status.code() == Some(2) && typo.stderr.contains("such as 03:00"), "{typo:?}");
}

#[test]
fn a_successor_has_each_of_its_masters_events_once() {
    let (fabric, master, standby) = pair("");
    let [early, late] = [fabric.port("S1", 3), fabric.port("S3", 4)];
    fabric.with(|sim| sim.unplug(early));
    master.log.wait_for_line("Event cable_down", 1);
    wait_until_warm(&master, &standby);
    // This incident is still open when the master stops.
    fabric.with(|sim| sim.unplug(late));
    master.log.wait_for_line("Link down: ", 2);
    drop(master);
    standby.log.wait_for_line("SUBNET UP", 1);
    standby.wait_until("the second event", || standby.kinds(&["S3:4"]) == ["cable_down"]);
    let text = standby.weft(&["events", "S1:3"]).success();
    assert!(text.ends_with(&format!(" [SM {}]\n", fabric.port_guid("H0", 1))), "{text}");

    standby.weft(&["drain", "S2:3"]).success();
    let master = fabric.start_apart("H0", &["-p", "9"]);
    master.wait_until("the successor's event", || master.kinds(&["S2:3"]).contains(&"drained".into()));
    assert_eq!([master.kinds(&["S1:3"]), master.kinds(&["S3:4"])], [["cable_down"]; 2]);
}
