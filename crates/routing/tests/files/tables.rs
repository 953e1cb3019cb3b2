//! `opensm-lfts.dump`, and what the engine `file` makes of it.

use weft_fabric::shapes::{fat_tree3, torus};
use weft_fabric::{Lfts, SwitchId};
use weft_mad::{Guid, Lid, NodeDescription, PortNum};
use weft_routing::files::TableFile;
use weft_routing::{Engine, Flaw, Routes, RoutingError, dump, route, verify};

use crate::subnet::Subnet;
use crate::{named, swap_lids, without_guids, written};

/// The switches have the LIDs 1 to 3, and their hosts 4 to 6.
fn triangle() -> (Subnet, Lfts, String) {
    dumped(named(torus(&[3], 1), 0))
}

fn dumped(subnet: Subnet) -> (Subnet, Lfts, String) {
    let tables = subnet.route(Engine::UpDown);
    let text = written(|out| dump::lfts(&subnet.topology, &tables, out));
    (subnet, tables, text)
}

fn with_file(subnet: &Subnet, text: &str) -> Subnet {
    let mut subnet = subnet.clone();
    subnet.options.tables_file = Some(TableFile::read(text.as_bytes()).unwrap().into());
    subnet
}

fn load(subnet: &Subnet, text: &str) -> Result<Lfts, Flaw> {
    let subnet = with_file(subnet, text);
    let previous = Routes::default();
    let routes = route(Engine::File, &subnet.problem(&previous)).unwrap();
    match verify(&subnet.graph, &subnet.destinations, &routes) {
        Err(flaw) if !flaw.is_credit_loop() => Err(flaw),
        _ => Ok(routes.tables),
    }
}

fn column(subnet: &Subnet, tables: &Lfts, lid: Lid) -> Vec<u8> {
    subnet.graph.switches().map(|switch| tables.port(switch, lid).0).collect()
}

#[test]
fn a_dump_has_the_entries_that_name_a_port() {
    let (mut subnet, tables, _) = triangle();
    let host = subnet.topology.end_ports().nth(3).unwrap().node;
    subnet.topology.node_mut(host).description = NodeDescription::new("a\n portguid 0x1");
    let mut tables = tables.reshaped(&subnet.graph, Lid(7));
    for (lid, port) in [(2, 255), (3, 4), (5, 255), (6, 255), (7, 2)] {
        tables.set_port(SwitchId(0), Lid(lid), PortNum(port));
    }
    let text = written(|out| dump::lfts(&subnet.topology, &tables, out));
    let first_switch = [
        "Unicast lids [0-7] of switch Lid 1 guid 0x0200000000010000 ('S0'):",
        "0x0001 000 # Switch portguid 0x0200000000010000: 'S0'",
        r"0x0004 001 # Channel Adapter portguid 0x0200000000010301: 'a\x0a portguid 0x1'",
        "0x0007 002 # unknown node and type",
        "7 lids dumped",
    ];
    assert_eq!(Vec::from_iter(text.lines().take(5)), first_switch);
    let loaded = with_file(&subnet, &text).route(Engine::File);
    assert_eq!(column(&subnet, &loaded, Lid(4)), column(&subnet, &tables, Lid(4)));
}

#[test]
fn a_dump_reads_back_whatever_the_switches_held() {
    for (topology, lmc) in [(torus(&[5, 3], 2), 2), (fat_tree3(6), 0)] {
        let (subnet, tables, text) = dumped(named(topology, lmc));
        assert_eq!(load(&subnet, &text).unwrap(), tables);
        assert_eq!(load(&subnet, &without_guids(&text)).unwrap(), tables);
        assert_eq!(with_file(&subnet, &text).reroute(Engine::File, &subnet.route(Engine::MinHop)), tables);
    }
}

#[test]
fn the_output_of_dump_fts_is_read() {
    let text = "\
        Unicast lids [0x0-0x3] of switch DR path slid 0; dlid 0; 0,1 guid 0x0200000000010000 (guid 0x1 #2):\n\
        \x20 Lid  Out   Destination\n       Port     Info \n\
        0x0000 255 : (path #0 - illegal port)\n\
        0x0001 255 : (illegal port)\n\
        0x0008 001 : (Channel Adapter portguid 0x0200000000010101: 'H0')\n\
        0x0009 010 : (path #2 out of 2: portguid 0x0200000000010101)\n\
        0x000a 000 : (Switch portguid 0x0200000000010000: 'S0')\n\
        3 valid lids dumped \n\n*** WARNING ***: this command has been replaced by dump_fts\n";
    let tables = with_file(&named(torus(&[1], 1), 1), text).route(Engine::File);
    assert_eq!([1, 2, 3].map(|lid| tables.port(SwitchId(0), Lid(lid)).0), [0, 1, 10]);
}

#[test]
fn routes_follow_a_port_to_its_new_lids() {
    let (before, tables, text) = dumped(named(torus(&[4], 1), 1));
    let mut after = before.clone();
    swap_lids(&mut after, 0, 2);
    swap_lids(&mut after, 4, 5);
    let loaded = load(&after, &text).unwrap();
    for ((old, _), (new, _)) in before.lids().zip(after.lids()) {
        assert_eq!(column(&after, &loaded, new), column(&before, &tables, old));
    }
    assert!(matches!(load(&after, &without_guids(&text)), Err(Flaw::WrongEgress { .. })));
}

