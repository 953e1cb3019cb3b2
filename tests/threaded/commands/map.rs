//! `weft map`, and its page in a browser.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use weft_fabric::Topology;
use weft_fabric::shapes::{self, Builder};
use weft_mad::{Gid, LinkSpeed, LinkWidth, PortNum, SubnetPrefix};
use weft_sim::Behaviour;

use super::path::two_subnets;
use crate::common::topology::{set_description, set_link_rate};
use crate::common::{Process, Sandbox, WEFT};
use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;

const HOSTILE: [&str; 3] = [
    "<img src=x onerror=document.title='owned'>",
    "</script><script>document.title=1//<!--",
    "/*DATA*/\u{202e}\x1b&lt;",
];

fn offline(arguments: &[&str]) -> String {
    Process::start(Command::new(WEFT).arg("map").args(arguments)).finish().success()
}

/// Returns the value of each page's expression, which may use `map.js`. The pages are frames of one document, because a
/// browser starts slowly.
fn browse<const N: usize>(pages: [(String, &str); N], folder: &Path) -> [Value; N] {
    let mut frames =
        String::from("<!DOCTYPE html><body><script>onmessage = (it) => document.body.append(it.data)</script>");
    for (number, (page, expression)) in pages.iter().enumerate() {
        let script = format!(
            "<script>{}(async () => ({expression}))().catch(String).then(report)</script></body>",
            include_str!("map.js")
        );
        std::fs::write(folder.join(format!("{number}.html")), page.replace("</body>", &script)).unwrap();
        frames += &format!("<iframe src={number}.html width=1200 height=800></iframe>");
    }
    std::fs::write(folder.join("all.html"), frames).unwrap();

    let mut browser = Command::new("chromium");
    browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    browser.args(["--disable-background-networking", "--disable-component-update"]);
    browser.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", folder.join("profile").display()));
    browser.args(["--virtual-time-budget=60000", "--dump-dom"]).arg(format!("file://{}/all.html", folder.display()));
    let dump = Process::start(&mut browser).finish().success();
    std::array::from_fn(|number| {
        let report = dump.split(&format!("[page {number}: ")).nth(1).and_then(|rest| rest.split_once(']'));
        let bytes = report.unwrap_or_else(|| panic!("page {number} has not reported: {dump}")).0.split(',');
        serde_json::from_slice(&Vec::from_iter(bytes.map(|byte| byte.parse().unwrap()))).unwrap()
    })
}

fn with_faults(mut topology: Topology) -> Topology {
    for (name, text) in ["H1", "H2", "S1"].into_iter().zip(HOSTILE) {
        set_description(&mut topology, name, text);
    }
    set_link_rate(&mut topology, "H4", 1, LinkWidth::X1, LinkSpeed::Hdr);
    topology
}

#[test]
fn the_page_finds_and_shows_nodes_and_descriptions_stay_text() {
    let (fabric, daemon) = ThreadedFabric::with_master(with_faults(shapes::fat_tree2(8)), &[]);
    let leaf = fabric.node("S7");
    fabric.with(|sim| sim.power_off(leaf));
    daemon.wait_until("the missing switch", || daemon.check(&[]).0 == 2);
    let from_file = |topology| offline(&[&fabric.sandbox.write_topology("<b>.net", &with_faults(topology))]);
    let pages =
        [daemon.weft(&["map"]).success(), from_file(shapes::torus(&[4, 4], 3)), from_file(shapes::fat_tree3(12))];
    assert!(pages.iter().all(|page| !page.contains("://") && !page.contains(['\u{202e}', '\x1b'])));

    let [live, torus, pods] = browse(pages.map(|page| (page, "tour()")), fabric.sandbox.root());
    for (seen, heading, hosts) in [(&live, "2 findings", 30), (&torus, "1 finding", 46), (&pods, "1 finding", 430)] {
        let names = ["H5", "S0", HOSTILE[0], HOSTILE[1], r"/*DATA*/\xe2\x80\xae\x1b&lt;"];
        assert_eq!(seen["visits"], json!(names.map(|name| [heading, name])), "{seen}");
        assert_eq!(
            seen["matches"],
            json!([format!("{hosts} matches"), "1 match", "No node has such a name, GUID or LID"])
        );
        assert_eq!((&seen["elements"], &seen["colours"]), (&3.into(), &json!([true, true, seen == &live, false])));
    }
    assert_eq!([&live["title"], &torus["title"]], ["The subnet of H0:1 – weft map", "<b>.net – weft map"]);
    let host = fabric.port("H5", 1);
    let text = |seen: &Value, field: &str| seen[field].as_str().unwrap().to_string();
    let lid = fabric.with(|sim| sim.topology().port(host).info.lid());
    assert!(text(&live, "details").contains(&format!("Port 1 LID\n{lid}\n")), "{live}");
    assert!(text(&live, "counts").starts_with("11 switches · 28 HCAs · 56 cables"), "{live}");
    assert!(text(&live, "finding").contains("Switch S7 is missing") && text(&torus, "finding").contains("1xHDR"));
}

