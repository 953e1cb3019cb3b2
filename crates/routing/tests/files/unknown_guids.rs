//! Warnings about what a file names and the fabric lacks.

use std::num::NonZeroU8;

use weft_fabric::shapes::torus;
use weft_mad::{Guid, PortNum};
use weft_routing::Options;
use weft_routing::files::{LidMatrix, TableFile};

use crate::named;

/// Every file names `switch`, with `port` of it, or `host`.
fn naming(switch: Guid, port: PortNum, host: Guid) -> Options {
    let tables = format!("Unicast lids guid {switch}\n0x1 1 # portguid {host}");
    Options {
        roots: vec![switch],
        compute_nodes: [host].into(),
        io_nodes: [host].into(),
        routing_order: vec![host],
        ids: [(switch, 1)].into(),
        port_orders: [(switch, vec![PortNum(1), port])].into(),
        hop_weights: [((switch, port), NonZeroU8::MAX)].into(),
        ignored_ports: [(switch, port)].into(),
        tables_file: Some(TableFile::read(tables.as_bytes()).unwrap().into()),
        lid_matrix: Some(LidMatrix::read(format!("Switch: guid {switch}").as_bytes()).unwrap().into()),
        ..Options::default()
    }
}

#[test]
fn each_file_is_checked_for_its_kind_of_guid() {
    let subnet = named(torus(&[3], 1), 0);
    let switch = subnet.graph.guids()[0];
    let host = subnet.destinations[3].guid;
    let warnings = |options: Options| options.unknown_guid_warnings(&subnet.graph, &subnet.destinations);
    assert_eq!(warnings(naming(switch, PortNum(2), host)), [""; 0]);

    let lines = |keys: &[&str], what: String| Vec::from_iter(keys.iter().map(|key| format!("{key} names {what}")));
    let with_ports = ["port_search_ordering_file", "hop_weights_file", "port_prof_ignore_file"];
    let expected = lines(&with_ports, format!("ports without a link: {switch} port 9"));
    assert_eq!(warnings(naming(switch, PortNum(9), host)), expected);

    let with_switches =
        [&["root_guid_file", "ids_guid_file"], &with_ports[..], &["lfts_file", "lid_matrix_dump_file"]].concat();
    let expected = lines(&with_switches, format!("node GUIDs that no switch on the fabric has: {host}"));
    assert_eq!(warnings(naming(host, PortNum(2), host)), expected);

    let with_hosts = ["cn_guid_file", "io_guid_file", "guid_routing_order_file", "lfts_file"];
    let expected = lines(&with_hosts, format!("port GUIDs that are not on the fabric: {}", Guid(1)));
    assert_eq!(warnings(naming(switch, PortNum(2), Guid(1))), expected);
}

#[test]
fn a_warning_names_three_and_counts_the_rest() {
    let subnet = named(torus(&[3], 1), 0);
    let options = Options { io_nodes: (1..=1000).map(Guid).collect(), ..Options::default() };
    let expected = "io_guid_file names port GUIDs that are not on the fabric: \
        0x0000000000000001, 0x0000000000000002, 0x0000000000000003 and 997 more";
    assert_eq!(options.unknown_guid_warnings(&subnet.graph, &subnet.destinations), [expected]);
}