#[test]
fn a_smaller_lmc_takes_the_first_routes_and_a_larger_leaves_holes() {
    let [(narrow, _, narrow_text), (wide, tables, wide_text)] = [0, 2].map(|lmc| dumped(named(torus(&[4], 1), lmc)));
    let loaded = load(&narrow, &wide_text).unwrap();
    let last = narrow.destinations[7].lids.base();
    let former = wide.destinations[7].lids.base();
    assert_eq!(column(&narrow, &loaded, last), column(&wide, &tables, former));
    // The first host had LID 5, whose low bits are those of its LID 9.
    assert!(matches!(load(&wide, &narrow_text), Err(Flaw::Hole { lid: Lid(8), .. })));
}

#[test]
fn a_new_hca_has_the_routes_of_its_lid_only_if_their_port_has_gone() {
    let (mut subnet, tables, text) = triangle();
    subnet.destinations[3].guid = Guid(0xabc);
    assert_eq!(load(&subnet, &text).unwrap(), tables);
    swap_lids(&mut subnet, 3, 4);
    assert_eq!(load(&subnet, &text), Err(Flaw::Hole { switch: subnet.graph.guids()[0], lid: Lid(5) }));
}

#[test]
fn an_absent_host_never_invalidates_the_file() {
    let (mut subnet, tables, text) = dumped(named(torus(&[5], 1), 0));
    subnet.destinations[5].egress = PortNum::NONE;
    // One absent HCA was last seen on another switch than in the file, and one is not in the file.
    subnet.destinations[6].egress = PortNum::NONE;
    subnet.destinations[6].switch = SwitchId(3);
    let unknown = subnet.add(SwitchId(2), PortNum::NONE, 0).base();
    let loaded = load(&subnet, &text).unwrap();
    for (lid, like, last_switch) in [(Lid(6), Lid(6), 0), (Lid(7), Lid(4), 3), (unknown, Lid(3), 2)] {
        let mut expected = column(&subnet, &tables, like);
        expected[last_switch] = PortNum::NONE.0;
        assert_eq!(column(&subnet, &loaded, lid), expected);
    }
}

#[test]
fn the_entries_of_a_port_that_is_not_on_the_fabric_are_omitted() {
    let (mut subnet, tables, text) = triangle();
    subnet.destinations.remove(4);
    let loaded = with_file(&subnet, &text).reroute(Engine::File, &tables);
    assert_eq!(column(&subnet, &loaded, Lid(5)), [255; 3]);
}

#[test]
fn later_lines_win_and_their_holes_and_loops_reach_the_verifier() {
    let (subnet, _, text) = triangle();
    let last = subnet.graph.guids()[2];
    assert_eq!(load(&subnet, &format!("{text}0x0004 255")), Err(Flaw::Hole { switch: last, lid: Lid(4) }));
    let cleared = format!("{text}Unicast lids guid {last}");
    assert_eq!(load(&subnet, &cleared), Err(Flaw::Hole { switch: last, lid: Lid(1) }));
    // The second switch sends LID 4 to the third, which sends it back.
    let looped = format!("{}0x0004 003", text.replacen("0x0004 003", "0x0004 002", 1));
    assert!(matches!(load(&subnet, &looped), Err(Flaw::ForwardingLoop { lid: Lid(4), .. })));
}

#[test]
fn the_engine_needs_a_table_for_every_switch() {
    let (subnet, _, text) = triangle();
    let none = Lfts::default();
    assert_eq!(subnet.try_route(Engine::File, &none), Err(RoutingError::NoTableFile));
    let partial = with_file(&subnet, &text[..text.rfind("Unicast").unwrap()]);
    assert_eq!(partial.try_route(Engine::File, &none), Err(RoutingError::NoTableInFile(subnet.graph.guids()[2])));
}

#[test]
fn a_bad_line_says_what_was_expected() {
    let cases = [
        ("0x0002", "a port from 0 to 255"),
        ("0x0002 256", "a port from 0 to 255"),
        ("0x0002 0x1", "a port from 0 to 255"),
        ("0xc000 001", "a heading that starts with \"Unicast lids\", or a LID"),
        ("0x10002 001", "a heading"),
        ("2 1", "a heading"),
        ("Switch: guid 0x1", "a heading"),
        ("Unicast lids [0-2] of switch Lid 1", "\"guid\" and the switch's GUID"),
        ("Multicast mlids [0xc000-0xc3ff]", "unicast tables"),
        ("0x0002 001 # portguid 12", "a GUID after"),
        ("0x0001 001 # portguid 0x8", "LID 0x0001 to be that of port 0x0000000000000007"),
    ];
    for (line, expected) in cases {
        let text = format!("Unicast lids guid 0x1\n0x0001 000 # portguid 0x7\n{line}");
        let error = TableFile::read(text.as_bytes()).unwrap_err().to_string();
        assert!(error.starts_with(&format!("line 3: {line:?}: expected {expected}")), "{error}");
    }
    let error = TableFile::read(&b"0x0001 000"[..]).unwrap_err().to_string();
    assert_eq!(error, "line 1: \"0x0001 000\": expected a switch's heading before its LIDs");
}

#[test]
fn the_shift_order_keeps_the_place_of_an_absent_host() {
    let (subnet, ..) = triangle();
    let text = written(|out| dump::ca_order(&subnet.topology, &[6, 9, 0xffff, 4].map(Lid), out));
    assert_eq!(text, "0x0006\tH2\n0xFFFF\tDUMMY\n0xFFFF\tDUMMY\n0x0004\tH0\n");
}
