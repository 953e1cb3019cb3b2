//! `opensm-lid-matrix.dump`, written and read.

use weft_fabric::shapes::torus;
use weft_mad::Guid;
use weft_routing::dump;
use weft_routing::files::LidMatrix;

use crate::subnet::Subnet;
use crate::{named, swap_lids, without_guids, written};

/// Port 2 of each switch leads to the next, and port 3 to the one before.
fn ring() -> (Subnet, String) {
    let subnet = named(torus(&[4], 1), 0);
    let text = written(|out| dump::lid_matrix(&subnet.topology, out));
    (subnet, text)
}

/// The best ports from the first switch to each switch.
fn best_ports(subnet: &Subnet, text: &str) -> String {
    let matrix = LidMatrix::read(text.as_bytes()).unwrap();
    let sets = subnet.destinations[..4].iter().map(|target| matrix.best_ports(subnet.graph.guids()[0], target));
    format!("{:?}", Vec::from_iter(sets))
}

#[test]
fn a_dump_has_the_hops_through_each_port() {
    let (subnet, text) = ring();
    let first_switch = [
        "Switch: guid 0x0200000000010000",
        "0x0001: 00 ff 02 02 # portguid 0x0200000000010000",
        "0x0002: 01 ff 01 03 # portguid 0x0200000000010100",
        "0x0003: 02 ff 02 02 # portguid 0x0200000000010200",
        "0x0004: 01 ff 03 01 # portguid 0x0200000000010300",
    ];
    assert_eq!((Vec::from_iter(text.lines().take(5)), text.lines().count()), (first_switch.into(), 4 * 5));
    assert_eq!(best_ports(&subnet, &text), "[{0}, {2}, {2, 3}, {3}]");
}

#[test]
fn a_switch_is_found_by_its_guid_if_the_file_has_any() {
    let (mut subnet, text) = ring();
    swap_lids(&mut subnet, 1, 3);
    assert_eq!(best_ports(&subnet, &text), "[{0}, {2}, {2, 3}, {3}]");
    assert_eq!(best_ports(&subnet, &without_guids(&text)), "[{0}, {3}, {2, 3}, {2}]");
    subnet.destinations[2].guid = Guid(0xabc);
    assert_eq!(best_ports(&subnet, &text), "[{0}, {2}, {}, {3}]");
}

#[test]
fn any_port_can_be_the_best_and_ff_means_no_path() {
    let far = "0a ".repeat(253);
    let text = format!("Switch: guid 0x0200000000010000\n0x2: 09 {far} 09\n0x3 ff ff ff\n0x4:ff 10 0x0f 11");
    assert_eq!(best_ports(&ring().0, &text), "[{}, {254}, {}, {2}]");
    assert_eq!(best_ports(&ring().0, ""), "[{}, {}, {}, {}]");
}

#[test]
fn a_bad_line_says_what_was_expected() {
    let cases = [
        ("0x0002:".to_owned(), "2 to 255 hop counts"),
        ("0x0002: 01 100".into(), "2 to 255 hop counts"),
        ("0x0002: 01,01".into(), "2 to 255 hop counts"),
        (format!("0x0002:{}", " 01".repeat(256)), "2 to 255 hop counts"),
        (format!("0x0002:{}", " 01".repeat(9)), "no more ports than on the switch's first line"),
        ("Switch: 0x1".into(), "\"guid\" and the switch's GUID"),
        ("Unicast lids guid 0x1".into(), "a heading that starts with \"Switch\""),
    ];
    for (line, expected) in cases {
        let error = LidMatrix::read(format!("Switch: guid 0x1\n0x1: 00 02\n{line}").as_bytes()).unwrap_err();
        let error = error.to_string();
        assert!(error.starts_with("line 3: ") && error.contains(&format!(": expected {expected}")), "{error}");
    }
}