#[test]
fn the_search_takes_the_names_that_weft_takes() {
    let mut topology = shapes::fat_tree2(4);
    for (name, text) in [("S2", "MF0;leaf2:MQM8700/U1"), ("H2", "rack0123 mlx5_0"), ("H7", "gpu1e2.example mlx5_0")] {
        set_description(&mut topology, name, text);
    }
    let (fabric, daemon) = ThreadedFabric::with_master(topology, &["--lmc", "4"]);
    let port = fabric.port("H5", 1);
    let guid = fabric.port_guid("H5", 1);
    let last_lid = fabric.with(|sim| sim.topology().port(port).info.lid()).0 + 15;
    let with_colons = Vec::from_iter((0..4).rev().map(|it| format!("{:04x}", guid.0 >> (16 * it) & 0xffff))).join(":");
    let gid = Gid::new(SubnetPrefix::LINK_LOCAL, guid);
    let addresses = [format!("{:#x}", guid.0), with_colons, gid.to_string(), format!("{last_lid:#x}")];
    for address in &addresses {
        assert_eq!(daemon.json(&["nodes", address])["nodes"][0]["name"], "H5");
    }
    let queries = json!([&addresses[..], &["leaf2:2", "gpu1e2", "1e2", "0123"].map(String::from)].concat());
    let script = format!("[{queries}.map(matches), await follow('leaf2:2'), await follow('H3')]");
    let [seen] = browse([(daemon.weft(&["map"]).success(), &script)], fabric.sandbox.root());

    let found = json!([
        ["H5 | port GUID"],
        ["H5 | port GUID"],
        ["H5 | GID"],
        [format!("H5 | LID {last_lid}")],
        ["leaf2 port 2 ↔ H5 port 1 | cable"],
        ["gpu1e2.example mlx5_0 | adapter"],
        ["gpu1e2.example mlx5_0 | adapter"],
        [
            format!("{} | LID 123", daemon.json(&["nodes", "123"])["nodes"][0]["name"].as_str().unwrap()),
            "rack0123 mlx5_0 | adapter"
        ],
    ]);
    assert_eq!(seen, json!([found, "4xHDR cable", "H3"]));
}

#[test]
fn a_finding_leads_to_the_right_cable_and_the_panel_shows_drains_and_loads() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    daemon.weft(&["drain", "S1:3"]).success();
    let host = fabric.node("H5");
    fabric.with(|sim| sim.set_behaviour(host, Behaviour::Silent));
    daemon.weft(&["sweep"]).success();
    let silent = "[shows('--avoided'), texts('h3'), texts('.row').slice(1, 3), await follow('S2:2'), \
                  (await follow('S1'), texts('.row').slice(2)), click('All findings')]";

    let subnets = two_subnets();
    let daemons = ["H2", "H0"].map(|host| subnets.bring_up(host, &[]));
    let second_port = "(click('bonded:2'), texts('.row:not(.finding)'))";
    let pages = [(daemon.weft(&["map"]).success(), silent), (daemons[1].weft(&["map"]).success(), second_port)];
    let [silent, second_port] = browse(pages, fabric.sandbox.root());
    let expected = json!([
        true,
        ["Drained or avoided", "Busiest ISLs"],
        ["S1 port 3 ↔ S4 port 2: drained", "S1 port 4 ↔ S5 port 2 | 12 routes"],
        "4xHDR cable",
        ["3 → S4 port 2 (drained) | 4xHDR, 0 out, 0 in", "4 → S5 port 2 | 4xHDR, 12 out, 12 in"],
        "1 finding",
    ]);
    assert_eq!([silent, second_port], [expected, json!(["bonded"])]);
}

