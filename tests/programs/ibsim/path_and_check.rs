//! `weft path` and `weft check`, beside the diagnostic tools.

use weft_fabric::shapes::{self, Builder};
use weft_mad::{LinkRate, LinkSpeed, LinkWidth, PortNum};

use crate::bench::Bench;

#[test]
fn a_path_has_the_hops_that_ibtracert_finds() {
    let mut bench = Bench::new(shapes::fat_tree3(4));
    let mut manager = bench.bring_up("H0", "");
    let way: serde_json::Value =
        serde_json::from_str(&bench.weft("H0", "path H1 H14 --json").finish().success()).unwrap();
    let traced = bench.tool("H1", &format!("ibtracert {} {}", way["record"]["slid"], way["record"]["dlid"]));
    let lines: Vec<&str> = traced.lines().filter(|line| line.contains("->")).collect();
    let hops = way["hops"].as_array().unwrap();
    assert_eq!((hops.len(), lines.len()), (6, 6), "{traced}");
    for (line, hop) in lines.iter().zip(hops) {
        let (exit, entry, name) = (&hop["from"]["port"], &hop["to"]["port"], &hop["to"]["node"]);
        assert!(line.starts_with(&format!("[{exit}] ->")) && line.contains(&format!("}}[{entry}]")), "{line} {hop}");
        assert!(line.ends_with(&name.to_string()), "{line} {hop}");
    }
    bench.console("Unlink \"H14\"");
    manager.log.expect("Removed port");
    assert!(bench.weft("H0", "path H1 H14").finish().stdout.starts_with("No path: H14:1 is down"));
    manager.process.stop();
}

#[test]
fn check_finds_a_narrow_link_a_second_subnet_and_a_pulled_cable() {
    let mut builder = Builder::default();
    let [first, second] = ["S1", "S2"].map(|name| builder.switch(name, 8));
    for (number, (name, width)) in (1..).zip([("H0", LinkWidth::X4), ("H1", LinkWidth::X4), ("H2", LinkWidth::X1)]) {
        let host = builder.adapter(name, 2);
        builder.cable_at(first.port(PortNum(number)), host.port(PortNum(1)), LinkRate { width, speed: LinkSpeed::Qdr });
        if name == "H1" {
            builder.cable(second.port(PortNum(1)), host.port(PortNum(2)));
        }
    }
    let far = builder.adapter("H3", 1);
    builder.cable(second.port(PortNum(2)), far.port(PortNum(1)));
    let mut bench = Bench::new(builder.finish());
    let (mut manager, mut other) = (bench.bring_up("H0", ""), bench.opensm("H3", ""));
    other.log.expect("SUBNET UP");

    let report = bench.weft("H0", "check").finish();
    assert!(report.status.code() == Some(1) && report.stdout.starts_with("FABRIC WARNING: 2 warnings"), "{report:?}");
    assert!(report.stdout.contains("S1:3 <-> H2:1 runs at 1xQDR") && report.stdout.contains("H1:2 is Active with LID"));

    std::fs::write(bench.folder_of("H0").join("saved"), bench.tool("H0", "ibnetdiscover")).unwrap();
    assert_eq!(bench.weft("H0", "check --expect saved").finish().stdout, report.stdout);
    bench.console("Unlink \"H2\"");
    manager.log.expect("Removed port");
    assert!(bench.weft("H0", "check --expect saved").finish().stdout.contains("H2 is missing, with its cable to S1:3"));
    manager.process.stop();
}
