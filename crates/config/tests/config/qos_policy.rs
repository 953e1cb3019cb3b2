//! The QoS policy in qos-policy.conf and in YAML, and the QoS level that a path gets.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weft_config::qos_policy::{MAX_ITEMS, Matcher, PathRequest, QosPort};
use weft_config::{Loaded, MemberPort, Partitions, QosPolicy, Source};
use weft_mad::{Guid, NodeType, PKey, PortNum};

const EVERY_KEYWORD: &str = r#"
port-groups
    port-group
        name: Fast Disks
        use: 19" racks, name: any # not this
        port-guid: 0x20-0x10, 0x21
        port-guid: 0X3A
        port-name: "disk #1, left/P2", spare/p1
        partition: Default
        pkey: 0xffff
        node-type: Router, SELF
    end-port-group
end-port-groups
qos-setup
    vlarb-tables
        vlarb-scope
            group: Fast Disks
            across: fastdisks
            vlarb-high: 0:255, 1 : 0
            vlarb-low: 2:64
            vl-high-limit: 10
        end-vlarb-scope
    end-vlarb-tables
    sl2vl-tables
        sl2vl-scope
            group: Fast Disks
            across: Fast Disks
            across-from: Fast Disks
            across-to: Fast Disks
            from: *
            to: 1
            sl2vl-table: 0,1,2,3,4,5,6,7,0,1,2,3,4,5,6,15
        end-sl2vl-scope
    end-sl2vl-tables
end-qos-setup
qos-levels
    qos-level
        name: 100
        use: slow
        sl: 010
        mtu-limit: 4
        rate-limit: 2
        packet-life: 63
        pkey: 0x8001-0x8003
        path-bits: 2, 4, 6, 8-32
    end-qos-level
end-qos-levels
qos-match-rules
    qos-match-rule
        use: all at once
        source: Fast Disks
        destination: FAST DISKS
        qos-class: 7-9,11
        service-id: 0-0xffffffffffffffff
        pkey: 0x7fff
        qos-level-name: 100
    end-qos-match-rule
end-qos-match-rules
qos-ulps
    default : 0
    SDP, port-num 10-20 : 1
    any,source-target-port-guid 5,7:2
end-qos-ulps
"#;

const AS_YAML: &str = r#"
port_groups:
- name: Fast Disks
  use: '19" racks, name: any'
  port_guid: [0x10-0x21, 0x3a]
  port_name: ["disk #1, left/P2", spare/P1]
  partition: Default
  pkey: 0x7fff
  node_type: [router, self]
setup:
  vlarb_tables:
  - {group: Fast Disks, across: fastdisks, vlarb_high: ["0:255", "1:0"], vlarb_low: "2:64", vl_high_limit: 10}
  sl2vl_tables:
  - {group: Fast Disks, across: Fast Disks, across_from: Fast Disks, across_to: Fast Disks, from: "*", to: 1,
     sl2vl_table: [0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 15]}
levels:
- {name: 100, use: slow, sl: 8, mtu_limit: 2048, rate_limit: 2.5G, packet_life: 63, pkey: 1-3, path_bits: "2,4,6,8-32"}
match_rules:
- use: all at once
  source: Fast Disks
  destination: [FAST DISKS]
  qos_class: 7-9, 11
  service_id: 0-0xffffffffffffffff
  pkey: 0xffff
  level: 100
ulps:
- {ulp: default, sl: 0}
- {ulp: sdp, port_num: 10-20, sl: 1}
- {ulp: any, source_target_port_guid: [5, 7], sl: 2}
"#;

const DEFAULT: &str = "qos-ulps default: 0 end-qos-ulps";

fn parse(text: &str) -> Result<(QosPolicy, Vec<String>), String> {
    let mut notices = Vec::new();
    let policy = QosPolicy::parse(Source { path: Path::new("qos"), text }, &Partitions::default(), &mut notices);
    Ok((policy.map_err(|error| error.to_string())?, notices))
}

fn policy(text: &str) -> QosPolicy {
    parse(text).unwrap().0
}

/// Loads `text` from the file that `flag` names, with a byte-order mark, CRLF, tabs, an accent and no final newline.
pub(crate) fn load_as_from_windows(flag: &str, text: &str) -> Loaded {
    let file = tempfile::NamedTempFile::new().unwrap();
    let saved = format!("\u{feff}{}# café", text.replace("  ", "\t").replace('\n', "\r\n"));
    std::fs::write(&file, saved).unwrap();
    crate::invocation(&format!("--simulate=unread.topo {flag} {}", file.path().display())).load().unwrap()
}

