//! How long `weft`'s commands take on a master with counters, a missing switch and a full journal.

use std::fs;
use std::time::Instant;

use weft_fabric::{NodeId, PortRef};

use crate::Fabric;
use crate::common::{Sm, TestFabric};
use crate::meter::wait_until_idle;
use crate::report::Figures;
use crate::served::ServedFabric;

/// More than the journal holds.
const EVENTS: usize = 31_000;
/// `HOSTS` stands for all hosts, and `ISL` for one end of an ISL.
const COMMANDS: [&str; 27] = [
    "status",
    "check",
    "metrics",
    "metrics --json",
    "nodes",
    "links",
    "groups",
    "partitions",
    "counters",
    "counters --json",
    "counters --errors",
    "events",
    "events --json",
    "events --since 1h H1",
    "path H0 H1",
    "job H[0-7]",
    "job HOSTS",
    "topology",
    "topology --format slurm",
    "map",
    "plan",
    "drain ISL",
    "undrain ISL",
    "port disable ISL",
    "port enable ISL",
    "port reset H1",
    "forget --all",
];

pub(crate) fn report(fabric: &Fabric, runs: usize) {
    Figures::median_of((0..runs).map(|_| run(fabric))).print(&format!("Commands, {}", fabric.name));
}

fn run(Fabric { topology, .. }: &Fabric) -> Figures {
    let simulator = ServedFabric::new(topology);
    let name = |id: NodeId| topology.node(id).description.to_string();
    let hosts = Vec::from_iter(topology.nodes().filter(|(_, node)| !node.is_switch()).map(|(id, _)| id));
    let leaf_of = |host| topology.links_of(host).next().unwrap().1.node;
    let is_isl = |&(near, _): &(PortRef, PortRef)| topology.is_isl(near);
    let isl = topology.links_of(leaf_of(hosts[hosts.len() / 2])).find(is_isl).unwrap().0;

    simulator.bring_up(Sm::Weftsm, Fabric::SM_HOST, "").process.stop();
    fill_journal(&simulator);
    simulator.fault(&format!("power-off {}", name(leaf_of(hosts[hosts.len() - 1]))));
    let master = simulator.bring_up(Sm::Weftsm, Fabric::SM_HOST, "--perfmgr").process;
    simulator.weft(Fabric::SM_HOST, "counters H0").success();

    let mut figures = Figures::default();
    for command in COMMANDS {
        wait_until_idle(&master);
        let arguments = command.replace("HOSTS", &format!("H[0-{}]", hosts.len() - 1));
        let arguments = arguments.replace("ISL", &format!("{}:{}", name(isl.node), isl.number));
        let start = Instant::now();
        let finished = simulator.weft(Fabric::SM_HOST, &arguments);
        figures.time(command, start.elapsed());
        assert!(!finished.stdout.is_empty() && finished.status.code() != Some(1), "{arguments}: {}", finished.stderr);
    }
    figures
}

/// Replaces the stored events by those of many pulled cables.
fn fill_journal(simulator: &ServedFabric) {
    let files = fs::read_dir(simulator.folder_of(Fabric::SM_HOST)).unwrap().map(|entry| entry.unwrap().path());
    let file = files.into_iter().find(|path| path.to_string_lossy().contains("weftsm-events.")).unwrap();
    let text = fs::read_to_string(&file).unwrap();
    let (heading, events) = text.split_once('\n').unwrap();
    let end = r#"{"node":"S0","node_guid":"0x0000000000000001","port":1}"#;
    let cables = format!(r#""cables":[{{"ends":[{end},{end}],"rate":"4xHDR"}}]"#);
    let event = events.lines().next().unwrap().replace(r#""cables":[]"#, &cables);
    let numbered = (1..=EVENTS).map(|number| event.replace(r#""sequence":1,"#, &format!(r#""sequence":{number},"#)));
    fs::write(file, format!("{heading}\n{}\n", Vec::from_iter(numbered).join("\n"))).unwrap();
}
