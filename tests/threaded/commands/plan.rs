//! `weft plan`, compared with what the reload then does to the fabric.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use weft_fabric::{Topology, shapes};
use weft_mad::{Lid, PortNum};

use crate::common::json::elements;
use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;

struct PlanFixture {
    fabric: ThreadedFabric,
    daemon: TestDaemon,
}

impl PlanFixture {
    fn new(topology: Topology) -> Self {
        let fabric = ThreadedFabric::new(topology);
        let files =
            [fabric.sandbox.write("conf", ""), fabric.sandbox.write("partitions", "Default=0x7fff : ALL=full ;\n")];
        let daemon = fabric.bring_up("H0", &["-F", &files[0], "-P", &files[1]]);
        Self { fabric, daemon }
    }

    /// Writes the file, and returns the plan as JSON and as text. Asserts that planning sends no Set.
    fn plan(&self, file: &str, contents: &str) -> (Value, String) {
        self.fabric.sandbox.write(file, contents);
        let sets = || self.fabric.with(|sim| sim.counters().sets);
        let before = sets();
        let plan = self.daemon.json(&["plan"]);
        let text = self.daemon.weft(&["plan"]).success();
        self.daemon.weft(&["sweep", "light"]).success();
        assert_eq!(sets(), before);
        (plan, text)
    }

    /// Reloads, and returns the topology from before and after.
    fn reload(&self) -> [Topology; 2] {
        let before = self.fabric.with(|sim| sim.topology().clone());
        self.daemon.weft(&["reload"]).success();
        self.daemon.weft(&["sweep"]).success();
        assert!(self.daemon.weft(&["plan"]).success().ends_with("A reload would change nothing.\n"));
        [before, self.fabric.with(|sim| sim.topology().clone())]
    }

    fn lfts(&self) -> BTreeMap<String, Vec<PortNum>> {
        self.fabric.with(|sim| {
            let lft = |id| (1..64).map(|lid| sim.lft_entry(id, Lid(lid))).collect();
            sim.topology().switches().map(|(id, node)| (node.description.to_string(), lft(id))).collect()
        })
    }
}

#[test]
fn the_keys_that_ports_would_gain_and_lose_are_listed() {
    let fixture = PlanFixture::new(shapes::fat_tree2(4));
    let [one, two] = ["H1", "H2"].map(|host| fixture.fabric.port_guid(host, 1));
    let file = format!("Default=0x7fff : ALL=full, {two}=limited ;\nstorage=0x10 : {one}=full, {two} ;\n");
    let (plan, text) = fixture.plan("partitions", &file);
    let expected = "P_Keys\n  H1:1  gains 0x8010\n  H2:1  gains 0x0010, 0x7fff; loses 0xffff\n\nSets\n  4 PKeyTable\n\nNothing has been written.";
    assert!(text.starts_with("Settings\n  partition") && text.contains(expected), "{text}");
    assert_eq!((&plan["fabric"]["ports"], &plan["fabric"]["routes"]), (&json!([]), &Value::Null));
    assert_eq!(plan["fabric"]["pkeys"][1]["lost"], json!(["0xffff"]));

    fixture.reload();
    let storage = &fixture.daemon.json(&["partitions", "storage"])["partitions"][0];
    assert_eq!([&storage["full_members"][0]["node"], &storage["limited_members"][0]["node"]], ["H1", "H2"]);
}

#[test]
fn the_ports_that_would_change_are_those_that_do_and_no_key_shows() {
    for (conf, expected) in [
        ("leaf_head_of_queue_lifetime 0x0a\n", "S0:1, S0:2, S1:1, S1:2 and 4 more  HOQLife 16 -> 10\n"),
        ("m_key 0x5ec4e7\n", "and 10 more  new M_Key\n"),
        ("max_op_vls 1\n", "and 4 more   OperationalVLs 4 -> 1; THE LINK RESTARTS\n"),
        ("part_enforce in\nsubnet_timeout 17\n", "PartitionEnforcementOutbound 1 -> 0\n"),
    ] {
        let fixture = PlanFixture::new(shapes::fat_tree2(4));
        let (plan, text) = fixture.plan("conf", conf);
        assert!(text.contains(expected) && !format!("{plan}{text}").contains("5ec4e7"), "{text}");
        let name = |port: &Value| format!("{}:{}", port["node"].as_str().unwrap(), port["port"]);
        let mut planned = Vec::from_iter(elements(&plan["fabric"]["ports"]).iter().map(name));

        let [before, after] = fixture.reload();
        let cabled = before.nodes().flat_map(|(id, _)| before.links_of(id)).map(|(port, _)| port);
        let ports = cabled.chain(before.switches().map(|(id, _)| id.port(PortNum::MANAGEMENT)));
        let changed = ports.filter(|&port| before.port(port).info != after.port(port).info);
        let mut changed =
            Vec::from_iter(changed.map(|it| format!("{}:{}", before.node(it.node).description, it.number)));
        planned.sort();
        changed.sort();
        assert_eq!(planned, changed, "{conf}");
    }
}

