//! Both managers bring a served fabric up, and the diagnostic tools agree.

use weft_fabric::ibnetdiscover;

use crate::bench::{Bench, SMALL_TREE, Sm};

#[track_caller]
fn comes_up(shape: &str, sm: Sm, host: &str, flags: &str) -> Bench {
    let bench = Bench::shape(shape);
    let manager = bench.bring_up(sm, host, flags);
    let show = bench.show();
    let ports: Vec<&str> = show.lines().filter(|line| line.starts_with("0x")).collect();
    assert!(ports.iter().all(|port| port.contains(" Active ")), "{show}");
    assert!(show.contains(&format!("holds issm on \"{host}\"")), "{show}");
    assert!(show.contains(" 0 refused by the kernel") && show.contains(" 0 Sets refused"), "{show}");

    let found = ibnetdiscover::parse(bench.tool("H1", "ibnetdiscover").as_bytes()).unwrap().topology;
    assert_eq!(found.end_ports().filter(|&port| found.port(port).info.lid().is_unicast()).count(), ports.len());
    assert!(bench.tool("H1", "sminfo").contains("SMINFO_MASTER"));
    assert_eq!(manager.errors(), [""; 0]);
    bench
}

#[test]
fn opensm_comes_up() {
    let bench = comes_up("demo", Sm::OpenSm, "H0", "");
    assert!(bench.tool("H1", "ibroute -D 0,1").contains("44 valid lids dumped"));
}

#[test]
fn opensm_comes_up_with_qos() {
    comes_up("demo", Sm::OpenSm, "H0", "-Q");
}

#[test]
fn weftsm_comes_up() {
    let bench = comes_up("demo", Sm::Weftsm, "H0", "");
    assert!(bench.tool("H1", "ibroute -D 0,1").contains("44 valid lids dumped"));
}

#[test]
fn each_manager_comes_up_on_a_switch_and_without_one() {
    for sm in [Sm::OpenSm, Sm::Weftsm] {
        comes_up("torus:3,3", sm, "S4", "");
        comes_up("pair", sm, "H0", "");
    }
}

#[test]
fn a_table_of_many_mads_arrives_whole() {
    let bench = Bench::shape("tree2:16");
    let _manager = bench.bring_up(Sm::OpenSm, "H0", "");
    assert_eq!(bench.tool("H100", "saquery NR").matches("NodeRecord dump").count(), 24 + 128);
}

#[test]
fn a_second_manager_cannot_take_the_port() {
    let bench = Bench::shape(SMALL_TREE);
    let _first = bench.bring_up(Sm::OpenSm, "H0", "");
    bench.start(Sm::Weftsm, "H0:1", "").process.finish().assert_refused(1, &["sim0 port 1", "another"]);
}

#[test]
fn a_port_that_opensm_has_protected_answers_only_to_its_m_key() {
    let bench = Bench::shape(SMALL_TREE);
    std::fs::write(bench.folder_of("H0").join("conf"), "m_key 0x1234\nm_key_protection_level 2\n").unwrap();
    let _manager = bench.bring_up(Sm::OpenSm, "H0", "");
    let ask = |key: &str| bench.attach("H5", &format!("smpquery -t 100 -y {key} -D nodedesc 0,1")).finish();
    assert!(ask("0x1234").success().contains("S2"));
    for wrong in ["0", "0x4321"] {
        let refused = ask(wrong);
        assert!(!refused.status.success() && !refused.stdout.contains("S2"), "{refused:?}");
    }
}
