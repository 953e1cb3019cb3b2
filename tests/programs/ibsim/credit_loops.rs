//! `ibdmchk` reads the dump files, traces every path and looks for credit loops.

use weft_fabric::{Topology, shapes};

use super::fabric::IbsimFabric;
use crate::common::tools::{CREDIT_LOOP, NO_CREDIT_LOOP, ibdmchk};
use crate::common::{Sm, TestFabric};

/// Returns the report of `ibdmchk`, and asserts that it has traced the path between each two HCAs.
fn report(topology: Topology, engine: &str) -> String {
    let hosts = topology.node_count() - topology.switches().count();
    let fabric = IbsimFabric::new(topology);
    let daemon = fabric.start(Sm::Weftsm, "H0", &format!("-o -D 0x43 -R {engine}"));
    daemon.process.finish().success();
    assert_eq!(daemon.log.count(&format!("{engine} tables configured on all switches")), 1);

    // `-a` adds the paths from and to switches.
    let report = ibdmchk(&fabric.folder_of("H0"), "-a");
    assert!(report.contains(&format!("-I- Scanned:{} CA to CA paths", hosts * (hosts - 1))), "{report}");
    report
}

fn torus() -> Topology {
    shapes::torus(&[5, 5], 1)
}

#[test]
fn updn_leaves_no_credit_loop() {
    for topology in [torus(), shapes::fat_tree3(4)] {
        let report = report(topology, "updn");
        assert!(report.contains(NO_CREDIT_LOOP) && !report.contains("-E-"), "{report}");
    }
}

#[test]
fn auto_leaves_no_credit_loop() {
    let trees = [shapes::fat_tree3(4), shapes::damaged(shapes::fat_tree3(6), 0.1, 1)];
    for topology in trees.into_iter().chain([torus(), shapes::dragonfly(4, 2, 1), shapes::irregular(24, 1, 1)]) {
        let report = report(topology, "auto");
        assert!(report.contains(NO_CREDIT_LOOP) && !report.contains("-E-"), "{report}");
    }
}

/// The shortest paths around a ring of five always close a loop, so this shows that the check can fail.
#[test]
fn minhop_leaves_a_credit_loop_on_a_torus() {
    let report = report(torus(), "minhop");
    assert!(report.contains(CREDIT_LOOP) && !report.contains(NO_CREDIT_LOOP), "{report}");
}

/// Returns two files for `ibdmchk`: the SL that the SA gives each path between HCAs, and the ports' SL2VL tables.
fn path_sls_and_sl2vl(fabric: &IbsimFabric) -> (String, String) {
    let topology = &fabric.topology;
    let mut path_sls = String::new();
    let mut sl2vl = String::new();
    let lid_of = |port| {
        let shown = fabric.tool("H1", &format!("ibaddr -L -G {}", topology.port(port).guid));
        shown.split_whitespace().nth(2).unwrap().to_owned()
    };
    let ends = Vec::from_iter(topology.end_ports().map(|port| (topology.node(port.node), lid_of(port))));
    for (node, lid) in &ends {
        for (_, dlid) in ends.iter().filter(|(other, dlid)| !node.is_switch() && !other.is_switch() && dlid != lid) {
            let record = fabric.tool("H1", &format!("saquery --src-to-dst {lid}:{dlid}"));
            let line = record.lines().find(|line| line.trim().starts_with("sl.")).unwrap();
            path_sls += &format!("{} {dlid} {}\n", node.guid(), line.rsplit("0x").next().unwrap());
        }
        for egress in node.external_ports() {
            // A line looks like "ports: in  1, out  2: | 0| 1| 2|...".
            let table = fabric.tool("H1", &format!("smpquery sl2vl {lid} {egress}"));
            for line in table.lines().filter(|line| line.starts_with("ports:")) {
                let numbers: Vec<u8> = line.split(|it: char| !it.is_ascii_digit()).flat_map(str::parse).collect();
                let vls = String::from_iter(numbers[2..].chunks(2).map(|two| format!(" 0x{:x}{:x}", two[0], two[1])));
                sl2vl += &format!("{} {} {egress}{vls}\n", node.guid(), numbers[0]);
            }
        }
    }
    (path_sls, sl2vl)
}

#[test]
fn dfsssp_and_lash_leave_no_credit_loop_on_the_vls_that_they_assign() {
    for engine in ["dfsssp", "lash"] {
        let fabric = IbsimFabric::new(shapes::torus(&[5], 1));
        let _daemon = fabric.bring_up(Sm::Weftsm, "H0", &format!("-D 0x43 -R {engine}"));
        let (path_sls, sl2vl) = path_sls_and_sl2vl(&fabric);
        fabric.write("H0", "path-sls", path_sls);
        fabric.write("H0", "sl2vl", sl2vl);
        let on_one_vl = ibdmchk(&fabric.folder_of("H0"), "");
        let layered = ibdmchk(&fabric.folder_of("H0"), "-c path-sls -d sl2vl");
        assert!(on_one_vl.contains(CREDIT_LOOP), "{on_one_vl}");
        assert!(layered.contains(NO_CREDIT_LOOP) && !layered.contains("-E-"), "{layered}");
    }
}