fn from_yaml(text: &str) -> Result<QosPolicy, String> {
    let policy: QosPolicy = serde_yaml::from_str(text).map_err(|error| error.to_string())?;
    policy.check(&Partitions::default(), &mut Vec::new()).map(|()| policy)
}

/// The SL of a path between two HCA ports with these GUIDs.
fn level(matcher: &Matcher, request: PathRequest, source: u64, destination: u64) -> Option<u8> {
    let [source, destination] = [source, destination].map(|guid| {
        let port = MemberPort::physical(Guid(guid), NodeType::ChannelAdapter, false);
        matcher.rules_for_port(&QosPort { port, node_name: b"", numbers: PortNum(1)..=PortNum(1), pkeys: &[] })
    });
    matcher.level(&matcher.rules_for_request(request), &source, &destination).map(|level| level.sl.0)
}

fn matcher(text: &str) -> Matcher {
    Matcher::new(&policy(text), &Partitions::default())
}

#[test]
fn both_forms_hold_every_keyword() {
    let policy = policy(EVERY_KEYWORD);
    assert_eq!(from_yaml(AS_YAML).unwrap(), policy);
    let written = serde_yaml::to_string(&policy).unwrap();
    assert_eq!(from_yaml(&written).unwrap(), policy);
    for line in ["mtu_limit: 2048", "rate_limit: 2.5G", "pkey: 0x0001-0x0003", "qos_class: 7-9, 11", "to: 1"] {
        assert!(written.contains(&format!(" {line}\n")), "{line} in {written}");
    }
}

#[test]
fn the_sample_loads_without_a_notice_however_it_is_saved() {
    let sample = include_str!("../../../../etc/samples/qos-policy.conf");
    assert_eq!(parse(sample).unwrap().1, [""; 0]);
    assert_eq!(load_as_from_windows("-Q -Y", sample).policy.qos, policy(sample));
    let lustre = PathRequest { service_id: Some(0x106_0000 + 987), ..PathRequest::default() };
    assert_eq!(level(&matcher(sample), lustre, 1, 2), Some(1));
}

#[test]
fn a_file_of_comments_is_no_policy() {
    assert!(policy("# qos-ulps\n\n").is_empty());
    assert_eq!(level(&matcher(""), PathRequest::default(), 1, 2), None);
}

#[test]
fn the_layout_is_free() {
    let clean = "port-groups\nport-group\nname: A\nport-guid: 1, 3-5, 9\nend-port-group\nend-port-groups\n\
                 qos-ulps\ndefault: 1\nany, service-id 2, 4: 3\nend-qos-ulps\n";
    let wrapped = "port-groups port-group name :\n A port-guid: 1, # één\n\n 3 -\n5\n,9 end-port-group\n\
                   end-port-groups\nqos-ulps DEFAULT:1 any , service-id 2,\n4\n: 3 end-qos-ulps # end";
    for text in [wrapped.to_owned(), clean.replace('\n', " "), clean.replace(' ', "\t").replace('\n', " \r\n")] {
        assert_eq!(policy(&text), policy(clean), "{text}");
    }
}

