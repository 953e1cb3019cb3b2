//! OpenSM and weftsm each bring up a fresh fabric from the same files, and leave the same tables on its ports.

use std::collections::BTreeMap;

use rustix::process::Signal;
use weft_fabric::Topology;
use weft_fabric::shapes::Builder;
use weft_mad::{NodeType, PortNum};

use super::fabric::ServedFabric;
use crate::common::{Process, Sm, SmProcess, TestFabric};

/// What `smpquery` prints, by its arguments.
type Tables = BTreeMap<String, Vec<String>>;

/// Each node's directed route from `probe`, and its external ports if it is a switch.
const NODES: [(&str, &[u8]); 7] = [
    ("0", &[]),
    ("0,1", &[1, 2, 3, 4]),
    ("0,1,1", &[]),
    ("0,1,3", &[]),
    ("0,1,4", &[1, 2, 4]),
    ("0,1,4,1", &[]),
    ("0,1,4,2", &[]),
];
const PORT_INFO_FIELDS: [&str; 5] = ["PartEnforceInb", "PartEnforceOutb", "VLHighLimit", "OperVLs", "LinkSpeedEnabled"];

/// `sm`, `probe` and `a` on one switch, and `b` and a router on another.
fn build_topology() -> Topology {
    let mut builder = Builder::default();
    let [left, right] = ["left", "right"].map(|name| builder.switch(name, 4));
    let [sm, probe, a, b, router] = ["sm", "probe", "a", "b", "router"].map(|name| builder.hca(name, 1));
    for (node, switch, number) in [(sm, left, 1), (probe, left, 2), (a, left, 3), (b, right, 1), (router, right, 2)] {
        builder.cable(node.port(PortNum(1)), switch.port(PortNum(number)));
    }
    builder.cable(left.port(PortNum(4)), right.port(PortNum(4)));
    let mut topology = builder.finish();
    topology.node_mut(router).info.set_node_type(NodeType::Router);
    topology.node_mut(right).switch_info.set_enhanced_port0(true);
    topology
}

/// Replaces each `<NAME>` with the port GUID of that node.
fn with_guids(topology: &Topology, rules: &str) -> String {
    topology.end_ports().fold(rules.to_owned(), |text, port| {
        text.replace(&format!("<{}>", topology.node(port.node).description), &topology.port(port).guid.to_string())
    })
}

fn read(fabric: &ServedFabric, attributes: &[&str]) -> Tables {
    let mut queries = Vec::new();
    for (path, external) in NODES {
        let ports = [u8::from(external.is_empty())].into_iter().chain(external.iter().copied());
        queries.extend(ports.flat_map(|port| attributes.iter().map(move |it| format!("{it} {path} {port}"))));
    }
    // Run all queries in one shell, because attaching to the simulator is the slow part.
    let script = queries.iter().map(|query| format!("echo @; smpquery -D {query} 2>&1")).collect::<Vec<_>>().join("; ");
    let printed = Process::start(fabric.command_on("probe").args(["sh", "-c", &script])).finish().stdout;
    let lines = |query: &str, text: &str| {
        let is_compared = |line: &&str| {
            let is_other_field =
                query.starts_with("portinfo") && !PORT_INFO_FIELDS.iter().any(|it| line.starts_with(it));
            // OpenSM forces a speed on a switch's port 0 too, which has no link.
            let is_speed_of_port_0 = query.ends_with(" 0") && line.starts_with("LinkSpeed");
            // A warning contains the process ID.
            let is_warning = line.starts_with("ibwarn");
            !is_other_field && !is_speed_of_port_0 && !is_warning
        };
        text.lines().filter(is_compared).map(str::to_owned).collect()
    };
    queries.iter().zip(printed.split("@\n").skip(1)).map(|(query, text)| (query.clone(), lines(query, text))).collect()
}

/// Returns the tables after each step. A step is an opensm.conf and a partition file: the first step starts the SM, and
/// each later one reloads it.
fn tables_under(sm: Sm, steps: &[(&str, &str)], attributes: &[&str]) -> Vec<Tables> {
    let topology = build_topology();
    let fabric = ServedFabric::new(&topology);
    let mut running: Option<SmProcess> = None;
    let step = |&(settings, rules): &(&str, &str)| {
        fabric.write("sm", "conf", settings.replace(';', "\n") + "\n");
        fabric.write("sm", "partitions", with_guids(&topology, rules));
        let daemon = match &mut running {
            Some(daemon) => {
                daemon.process.signal(Signal::HUP);
                daemon
            }
            None => running.insert(fabric.start(sm, "sm", "-P partitions")),
        };
        daemon.log.expect("SUBNET UP");
        if sm == Sm::OpenSm {
            // OpenSM's first sweep fits the QoS tables to the VLs that a link had before that sweep, so sweep again.
            daemon.process.signal(Signal::HUP);
            daemon.log.expect("SUBNET UP");
        }
        assert_eq!(daemon.log.errors(), [""; 0]);
        read(&fabric, attributes)
    };
    steps.iter().map(step).collect()
}

