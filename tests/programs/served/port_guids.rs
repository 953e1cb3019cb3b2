//! The GUID that a message gives after `port N` can be pasted into `partitions.conf`.

use regex_lite::Regex;

use super::fabric::{SMALL_TREE, ServedFabric};
use crate::common::{Process, Sm, TestFabric, WEFT};

#[test]
fn the_guid_of_a_hosts_port_in_the_log_makes_it_a_member_and_names_it_to_weft() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let partitions = fabric.folder_of("H0").join("partitions");
    std::fs::write(&partitions, "Default=0x7fff : ALL=full ;\n").unwrap();
    let mut daemon = fabric.bring_up(Sm::Weftsm, "H0", "-P partitions");
    fabric.fault("unplug H5");
    daemon.log.expect("Link down: ");
    fabric.fault("plug H5");
    daemon.log.expect("Link up: ").expect("SUBNET UP");

    let log = daemon.log.text();
    let mentions = Vec::from_iter(Regex::new(r#""H5" port 1 \((0x\w+)\)"#).unwrap().captures_iter(&log));
    let port_guid = fabric.tool("H5", "ibstat -p");
    assert!(mentions.len() >= 2 && mentions.iter().all(|found| &found[1] == port_guid.trim()), "{log}");

    std::fs::write(&partitions, format!("Default=0x7fff : ALL=full ;\nblue=0x12 : {}=full ;\n", &mentions[0][1]))
        .unwrap();
    fabric.tool("H0", &format!("{WEFT} reload"));
    fabric.wait_for_output("H5", "cat /sys/class/infiniband/sim0/ports/1/pkeys/1", "0x8012");
    let listing = Process::start(fabric.command_on("H0").args([WEFT, "nodes", &mentions[0][0]])).finish();
    assert!(listing.success().contains("H5"));
}
