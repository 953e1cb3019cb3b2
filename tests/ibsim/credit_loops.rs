//! `ibdmchk` reads the dump files, traces every path and looks for credit loops.

use std::process::Command;

use weft_fabric::{Topology, shapes};

use crate::bench::Bench;
use crate::common::Process;

const NO_LOOP: &str = "-I- no credit loops found";
const LOOP: &str = "-E- credit loops in routing";

/// ibdmchk's report, once it has traced the path between each two hosts.
fn report(topology: Topology, engine: &str) -> String {
    let hosts = topology.node_count() - topology.switches().count();
    let bench = Bench::new(topology);
    let manager = bench.weftsm("H0", &format!("-o -D 0x43 -R {engine}"));
    manager.process.finish().success();
    assert_eq!(manager.log.count(&format!("{engine} tables configured on all switches")), 1);

    let mut ibdmchk = Command::new("ibdmchk");
    ibdmchk.args(["-s", "opensm-subnet.lst", "-f", "opensm.fdbs", "-m", "/dev/null"]);
    // It crashes after any verdict, so its status says nothing.
    let report = Process::start(ibdmchk.current_dir(bench.folder_of("H0"))).finish().stdout;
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
        assert!(report.contains(NO_LOOP) && !report.contains("-E-"), "{report}");
    }
}

/// The shortest paths around a ring of five always close a loop, so this shows that the check can fail.
#[test]
fn minhop_leaves_a_credit_loop_on_a_torus() {
    let report = report(torus(), "minhop");
    assert!(report.contains(LOOP) && !report.contains(NO_LOOP), "{report}");
}