#[test]
fn an_error_gives_the_line_and_what_is_valid() {
    for (right, wrong, problem) in [
        ("mtu-limit: 4", "mtu-limit: 2048", "expected one of 1 (256 bytes), 2 (512 bytes)"),
        ("rate-limit: 2", "rate-limit: 100", "16 (100G), 13 (112G)"),
        ("sl: 010", "sl: 16", "invalid value \"16\"; expected a number from 0 to 15"),
        ("sl: 010", "sl:", "a value is missing; expected a number from 0 to 15"),
        ("sl: 010", "sl 1", "expected a colon and a value after sl"),
        ("sl: 010", "sl: 1 sl: 2", "sl is already given on line 39"),
        ("packet-life: 63", "packet-life: 64", "from 0 to 63"),
        ("mtu-limit: 4", "mtu_limit: 4", "unknown keyword \"mtu_limit\"; did you mean mtu-limit?"),
        ("mtu-limit: 4", "colour: red", "expected one of name, use, sl, mtu-limit"),
        ("mtu-limit: 4", "source: A", "source cannot stand in the qos-level that starts on line 36"),
        ("end-qos-setup", "end-qos-setup:", "end-qos-setup takes no colon or value"),
        ("end-qos-setup", "end-qos-level", "expected one of vlarb-tables, sl2vl-tables, end-qos-setup"),
        ("port-guid: 0X3A", "port-guid: 3a", "invalid value \"3a\"; expected a port GUID (0x and up to 16"),
        ("port-guid: 0X3A", "port-guid: 1,", "a value is missing"),
        ("pkey: 0xffff", "pkey: 0x10000", "a P_Key (0x and up to 4 hexadecimal digits), or a range"),
        ("qos-class: 7-9,11", "qos-class: 4096", "a QoS class from 0 to 4095"),
        ("spare/p1", "spare/1", "a node's name, /P and a port from 1 to 254"),
        ("Router, SELF", "HCA", "expected one of ca, switch, router, self, all"),
        ("vlarb-low: 2:64", "vlarb-low: 2:256", "a weight from 0 to 255"),
        ("6,15", "6", "the SL-to-VL table has 15 entries; expected 16"),
        ("FAST DISKS", "Fast Disk", "no port group is named \"Fast Disk\"; did you mean \"Fast Disks\"?"),
        ("qos-level-name: 100", "qos-level-name: gold", "no level is named \"gold\""),
        ("SDP, port-num 10-20", "sdp, port-nun 1", "unknown option \"port-nun\"; did you mean port-num?"),
        ("SDP, port-num 10-20", "sdp, port-num 65536", "a TCP port from 0 to 65535"),
        ("SDP, port-num 10-20", "sdp, port-num", "expected sdp, port-num VALUES : SL"),
        ("SDP, port-num 10-20", "sdp, pkey 1", "sdp takes no option but port-num"),
        ("SDP, port-num 10-20", "srp", "srp needs the option target-port-guid"),
        ("SDP, port-num 10-20", "any", "any needs exactly one of the options service-id, pkey"),
        ("SDP, port-num 10-20", "ipoib, pkey 0x8005", "no partition has the P_Key 0x0005"),
        ("SDP, port-num 10-20", "lustre", "expected one of default, any, sdp, rds, iser, srp, ipoib, end-qos-ulps"),
    ] {
        let text = EVERY_KEYWORD.trim_start().replacen(right, wrong, 1);
        let line = EVERY_KEYWORD.trim_start().lines().position(|line| line.contains(right)).unwrap();
        let start = format!("qos:{}: {:?}: ", line + 1, text.lines().nth(line).unwrap().trim());
        let error = parse(&text).unwrap_err();
        assert!(error.starts_with(&start) && error.contains(problem), "{wrong}: {error}");
    }
}

#[test]
fn what_is_missing_is_reported_where_its_block_starts() {
    for (line, error) in [
        ("sl: 010", "qos:37: \"qos-level\": this block needs a line for sl"),
        ("qos-level-name: 100", "qos:49: \"qos-match-rule\": this block needs a line for qos-level-name"),
        ("end-qos-ulps", "qos:59: \"qos-ulps\": the file ends before end-qos-ulps"),
        ("default : 0", "qos:59: \"qos-ulps\": the policy has no default; expected a level named DEFAULT"),
    ] {
        let found = parse(&EVERY_KEYWORD.replacen(line, "", 1)).unwrap_err();
        assert!(found.starts_with(error), "{found}");
    }
    let error = parse("port-groups port-group name: A port-guid: 1,\n\n2,\nx").unwrap_err();
    assert!(error.starts_with("qos:1: "), "{error}");
    let error = parse("port-groups port-group name: A port-guid: 1,\n\n2,\nx\nend-port-group end-port-groups");
    assert!(error.unwrap_err().starts_with("qos:4: \"x\": invalid value \"x\""));
}

#[test]
fn yaml_is_checked_as_the_file_is() {
    for (right, wrong, problem) in [
        ("mtu_limit: 2048", "mtu_limit: 4", "expected one of 256, 512, 1024, 2048, 4096 (bytes) at line 17"),
        ("2.5G", "7G", "expected one of 2.5G, 5G, 10G, 14G"),
        ("sl: 8", "sl: 16", "expected a number from 0 to 15"),
        ("port_num", "port", "unknown field `port`"),
        ("match_rules", "rules", "unknown field `rules`"),
        ("use: slow", "use: \"a\\nb\"", "without control characters"),
        ("level: 100", "level: 10", "match_rules[0].level: no level is named \"10\"; did you mean \"100\"?"),
        ("ulp: any,", "ulp: any, pkey: 1,", "ulps[2]: any needs exactly one of the options"),
        ("ulp: default", "ulp: rds", "the policy has no default"),
    ] {
        let error = from_yaml(&AS_YAML.replacen(right, wrong, 1)).unwrap_err();
        assert!(error.contains(problem), "{wrong}: {error}");
    }
}

