//! Tests of parsing and writing topology files.

use weft_mad::{Guid, LinkRate, LinkSpeed, LinkWidth, Lmc, NodeDescription, PortNum};

use super::*;
use crate::shapes::{self, Builder};

const LONG: &str = r#"$ ibnetdiscover
src/query_smp.c:195; umad (DR path slid 0; dlid 0; 0,1,9 Attr 0x11:0) bad status 110; Connection timed out
#
# Initiated from node 0000000000000b00 port 0000000000000b02

vendid=0x2c9
devid=0xd2f2
sysimgguid=0xa0f		# Chassis 1
switchguid=0xa00(a01)
Switch	8 "S-0000000000000a00"		# "rack 1 "top" lid 9" enhanced port 0 lid 7 lmc 1
[1][ext 5]	"H-0000000000000b00"[2](b02) 		# "node-1 4xSDR" lid 12 2xXDR
[2]	"S-0000000000000a00"[3]		# "rack 1 "top" lid 9" lid 7 4xFDR10
ibwarn: [77] mad_rpc: _do_madrpc failed
[3]	"S-0000000000000a00"[2]		# "rack 1 "top" lid 9" lid 7 4xFDR10 s=4 w=2 v=4

caguid=0xb00
Ca	2 "H-0000000000000b00"		# "node-1 4xSDR"
[2](b02) 	"S-0000000000000a00"[1][ext 5]		# lid 12 lmc 2 "rack 1 "top" lid 9" lid 7 2xXDR
"#;

fn port(topology: &Topology, description: &str, number: u8) -> PortRef {
    let (id, _) = topology.nodes().find(|(_, node)| node.description.bytes() == description.as_bytes()).unwrap();
    id.port(PortNum(number))
}

fn rewritten(bytes: impl AsRef<[u8]>) -> String {
    write(&parse(bytes.as_ref()).unwrap().topology)
}