#[test]
fn new_sl2vl_tables_are_planned() {
    let fixture = PlanFixture::new(shapes::fat_tree2(4));
    assert!(fixture.plan("conf", "qos TRUE\n").1.contains("new SLtoVLMappingTable"));
    fixture.reload();
    let (plan, _) = fixture.plan("conf", "qos TRUE\nqos_ca_sl2vl 0,0,0,0,0,0,0,0,1,1,1,1,1,1,1,1\n");
    assert_eq!(elements(&plan["fabric"]["ports"]).len(), 8);
}

#[test]
fn the_routes_that_would_move_are_those_that_do() {
    let fixture = PlanFixture::new(shapes::torus(&[5, 3], 2));
    let (plan, text) = fixture.plan("conf", "routing_engine ftree,minhop\n");
    assert!(text.contains("With minhop, ") && text.contains("ftree cannot route") && text.contains("can deadlock"));
    assert!(!fixture.daemon.log.text().contains("minhop"));
    let entry =
        |it: &Value| (it["node"].as_str().unwrap().to_owned(), it["changed_entries"].as_u64().unwrap() as usize);
    let planned = BTreeMap::from_iter(elements(&plan["fabric"]["routes"]["switches"]).iter().map(entry));

    let before = fixture.lfts();
    fixture.reload();
    let count = |(name, lft): (String, Vec<PortNum>)| {
        let changed = lft.iter().zip(&before[&name]).filter(|(new, old)| new != old).count();
        (changed > 0).then_some((name, changed))
    };
    assert_eq!(planned, fixture.lfts().into_iter().filter_map(count).collect());
    assert!(!planned.is_empty());
}

#[test]
fn a_broken_file_is_named_and_a_standby_plans_only_its_settings() {
    let fabric = ThreadedFabric::in_real_time();
    let conf = fabric.sandbox.write("conf", "sm_priority 2\n");
    let partitions = fabric.sandbox.write("partitions", "Default=0x7fff : ALL=full ;\n");
    let daemon = fabric.bring_up("H0", &["-F", &conf, "-P", &partitions]);
    let standby = fabric.start("H1", &["-F", &conf, "-p", "0", "-P", &partitions]).unwrap();
    standby.log.wait_for_line("Entering STANDBY state", 1);
    fabric.sandbox.write("conf", "sweep_interval 7\n");
    let expected =
        json!({"changes": ["sweep_interval changed from 10 to 7"], "notices": [], "differences": [], "fabric": null});
    assert_eq!(standby.json(&["plan"]), expected);

    fabric.sandbox.write("conf", "sweep_interval soon\n");
    assert!(daemon.refusal(&["plan"]).starts_with(&format!("weft: a reload would be refused: {conf}:1: ")));
    assert_eq!(daemon.json(&["status"])["degraded"], json!([]));
}

#[test]
fn a_reroute_is_previewed_and_check_asks_for_it() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(8));
    let spine = fabric.node("S8");
    let roots = fabric.sandbox.write("roots", format!("{}\n", fabric.with(|sim| sim.topology().node(spine).guid())));
    drop(fabric.bring_up("H0", &["-R", "updn", "-a", &roots]));
    let daemon = fabric.bring_up("H0", &["-R", "ftree"]);
    let writes = || fabric.with(|sim| sim.counters().lft_writes);
    let before = writes();
    let plan = daemon.json(&["plan", "--reroute"]);
    let figures = ["busiest_isl_before", "busiest_isl_after", "packet_loss"].map(|key| plan[key].clone());
    assert_eq!(figures, [json!(112), json!(28), json!("none")]);
    assert!(daemon.weft(&["plan", "--reroute"]).success().contains("The busiest ISL would go from 112 routes to 28"));

    let is_reported = || daemon.weft(&["check"]).stdout.contains("112 on the busiest ISL against 28");
    daemon.wait_until("the review", is_reported);
    assert_eq!(writes(), before);
    daemon.weft(&["sweep", "reroute"]).success();
    assert!(writes() - before >= plan["changed_blocks"].as_u64().unwrap() && !is_reported());
    assert!(daemon.weft(&["plan", "--reroute"]).success().ends_with("A reroute would change no LFT.\n"));
}
