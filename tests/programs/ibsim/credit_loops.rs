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
    // Also the paths from and to switches.
    ibdmchk.arg("-a");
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

#[test]
fn auto_leaves_no_credit_loop() {
    let trees = [shapes::fat_tree3(4), shapes::damaged(shapes::fat_tree3(6), 0.1, 1)];
    for topology in trees.into_iter().chain([torus(), shapes::dragonfly(4, 2, 1), shapes::irregular(24, 1, 1)]) {
        let report = report(topology, "auto");
        assert!(report.contains(NO_LOOP) && !report.contains("-E-"), "{report}");
    }
}

/// The shortest paths around a ring of five always close a loop, so this shows that the check can fail.
#[test]
fn minhop_leaves_a_credit_loop_on_a_torus() {
    let report = report(torus(), "minhop");
    assert!(report.contains(LOOP) && !report.contains(NO_LOOP), "{report}");
}

/// As ibdmchk reads them: the SL that the SA gives each path between hosts, and the tables that the ports hold.
fn levels_and_lane_maps(bench: &Bench) -> (String, String) {
    let (topology, mut levels, mut maps) = (&bench.topology, String::new(), String::new());
    let lid_of = |port| {
        let shown = bench.tool("H1", &format!("ibaddr -L -G {}", topology.port(port).guid));
        shown.split_whitespace().nth(2).unwrap().to_owned()
    };
    let ends = Vec::from_iter(topology.end_ports().map(|port| (topology.node(port.node), lid_of(port))));
    for (node, lid) in &ends {
        for (_, dlid) in ends.iter().filter(|(other, dlid)| !node.is_switch() && !other.is_switch() && dlid != lid) {
            let record = bench.tool("H1", &format!("saquery --src-to-dst {lid}:{dlid}"));
            let line = record.lines().find(|line| line.trim().starts_with("sl.")).unwrap();
            levels += &format!("{} {dlid} {}\n", node.guid(), line.rsplit("0x").next().unwrap());
        }
        for exit in node.external_ports() {
            // Such as "ports: in  1, out  2: | 0| 1| 2|...".
            let table = bench.tool("H1", &format!("smpquery sl2vl {lid} {exit}"));
            for line in table.lines().filter(|line| line.starts_with("ports:")) {
                let numbers: Vec<u8> = line.split(|it: char| !it.is_ascii_digit()).flat_map(str::parse).collect();
                let lanes = String::from_iter(numbers[2..].chunks(2).map(|two| format!(" 0x{:x}{:x}", two[0], two[1])));
                maps += &format!("{} {} {exit}{lanes}\n", node.guid(), numbers[0]);
            }
        }
    }
    (levels, maps)
}

#[test]
fn dfsssp_and_lash_leave_no_credit_loop_on_the_lanes_that_they_give_out() {
    for engine in ["dfsssp", "lash"] {
        let bench = Bench::new(shapes::torus(&[5], 1));
        let _manager = bench.bring_up("H0", &format!("-D 0x43 -R {engine}"));
        let (folder, (levels, maps)) = (bench.folder_of("H0"), levels_and_lane_maps(&bench));
        std::fs::write(folder.join("levels"), levels).unwrap();
        std::fs::write(folder.join("maps"), maps).unwrap();
        let check = |more: &[&str]| {
            let mut ibdmchk = Command::new("ibdmchk");
            ibdmchk.args(["-s", "opensm-subnet.lst", "-f", "opensm.fdbs", "-m", "/dev/null"]).args(more);
            Process::start(ibdmchk.current_dir(&folder)).finish().stdout
        };
        let (on_one_lane, layered) = (check(&[]), check(&["-c", "levels", "-d", "maps"]));
        assert!(on_one_lane.contains(LOOP), "{on_one_lane}");
        assert!(layered.contains(NO_LOOP) && !layered.contains("-E-"), "{layered}");
    }
}
