//! `--simulate`, with and without a topology file.

use std::collections::BTreeSet;
use std::fs;

use weft_fabric::{ibnetdiscover, shapes};

use crate::common::Sandbox;

/// Returns the mask bit and the text of a line such as `Mar 07 09:05:01 000042 [1A2B] 0x02 -> SUBNET UP`, or `None`
/// for any other format.
fn parse_line(line: &str) -> Option<(&str, &str)> {
    let (time, rest) = line.split_once(" [")?;
    let (thread, rest) = rest.split_once("] 0x")?;
    let (mask, text) = rest.split_once(" -> ")?;
    let class = |it: char| match it {
        '0'..='9' => '0',
        'a'..='z' => 'a',
        'A'..='Z' => 'A',
        other => other,
    };
    let is_time = time.chars().map(class).eq("Aaa 00 00:00:00 000000".chars());
    let is_thread = thread.len() >= 4 && thread.chars().all(|it| matches!(it, '0'..='9' | 'A'..='F'));
    (is_time && is_thread && mask.len() == 2).then_some((mask, text))
}

#[test]
fn one_run_prints_the_landmarks_in_the_format_of_opensm() {
    let landmarks = [("80", "Entering DISCOVERING state"), ("80", "Entering MASTER state"), ("02", "SUBNET UP")];
    for arguments in ["-o --simulate", "-o --simulate -d1"] {
        let output = Sandbox::new().weftsm(arguments).success();
        let lines = output.lines().map(|line| parse_line(line).unwrap_or_else(|| panic!("malformed: {line}")));
        assert_eq!(lines.filter(|line| landmarks.contains(line)).collect::<Vec<_>>(), landmarks, "{output}");
        assert!(!output.contains(" 0x01 -> "), "{output}");
    }
}

#[test]
fn nothing_is_left_behind() {
    let sandbox = Sandbox::new();
    sandbox.weftsm("-o --simulate -D 0x43").success();
    assert_eq!(sandbox.files(), [""; 0]);

    let daemon = sandbox.start_weftsm("--simulate -D 0x43");
    daemon.stdout().expect("SUBNET UP");
    assert!(matches!(sandbox.files().as_slice(), [state] if state.starts_with("weftsm-")), "{:?}", sandbox.files());
    daemon.stop();
    assert_eq!(sandbox.files(), [""; 0]);
}

#[test]
fn the_lids_of_the_real_subnet_are_neither_read_nor_written() {
    let sandbox = Sandbox::new();
    let topology = shapes::torus(&[3], 1);
    let guid = topology.port(topology.end_ports().last().unwrap()).guid;
    let guid2lid = format!("{guid} 0x0777 0x0777\n\n");
    sandbox.write_topology("ring", &topology);
    fs::create_dir(sandbox.path("cache")).unwrap();
    sandbox.write("cache/guid2lid", &guid2lid);

    sandbox.weftsm("-o --simulate=ring -x -D 0x43 --dump_files_dir .").success();
    assert!(!sandbox.read("opensm-subnet.lst").contains("LID:0777"));
    assert_eq!(sandbox.read("cache/guid2lid"), guid2lid);
    assert_eq!(fs::read_dir(sandbox.path("cache")).unwrap().count(), 1);
}

#[test]
fn the_fabric_of_a_file_comes_up_from_the_port_that_is_named() {
    let sandbox = Sandbox::new();
    let topology = shapes::torus(&[3, 4], 2);
    let guid = topology.port(topology.end_ports().last().unwrap()).guid;
    sandbox.write_topology("torus", &topology);

    let output = sandbox.weftsm(&format!("-o --simulate=torus -g {guid} -D 0x43 --dump_files_dir .")).success();
    assert!(output.contains(&format!("This manager (GUID {guid},")) && output.contains("SUBNET UP"), "{output}");
    let links = sandbox.read("opensm-subnet.lst");
    let found: BTreeSet<_> = links.split_whitespace().filter_map(|word| word.strip_prefix("NodeGUID:")).collect();
    let expected: Vec<_> = topology.nodes().map(|(_, node)| format!("{:016x}", node.guid().0)).collect();
    assert_eq!(Vec::from_iter(found), expected);
    assert_eq!(links.matches("LOG=ACT").count(), topology.links().count());
}

#[test]
fn a_broken_file_is_refused_with_its_name_and_line() {
    let sandbox = Sandbox::new();
    let sound = ibnetdiscover::write(&shapes::back_to_back());
    sandbox.write("broken.topo", format!("{sound}Switch many \"S0\"\n"));
    let place = format!("broken.topo: line {}:", sound.lines().count() + 1);
    sandbox.weftsm("-o --simulate=broken.topo").assert_weftsm_refused(255, &[&place, "port count"]);
    sandbox.weftsm("-o --simulate=absent.topo").assert_weftsm_refused(255, &["absent.topo", "No such file"]);
    assert_eq!(sandbox.files(), ["broken.topo"]);
}