/// Asserts that both SMs leave the same tables, and returns each table as one string.
#[track_caller]
fn assert_same(steps: &[(&str, &str)], attributes: &[&str]) -> Vec<BTreeMap<String, String>> {
    let [theirs, ours] = [Sm::OpenSm, Sm::Weftsm].map(|sm| tables_under(sm, steps, attributes));
    for ((theirs, ours), step) in theirs.iter().zip(&ours).zip(steps) {
        assert_eq!(ours.len(), 14 * attributes.len());
        for (query, lines) in ours {
            assert_eq!(lines, &theirs[query], "{query} after {step:?}");
        }
    }
    let joined = |tables: Tables| tables.into_iter().map(|(query, lines)| (query, lines.join("\n"))).collect();
    ours.into_iter().map(joined).collect()
}

const PKEY_ATTRIBUTES: [&str; 2] = ["pkeys", "portinfo"];
const QOS_ATTRIBUTES: [&str; 3] = ["sl2vl", "vlarb", "portinfo"];
const OPEN: &str = "Default=0x7fff, ipoib : ALL=full;\n";

#[test]
fn the_same_pkeys_for_every_kind_of_member() {
    let rules = "Default=0x7fff, ipoib : ALL=limited, ALL_SWITCHES=full, SELF=full;
                 cas=0x0210 : ALL_CAS=full, <b>=limited;
                 routers=0x8120, defmember=full : ALL_ROUTERS, <a>, <left>=limited;
                 nameless : <a>=both, SELF;
                 0x0030 : NONE;
                 cas=0x0210 : <router>=full, <a>=limi;
                 nameless : <b>=full;
                 everyone=0x0002, defmember=limited :
                     ALL,
                     <probe>=full;\n";
    let tables = assert_same(&[("", rules)], &PKEY_ATTRIBUTES);
    let of_a = &tables[0]["pkeys 0,1,3 1"];
    assert!(["0x7fff", "0x0210", "0x8120", "0x8001", "0x0002"].iter().all(|key| of_a.contains(key)), "{of_a}");
    assert!(
        tables[0]["pkeys 0,1 3"].contains("0x8120") && tables[0]["portinfo 0,1 3"].contains("Inb:..................1")
    );
}

#[test]
fn the_same_pkeys_with_both_memberships_and_another_first_key() {
    let rules = "Default=0x7fff : ALL=full;
                 twice=0x0011, defmember=both : <a>, <b>=limited, ALL_SWITCHES;
                 first=0x0022, indx0 : <b>=full, <router>;\n";
    let tables = assert_same(&[("allow_both_pkeys TRUE; part_enforce in", rules)], &PKEY_ATTRIBUTES);
    assert!(tables[0]["pkeys 0,1,3 1"].contains("0: 0xffff 0x0011 0x8011"), "{tables:#?}");
    assert!(tables[0]["pkeys 0,1,4,1 1"].contains("0: 0x8022"), "{tables:#?}");
}

#[test]
fn the_same_indexes_through_a_series_of_reloads() {
    let steps = [
        ("", "p1=1 : <a>; p2=2 : <a>=full, <b>; p3=3 : <a>;\n"),
        ("part_enforce out", "p2=2 : <a>, <b>=full; p4=4 : <a>, <b>;\n"),
        ("part_enforce both", "p2=2 : <a>; p3=3 : <a>; p4=4 : <a>, <b>; p5=5 : <b>;\n"),
    ];
    let tables = assert_same(&steps, &PKEY_ATTRIBUTES);
    assert!(tables[2]["pkeys 0,1,3 1"].contains("0: 0x7fff 0x0000 0x0002 0x0003 0x0004"), "{tables:#?}");
}

#[test]
fn the_same_qos_tables_by_default_and_for_each_kind_of_port() {
    let site = "qos TRUE; force_link_speed 1; qos_high_limit 6; qos_vlarb_high 0:4,5:64; qos_vlarb_low 1:64,2:128,14:9; \
                qos_sl2vl 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; \
                qos_ca_high_limit 1; qos_ca_vlarb_high 1:1; qos_ca_vlarb_low 2:2,0:2; qos_ca_sl2vl 3,2,1,0,15; \
                qos_swe_high_limit 255; qos_swe_vlarb_low 0:32,1:32,2:1,3:1,4:1,5:1,6:1,7:1,0:99; \
                qos_sw0_high_limit 3; qos_sw0_vlarb_high 2:7; qos_sw0_sl2vl 1,1,1,1,2,2,2,2; \
                qos_rtr_high_limit 0; qos_rtr_vlarb_low 3:33; qos_rtr_sl2vl 2,2";
    let tables = assert_same(&[("qos TRUE", OPEN), (site, OPEN)], &QOS_ATTRIBUTES);
    for query in ["sl2vl 0,1,3 1", "sl2vl 0,1 4", "sl2vl 0,1,4 0", "vlarb 0,1,4,2 1", "vlarb 0,1 4", "portinfo 0,1 4"] {
        assert_ne!(tables[0][query], tables[1][query], "{query}");
    }
}

#[test]
fn the_same_qos_tables_on_fewer_vls() {
    let tables = assert_same(&[("qos TRUE; max_op_vls 2", OPEN)], &QOS_ATTRIBUTES);
    assert!(tables[0]["sl2vl 0,1 4"].contains("| 0| 1| 0| 1| 0| 1|"), "{tables:#?}");
}
