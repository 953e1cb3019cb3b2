//! OpenSM and weftsm each bring a served fabric up, and the diagnostic tools agree.

use weft_fabric::ibnetdiscover;

use super::fabric::{SMALL_TREE, ServedFabric};
use crate::common::{Sm, TestFabric};

#[track_caller]
fn comes_up(shape: &str, sm: Sm, host: &str, flags: &str) -> ServedFabric {
    let fabric = ServedFabric::shape(shape);
    let daemon = fabric.bring_up(sm, host, flags);
    let show = fabric.show();
    let ports: Vec<&str> = show.lines().filter(|line| line.starts_with("0x")).collect();
    assert!(ports.iter().all(|port| port.contains(" Active ")), "{show}");
    assert!(show.contains(&format!("holds issm on \"{host}\"")), "{show}");
    assert!(show.contains(" 0 refused by the kernel") && show.contains(" 0 Sets refused"), "{show}");

    let found = ibnetdiscover::parse(fabric.tool("H1", "ibnetdiscover").as_bytes()).unwrap().topology;
    assert_eq!(found.end_ports().filter(|&port| found.port(port).info.lid().is_unicast()).count(), ports.len());
    assert!(fabric.tool("H1", "sminfo").contains("SMINFO_MASTER"));
    assert_eq!(daemon.log.errors(), [""; 0]);
    fabric
}

#[test]
fn opensm_comes_up() {
    let fabric = comes_up("demo", Sm::OpenSm, "H0", "");
    assert!(fabric.tool("H1", "ibroute -D 0,1").contains("44 valid lids dumped"));
}

#[test]
fn opensm_comes_up_with_qos() {
    comes_up("demo", Sm::OpenSm, "H0", "-Q");
}

#[test]
fn weftsm_comes_up() {
    let fabric = comes_up("demo", Sm::Weftsm, "H0", "");
    assert!(fabric.tool("H1", "ibroute -D 0,1").contains("44 valid lids dumped"));
}

#[test]
fn each_sm_comes_up_on_a_switch_and_without_one() {
    for sm in [Sm::OpenSm, Sm::Weftsm] {
        comes_up("torus:3,3", sm, "S4", "");
        comes_up("pair", sm, "H0", "");
    }
}

#[test]
fn a_table_of_many_mads_arrives_whole() {
    let fabric = ServedFabric::shape("tree2:16");
    let _daemon = fabric.bring_up(Sm::OpenSm, "H0", "");
    assert_eq!(fabric.tool("H100", "saquery NR").matches("NodeRecord dump").count(), 24 + 128);
}

#[test]
fn a_second_sm_cannot_take_the_port() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let _first = fabric.bring_up(Sm::OpenSm, "H0", "");
    fabric.start(Sm::Weftsm, "H0:1", "").process.finish().assert_weftsm_refused(1, &["sim0 port 1", "another"]);
}

#[test]
fn a_port_that_opensm_has_protected_answers_only_to_its_m_key() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    fabric.write("H0", "conf", "m_key 0x1234\nm_key_protection_level 2\n");
    let _daemon = fabric.bring_up(Sm::OpenSm, "H0", "");
    let ask = |key: &str| fabric.start_tool("H5", &format!("smpquery -t 100 -y {key} -D nodedesc 0,1")).finish();
    assert!(ask("0x1234").success().contains("S2"));
    for wrong in ["0", "0x4321"] {
        let refused = ask(wrong);
        assert!(!refused.status.success() && !refused.stdout.contains("S2"), "{refused:?}");
    }
}