#[test]
fn the_long_form_gives_guids_lids_and_rates() {
    let Parsed { topology, origin } = parse(LONG.as_bytes()).unwrap();
    let switch = |number| port(&topology, r#"rack 1 "top" lid 9"#, number);
    let host = port(&topology, "node-1 4xSDR", 2);
    let address = |port| (topology.port(port).guid, topology.port(port).info.lid(), topology.port(port).info.lmc());
    assert_eq!(origin, Some(host));
    assert_eq!(address(switch(0)), (Guid(0xa01), Lid(7), Lmc(1)));
    assert_eq!(address(host), (Guid(0xb02), Lid(12), Lmc(2)));
    assert_eq!((topology.peer(host), topology.peer(switch(2))), (Some(switch(1)), Some(switch(3))));
    assert_eq!([host, switch(1), switch(3)].map(|end| topology.rate(end).to_string()), ["2xXDR", "2xXDR", "4xQDR"]);

    let node = topology.node(switch(0).node);
    let info = node.info;
    assert!(node.switch_info.enhanced_port0());
    assert_eq!((info.vendor_id(), info.device_id(), info.system_image_guid()), (0x2c9, 0xd2f2, Guid(0xa0f)));
    assert_eq!(topology.node(host.node).info.port_guid(), Guid(0xb02));
}

#[test]
fn the_short_form_needs_only_names_and_one_end_of_each_link() {
    let text = "Hca 2 \"H0\"\n[1] \"S0\"[1]\n[2] \"S0\"[2] w=1 s=3\nSwitch 4 \"S0\" # a lid is missing\n[1] \"H0\"[1]";
    let Parsed { topology, origin } = parse(text.as_bytes()).unwrap();
    assert_eq!(origin, None);
    assert_eq!(topology.peer(port(&topology, "S0", 2)), Some(port(&topology, "H0", 2)));
    assert_eq!([1, 2].map(|number| topology.rate(port(&topology, "S0", number)).to_string()), ["4xSDR", "1xDDR"]);
    let guids: std::collections::BTreeSet<_> = topology.end_ports().map(|port| topology.port(port).guid).collect();
    assert_eq!(guids.len(), 3);
}

#[test]
fn a_made_up_guid_avoids_those_in_the_file() {
    let text = format!("Hca 1 \"new\"\n{}", write(&shapes::back_to_back()));
    assert_eq!(parse(text.as_bytes()).unwrap().topology.node_count(), 3);
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let records = &LONG[LONG.find("vendid").unwrap()..];
    let utf16 = format!("\u{feff}{records}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 7] = [
        records.replace('\n', "\r\n").into(),
        records.replace('\n', "\r").into(),
        records.replace('\n', " \n  ").replace('\t', " ").into(),
        records.trim_end().into(),
        format!("\u{feff}{records}").into(),
        [records.as_bytes(), b"# caf\xe9\n"].concat(),
        utf16,
    ];
    for variant in variants {
        assert_eq!(rewritten(variant), rewritten(LONG));
    }
}

#[test]
fn an_error_names_the_line_and_the_cause() {
    let host = |rest: &str| format!("Hca 2 \"a\"\n{rest}");
    for (text, message) in [
        ("hello".into(), "there is no Switch, Ca, Hca or Rt line"),
        ("[1] \"a\"[1]".into(), "line 1: a port is listed before any"),
        ("Switch 255 \"s\"".into(), "line 1: expected a port count from 1 to 254"),
        ("caguid=0x11112222333344445".into(), "line 1: expected a GUID of up to 16"),
        ("Switch 2 \"s\" # \"s\" lid 70000".into(), "line 1: expected a LID from 0 to 65535, but found \"70000\""),
        ("Switch 2 \"s\" # \"s\" lid 8 lmc 8".into(), "line 1: expected an LMC from 0 to 7"),
        (
            host("Swich\x1b 2"),
            r#"line 2: expected a Switch, Ca, Hca or Rt line, a [port], a GUID or a # comment, but found "Swich\x1b 2""#,
        ),
        (host("[1] \"b"), "line 2: expected the peer's name"),
        (host("[1] \"b\"[1]"), "line 2: there is no node named \"b\""),
        (host("[3] \"a\"[1]"), "line 2: \"a\" has ports 1 to 2, and no port 3"),
        (host("[1] \"a\"[0]"), "line 2: \"a\" has ports 1 to 2, and no port 0"),
        (host("[1] \"a\"[1]"), "line 2: port 1 is cabled to itself"),
        (host("[1] \"a\"[2] # \"a\" lid 1 4xZDR"), "line 2: expected a rate of"),
        (
            host("[1] \"a\"[2]\nHca 1 \"b\"\n[1] \"a\"[2]"),
            "line 4: port 2 of \"a\" already has another cable, from line 2",
        ),
        (host("Hca 1 \"a\""), "line 2: the name \"a\" was already used on line 1"),
        (
            host("caguid=5\nCa 1 \"b\"\ncaguid=5\nCa 1 \"c\""),
            "line 5: GUID 0x0000000000000005 already belongs to the node on line 3",
        ),
    ] {
        let error = parse(text.as_bytes()).unwrap_err().to_string();
        assert!(error.starts_with(message), "{text:?} gave {error}");
    }
}

#[test]
fn the_limits_are_enforced() {
    let nodes = |count, ports| (0..count).map(|number| format!("Ca {ports} \"{number}\"\n")).collect::<String>();
    assert_eq!(parse(nodes(MAX_NODES, 1).as_bytes()).unwrap().topology.node_count(), MAX_NODES);
    assert_eq!(parse(nodes(MAX_NODES + 1, 1).as_bytes()).unwrap_err(), Cause::TooManyNodes.at(MAX_NODES + 1));
    assert_eq!(parse(nodes(10_001, 200).as_bytes()).unwrap_err(), Cause::TooManyPorts.at(10_001));
    assert_eq!(parse(&vec![0; MAX_FILE_SIZE + 1]).unwrap_err(), Cause::TooLarge.in_file());
}

#[test]
fn a_damaged_file_gives_a_sound_topology_or_an_error_on_one_line() {
    let clean = LONG.as_bytes();
    for at in 0..clean.len() {
        let changed = b"\"[9\n\xff".map(|byte| [&clean[..at], &[byte], &clean[at + 1..]].concat());
        for text in changed.iter().map(Vec::as_slice).chain([&clean[..at]]) {
            match parse(text) {
                Ok(Parsed { topology, .. }) => assert_eq!(rewritten(write(&topology)), write(&topology)),
                Err(error) => assert!(!error.to_string().contains(char::is_control)),
            }
        }
    }
}

#[test]
fn what_is_written_reads_back_the_same() {
    for original in [shapes::fat_tree3(4), parse(LONG.as_bytes()).unwrap().topology] {
        let copy = parse(write(&original).as_bytes()).unwrap().topology;
        assert!(original.nodes().eq(copy.nodes()));
    }
}

#[test]
fn every_byte_of_a_description_survives_writing_and_parsing() {
    let mut topology = shapes::back_to_back();
    let id = port(&topology, "H0", 1).node;
    for byte in 1..=u8::MAX {
        let mut description = NodeDescription::new("nœud ? \u{feff}");
        description.0[6] = byte;
        topology.node_mut(id).description = description;
        let copy = parse(write(&topology).as_bytes()).unwrap().topology;
        assert_eq!(copy.node(id).description, description);
    }
}

#[test]
fn only_a_unique_plain_description_becomes_a_name() {
    let mut builder = Builder::default();
    let [one, other, ..] = ["H0", "twin", "twin", "two words", "H-0000000000000001"].map(|name| builder.hca(name, 1));
    builder.cable_at(
        one.port(PortNum(1)),
        other.port(PortNum(1)),
        LinkRate { width: LinkWidth::X12, speed: LinkSpeed::Edr },
    );
    let text = write(&builder.finish());
    let names: Vec<_> =
        text.lines().filter(|line| line.starts_with("Ca")).filter_map(|line| line.split('"').nth(1)).collect();
    assert_eq!(names, ["H0", "H-0200000000010100", "H-0200000000010200", "H-0200000000010300", "H-0200000000010400"]);
    assert!(text.contains("[1](200000000010101) \t\"H0\"[1](200000000010001) \t\t# lid 0 lmc 0 \"H0\" lid 0 12xEDR\n"));
}

#[test]
fn a_description_cannot_forge_a_line_or_outgrow_one() {
    let mut topology = shapes::back_to_back();
    let [forger, bloater] = ["H0", "H1"].map(|name| port(&topology, name, 1).node);
    topology.node_mut(forger).description = NodeDescription::new("\"\nCa 1 \"x\" w=99 \\x41");
    topology.node_mut(bloater).description = NodeDescription([0xff; 64]);
    let text = write(&topology);
    let copy = parse(text.as_bytes()).unwrap().topology;
    assert_eq!((copy.node_count(), copy.node(forger).description), (2, topology.node(forger).description));
    assert!(text.lines().all(|line| line.len() < 255 && !(line.starts_with('[') && line.contains('='))));
}
