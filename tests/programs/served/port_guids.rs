//! The GUID that a message gives after `port N` can be pasted into `partitions.conf`.

use regex_lite::Regex;

use crate::bench::{Bench, SMALL_TREE, Sm};
use crate::common::{Process, WEFT};

#[test]
fn the_guid_of_a_hosts_port_in_the_log_makes_it_a_member_and_names_it_to_weft() {
    let bench = Bench::shape(SMALL_TREE);
    let partitions = bench.folder_of("H0").join("partitions");
    std::fs::write(&partitions, "Default=0x7fff : ALL=full ;\n").unwrap();
    let mut manager = bench.bring_up(Sm::Weftsm, "H0", "-P partitions");
    bench.fault("unplug H5");
    manager.log.expect("Link down: ");
    bench.fault("plug H5");
    manager.log.expect("Link up: ").expect("SUBNET UP");

    let log = manager.log.text();
    let mentions = Vec::from_iter(Regex::new(r#""H5" port 1 \((0x\w+)\)"#).unwrap().captures_iter(&log));
    let port_guid = bench.tool("H5", "ibstat -p");
    assert!(mentions.len() >= 2 && mentions.iter().all(|found| &found[1] == port_guid.trim()), "{log}");

    std::fs::write(&partitions, format!("Default=0x7fff : ALL=full ;\nblue=0x12 : {}=full ;\n", &mentions[0][1]))
        .unwrap();
    bench.tool("H0", &format!("{WEFT} reload"));
    bench.wait_for("H5", "cat /sys/class/infiniband/sim0/ports/1/pkeys/1", "0x8012");
    let listing = Process::start(bench.on("H0").args([WEFT, "nodes", &mentions[0][0]])).finish();
    assert!(listing.success().contains("H5"));
}
