//! `weft path` and `weft check`, compared with the diagnostic tools.

use weft_fabric::shapes::{self, Builder};
use weft_mad::{LinkRate, LinkSpeed, LinkWidth, PortNum};

use super::fabric::IbsimFabric;
use crate::common::{Sm, TestFabric};

#[test]
fn a_path_has_the_hops_that_ibtracert_finds() {
    let mut fabric = IbsimFabric::new(shapes::fat_tree3(4));
    let mut daemon = fabric.bring_up(Sm::Weftsm, "H0", "");
    let path = fabric.weft("H0", "path H1 H14 --json").success_json();
    let traced = fabric.tool("H1", &format!("ibtracert {} {}", path["record"]["slid"], path["record"]["dlid"]));
    let lines: Vec<&str> = traced.lines().filter(|line| line.contains("->")).collect();
    let hops = path["hops"].as_array().unwrap();
    assert_eq!((hops.len(), lines.len()), (6, 6), "{traced}");
    for (line, hop) in lines.iter().zip(hops) {
        let egress = &hop["from"]["port"];
        let ingress = &hop["to"]["port"];
        let name = &hop["to"]["node"];
        assert!(
            line.starts_with(&format!("[{egress}] ->")) && line.contains(&format!("}}[{ingress}]")),
            "{line} {hop}"
        );
        assert!(line.ends_with(&name.to_string()), "{line} {hop}");
    }
    fabric.console("Unlink \"H14\"");
    daemon.log.expect("Removed port");
    assert!(fabric.weft("H0", "path H1 H14").stdout.starts_with("No path: H14:1 is down"));
    daemon.process.stop();
}

#[test]
fn check_finds_a_narrow_link_a_second_subnet_and_a_pulled_cable() {
    let mut builder = Builder::default();
    let [first, second] = ["S1", "S2"].map(|name| builder.switch(name, 8));
    for (number, (name, width)) in (1..).zip([("H0", LinkWidth::X4), ("H1", LinkWidth::X4), ("H2", LinkWidth::X1)]) {
        let host = builder.hca(name, 2);
        builder.cable_at(first.port(PortNum(number)), host.port(PortNum(1)), LinkRate { width, speed: LinkSpeed::Qdr });
        if name == "H1" {
            builder.cable(second.port(PortNum(1)), host.port(PortNum(2)));
        }
    }
    let far = builder.hca("H3", 1);
    builder.cable(second.port(PortNum(2)), far.port(PortNum(1)));
    let mut fabric = IbsimFabric::new(builder.finish());
    let mut daemon = fabric.bring_up(Sm::Weftsm, "H0", "");
    let _other = fabric.bring_up(Sm::OpenSm, "H3", "");

    let report = fabric.weft("H0", "check");
    assert!(report.status.code() == Some(1) && report.stdout.starts_with("FABRIC WARNING: 2 warnings"), "{report:?}");
    assert!(report.stdout.contains("S1:3 <-> H2:1 runs at 1xQDR") && report.stdout.contains("H1:2 is Active with LID"));

    fabric.write("H0", "saved", fabric.tool("H0", "ibnetdiscover"));
    assert_eq!(fabric.weft("H0", "check --expect saved").stdout, report.stdout);
    fabric.console("Unlink \"H2\"");
    daemon.log.expect("Removed port");
    assert!(fabric.weft("H0", "check --expect saved").stdout.contains("H2 is missing, with its cable to S1:3"));
    daemon.process.stop();
}
