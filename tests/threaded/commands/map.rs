//! `weft map`, and its page in a browser.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use weft_fabric::Topology;
use weft_fabric::shapes::{self, Builder};
use weft_mad::{LinkSpeed, LinkWidth, PortNum};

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

/// Returns what `map.js` sees of each page. The pages are frames of one document, because a browser starts slowly.
fn browse<const N: usize>(pages: [String; N], folder: &Path) -> [Value; N] {
    let mut frames =
        String::from("<!DOCTYPE html><body><script>onmessage = (it) => document.body.append(it.data)</script>");
    for (number, page) in pages.iter().enumerate() {
        let script = format!("<script>{}</script></body>", include_str!("map.js"));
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

    let [live, torus, pods] = browse(pages, fabric.sandbox.root());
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