#[test]
fn a_files_page_shows_loops_a_fallback_engine_and_all_findings_but_no_aggregation_node() {
    let sandbox = Sandbox::new();
    let one_switch = |cables: &str, nodes: &str| {
        offline(&[&sandbox.write("net", format!("Switch 8 \"S\"\n[1] \"H\"[1]\n{cables}\nHca 1 \"H\"\n\n{nodes}"))])
    };
    let aggregation_node = "\"Mellanox Technologies Aggregation Node\"";
    let picture = "only('#map').toDataURL()";
    let mut narrow = shapes::fat_tree3(16);
    for host in (0..1024).step_by(3) {
        set_link_rate(&mut narrow, &format!("H{host}"), 1, LinkWidth::X1, LinkSpeed::Hdr);
    }
    let pages = [
        (one_switch("", ""), picture),
        (one_switch(&format!("[8] {aggregation_node}[1]\n"), &format!("Hca 1 {aggregation_node}\n")), picture),
        (one_switch("[2] \"S\"[3]\n", ""), picture),
        (offline(&["torus:5", "-R", "minhop"]), "texts('.finding')"),
        (offline(&["torus:5", "-R", "ftree"]), "[texts('.finding')[0], only('#counts').textContent]"),
        (
            offline(&[&sandbox.write_topology("narrow", &narrow)]),
            "[texts('.finding').length, (click('Show more'), texts('.finding').length)]",
        ),
    ];
    let [plain, with_aggregation_node, with_loop, ring, fallback, narrow] = browse(pages, sandbox.root());
    assert!(plain == with_aggregation_node && plain != with_loop && plain.as_str().unwrap().starts_with("data:"));
    for (seen, text) in
        [(&ring[0], "credit loop"), (&fallback[0], "ftree cannot"), (&fallback[1], "auto as a fallback")]
    {
        assert!(seen.as_str().is_some_and(|it| it.contains(text)), "{ring} {fallback}");
    }
    assert_eq!(narrow, json!([300, 342]));
}

fn column(chart: &Value, list: &str, pointer: &str) -> Vec<Value> {
    chart[list].as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap().clone()).collect()
}

impl TestDaemon {
    fn isl_loads(&self) -> Vec<u64> {
        let chart = self.json(&["map"]);
        ["/ends/0/routes", "/ends/1/routes"]
            .iter()
            .flat_map(|it| column(&chart, "links", it))
            .filter_map(|it| it.as_u64())
            .collect()
    }
}

#[test]
fn the_loads_are_those_of_the_routes_in_force() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    // Each of 8 HCAs reaches 6 on other leaves, over 2 of the 16 directions of the ISLs.
    assert_eq!(daemon.isl_loads(), [8 * 6 * 2 / 16; 16]);
    let isl = fabric.port("S0", 3);
    fabric.with(|sim| sim.unplug(isl));
    daemon.log.wait_for_line("SUBNET UP", 2);
    let loads = daemon.isl_loads();
    assert_eq!((loads.len(), loads.iter().sum::<u64>(), loads.iter().max()), (14, 8 * 6 * 2, Some(&(2 * 6))));
}

#[test]
fn a_file_is_drawn_by_tier_if_it_is_a_tree_and_even_if_it_cannot_be_routed() {
    let tiers = |sim: &str| {
        let chart = serde_json::from_str(&offline(&[sim, "--json"])).unwrap();
        (Vec::from_iter(column(&chart, "nodes", "/tier").iter().filter_map(Value::as_u64)), chart["engine"].is_string())
    };
    assert_eq!(tiers("tree2:4"), (vec![1, 1, 1, 1, 0, 0], true));
    assert_eq!([tiers("torus:4,4"), tiers("pair")], [(vec![], true), (vec![], false)]);

    let mut builder = Builder::default();
    for part in 0..2 {
        let switch = builder.switch(format!("S{part}"), 2);
        let host = builder.hca(format!("H{part}"), 1);
        builder.cable(switch.port(PortNum(1)), host.port(PortNum(1)));
    }
    let sandbox = Sandbox::new();
    assert_eq!(tiers(&sandbox.write_topology("net", &builder.finish())), (vec![], false));

    let refused = sandbox.weft("map demo -o /");
    assert!(refused.status.code() == Some(1) && refused.stderr.starts_with("weft: cannot write /: "), "{refused:?}");
}
