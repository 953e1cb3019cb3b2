//! `weft nodes`, and what all commands share: the names of nodes, and the refusal by a standby.

use weft_fabric::shapes;

use crate::common::topology::set_description;
use crate::fabric::ThreadedFabric;

#[test]
fn nodes_shows_the_addresses_that_the_ports_hold() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(8), &[]);
    let table = daemon.weft(&["nodes"]).success();
    let names: Vec<&str> = table.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!((names.len(), &names[13..16], names[23]), (1 + 12 + 32, &["H0", "H1", "H2"][..], "H10"), "{table}");

    let at = fabric.port("H5", 1);
    let (port, far) = fabric.with(|sim| (sim.topology().port(at).clone(), sim.topology().peer(at).unwrap()));
    let entry = daemon.json(&["nodes", "H5"]);
    let end_port = &entry["nodes"][0]["end_ports"][0];
    assert_eq!((&end_port["lid"], &end_port["state"]), (&port.info.lid().0.into(), &"Active".into()));
    assert_eq!(end_port["cabled_to"]["port"], far.number.0);
    for name in [&port.guid.to_string(), &port.info.lid().to_string(), end_port["gid"].as_str().unwrap(), "h5:1"] {
        assert_eq!(daemon.json(&["nodes", name]), entry, "{name}");
    }
    assert!(daemon.refusal(&["nodes", "H55"]).contains("called \"H55\"; the nearest are H5, H15, H25"));
}

#[test]
fn a_description_stays_text() {
    let mut topology = shapes::fat_tree2(4);
    set_description(&mut topology, "H3", "a\n\x1b[2J\t\"\u{202e}");
    let (_fabric, daemon) = ThreadedFabric::with_master(topology, &[]);
    let shown = r"a\x0a\x1b[2J\x09\x22\xe2\x80\xae";
    assert!(daemon.weft(&["nodes"]).success().contains(&format!("\n{shown}  HCA")));
    assert_eq!(daemon.json(&["nodes", shown])["nodes"][0]["description"], shown);
}

#[test]
fn a_standby_without_a_replica_names_the_master_that_knows() {
    let fabric = ThreadedFabric::in_real_time();
    let _master = fabric.bring_up("H0", &["-p", "9"]);
    let standby = fabric.start("H1", &["-F", &fabric.sandbox.write("conf", "sa_key 7\n")]).unwrap();
    standby.log.wait_for_line("Entering STANDBY state", 1);
    let guid = fabric.port_guid("H0", 1);
    assert!(standby.refusal(&["nodes"]).contains(&format!("it is on H0:1 (GUID {guid})")));
}