#[test]
fn what_has_no_effect_or_differs_from_opensm_gets_a_notice() {
    let group = |fields: &str| format!("port-groups port-group name: A {fields} end-port-group end-port-groups");
    for (text, notice) in [
        (group("port-name: a HCA-1/P1"), "the spaces in this name count; OpenSM drops them"),
        (group("partition: Blue"), "no partition is named \"Blue\", so it adds no ports"),
        (group("end-port-group port-group name: a"), "an earlier port group is also named \"a\""),
        ("port-groups end-port-groups".into(), "this section is empty"),
        ("qos-ulps any, pkey 0x7ffe-0x7fff: 1 end-qos-ulps".into(), "no partition has the P_Key 0x7ffe"),
        ("qos-ulps ipoib: 1 end-qos-ulps".into(), "partition 0x7fff keeps SL 0 for its multicast"),
        ("qos-ulps default: 1 end-qos-ulps".into(), "this default is not used, since a later default is"),
    ] {
        let notices = parse(&format!("\n{text}\n{DEFAULT}")).unwrap().1;
        assert!(matches!(&notices[..], [it] if it.starts_with("qos:2: ") && it.contains(notice)), "{notices:?}");
    }
    let [path_bits, setup] = parse(EVERY_KEYWORD).unwrap().1.try_into().unwrap();
    assert_eq!(path_bits, "qos:45: path bits have no effect, as in OpenSM");
    assert!(setup.starts_with("qos:16: the setup section has no effect"), "{setup}");
}

#[test]
fn rules_and_notices_are_limited() {
    let rules = |count: usize| {
        let lines: String = (1..count).map(|id| format!("any, service-id {id}: {}\n", id % 16)).collect();
        format!("qos-ulps default: 0\n{lines}end-qos-ulps")
    };
    let most = matcher(&rules(MAX_ITEMS));
    for id in [1, 63, 65, 66, 4095] {
        let request = PathRequest { service_id: Some(id), ..PathRequest::default() };
        assert_eq!(level(&most, request, 1, 2), Some(id as u8 % 16));
    }
    let error = parse(&rules(MAX_ITEMS + 1)).unwrap_err();
    assert!(error.starts_with("qos:4097: ") && error.ends_with("more than 4096 ULP rules, the limit for a QoS policy"));
    let notices = parse(&format!("{DEFAULT}\n").repeat(100)).unwrap().1;
    assert_eq!((notices.len(), &*notices[10]), (11, "qos: 89 more notices are not shown"));
}

#[test]
fn each_protocol_has_its_services() {
    let matcher = matcher(
        "qos-ulps default: 15 sdp, port-num 5: 1 sdp: 2 rds: 3 rds, port-num 6: 4 iser: 5 iser, port-num 7-8: 6
         ipoib: 7 srp, target-port-guid 9: 8 any, source-port-guid 9: 9 any, source-target-port-guid 3-4: 10
         end-qos-ulps",
    );
    let services = [0xffff, 0x1_0005, 0x1_0000, 0x1_ffff, 0x2_0000, 0x106_48ca, 0x106_0006, 0x106_0cbc, 0x106_0008];
    let of_service = |id| level(&matcher, PathRequest { service_id: Some(id), ..PathRequest::default() }, 1, 2);
    assert_eq!(services.map(of_service), [15, 1, 2, 2, 15, 3, 4, 5, 6].map(Some));
    let of_pkey = |pkey| level(&matcher, PathRequest { pkey: Some(PKey(pkey)), ..PathRequest::default() }, 1, 2);
    assert_eq!([0xffff, 0x7fff, 0x8001].map(of_pkey), [7, 7, 15].map(Some));
    let of_ports = |(source, destination)| level(&matcher, PathRequest::default(), source, destination);
    assert_eq!([(1, 9), (9, 1), (9, 9), (3, 4), (3, 1), (1, 4)].map(of_ports), [8, 9, 8, 10, 15, 15].map(Some));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..<_>::default() })]

    #[test]
    fn ranges_in_any_order_hold_exactly_their_numbers(ranges in prop::collection::vec((0..40u64, 0..6u64), 1..8)) {
        let list: Vec<_> = ranges.iter().map(|(first, more)| format!("{}-{first}", first + more)).collect();
        let matcher = matcher(&format!("{DEFAULT} qos-ulps any, source-port-guid {}: 1 end-qos-ulps", list.join(",")));
        for guid in 0..50 {
            let is_listed = ranges.iter().any(|&(first, more)| (first..=first + more).contains(&guid));
            prop_assert_eq!(level(&matcher, PathRequest::default(), guid, 0), Some(is_listed.into()));
        }
    }

    #[test]
    fn a_damaged_file_is_refused_or_survives_yaml(place in 0..EVERY_KEYWORD.len(), patch in "[ \n\":,#a0é-]{0,3}") {
        let text = format!("{}{patch}{}", &EVERY_KEYWORD[..place], &EVERY_KEYWORD[place + 1..]);
        if let Ok((policy, _)) = parse(&text) {
            prop_assert_eq!(from_yaml(&serde_yaml::to_string(&policy).unwrap()), Ok(policy));
        }
    }
}
