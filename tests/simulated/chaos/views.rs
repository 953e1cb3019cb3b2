//! A manager that has followed a run of events, one change at a time, must see what a new one sees.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_config::Settings;
use weft_fabric::{NodeId, PortRef, SwitchGraph, shapes};
use weft_mad::{Lid, Lmc};
use weft_routing::{Destination, MAX_LANES, Options, Problem, Progress, Rebalancing, Routes, verify};
use weft_sim::{Faults, Simulator};
use weft_sm::Configuration;
use weft_subnet::Snapshot;

use super::try_each_seed;
use crate::administration::bench::Bench;
use crate::administration::layout::{GET_TABLE, LID, NODE};
use crate::administration::messages::{Request, table};
use crate::world::SECOND;

/// What can be struck: all but the manager's host, its switch and the cable between them.
struct Targets {
    nodes: Vec<NodeId>,
    ports: Vec<PortRef>,
}

impl Targets {
    fn new(bench: &Bench) -> Self {
        let (own, fabric) = (bench.at("H0"), bench.fabric());
        let spared = [own, fabric.topology().peer(own).unwrap()];
        let nodes = fabric.topology().nodes().map(|(id, _)| id).filter(|&id| spared.iter().all(|it| it.node != id));
        let ports = fabric.topology().links().map(|(port, _)| port).filter(|port| !spared.contains(port));
        Self { nodes: nodes.collect(), ports: ports.collect() }
    }

    fn strike(&self, fabric: &mut Simulator, random: &mut Pcg64) {
        let node = *self.nodes.choose(random).unwrap();
        let [one, other] = [(); 2].map(|()| *self.ports.choose(random).unwrap());
        match (random.random_range(0..10), [one, other].map(|port| fabric.topology().peer(port))) {
            (0, _) => fabric.power_off(node),
            (1..=3, _) => fabric.reboot(node),
            (4, _) => fabric.unplug(one),
            (5 | 6, _) => fabric.plug(one),
            (7, _) if one != other => fabric.connect(one, other),
            (8, [Some(one_far), Some(other_far)]) if one != other && one != other_far => {
                fabric.connect(one, other_far);
                fabric.connect(other, one_far);
            }
            _ => fabric.set_faults(Faults { trap_loss: random.random_range(0..2).into(), ..Faults::default() }),
        }
    }
}

/// As lines that do not depend on the order of discovery.
fn describe(Snapshot { topology, .. }: &Snapshot) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for (near, far) in topology.links() {
        let (info, rate) = (topology.port(near).info, topology.rate(near));
        let link = (info.state(), info.neighbor_mtu(), info.operational_vls());
        lines.insert(format!("{} to {} at {rate}: {link:?}", topology.name(near), topology.name(far)));
    }
    for at in topology.end_ports() {
        let (name, port) = (topology.name(at), topology.port(at));
        lines.insert(format!("{name} is {} with {:?} and {:?}", port.guid, port.info.lids(), port.pkeys));
    }
    lines
}

/// The administrator's list of all nodes, and its answer for each LID.
fn records(bench: &Bench, top: Lid) -> BTreeSet<String> {
    let by_lid = (1..=top.0).map(|lid| table(NODE).with(LID, lid.into()));
    let ask = |request: Request| bench.ask_instantly("H0", request.method(GET_TABLE)).records();
    let answers = [table(NODE)].into_iter().chain(by_lid).map(ask).enumerate();
    // The LID and the port GUID. The rest tells through which port the node was first seen.
    let name = |record: &[u8]| [&record[..2], &record[24..32]].concat();
    answers
        .map(|(lid, found)| format!("query {lid}: {:x?}", Vec::from_iter(found.iter().map(|it| name(&it.0)))))
        .collect()
}

/// A new manager would read these entries, and might then choose others.
fn check_tables(fabric: &Simulator, Snapshot { topology, tables, .. }: &Snapshot) -> Result<(), String> {
    for (_, switch) in topology.switches() {
        let (node, column) = (fabric.topology().find(switch.guid()).unwrap(), tables.find(switch.guid()).unwrap());
        let mut lids = (1..=tables.top().0).map(Lid);
        if let Some(lid) = lids.find(|&lid| tables.port(column, lid) != fabric.forwarding_entry(node, lid)) {
            return Err(format!("{} has another entry for LID {lid}", switch.name()));
        }
    }
    Ok(())
}

fn verify_tables(Snapshot { topology, tables, routes, .. }: &Snapshot) -> Result<(), String> {
    let graph = &SwitchGraph::new(topology);
    let destination = |port| Destination::of(topology, graph, port, topology.port(port).info.lids()?);
    let problem = Problem {
        graph,
        destinations: &Vec::from_iter(topology.end_ports().filter_map(destination)),
        top: tables.top(),
        lanes: MAX_LANES,
        previous: &Routes::default(),
        options: &Options::default(),
        rebalancing: Rebalancing::Allowed,
        progress: &Progress::default(),
    };
    let held = Routes {
        tables: tables.clone(),
        tree: routes.tree.clone(),
        levels: routes.levels.clone(),
        ..Routes::default()
    };
    verify(&problem, &held).map_err(|flaw| format!("the tables fail the verifier: {flaw}"))
}

fn compare(what: &str, followed: BTreeSet<String>, fresh: &BTreeSet<String>) -> Result<(), String> {
    let differences = Vec::from_iter(followed.symmetric_difference(fresh));
    if differences.is_empty() { Ok(()) } else { Err(format!("{what} differ from a new manager's: {differences:#?}")) }
}

fn run(seed: u64) -> Result<(), String> {
    let mut random = Pcg64::seed_from_u64(seed);
    let bench = Bench::unmanaged(match seed % 3 {
        0 => shapes::fat_tree2(6),
        1 => shapes::fat_tree3(4),
        _ => shapes::torus(&[3, 3], 2),
    });
    let targets = Targets::new(&bench);
    // These may be added later.
    targets.nodes.choose_multiple(&mut random, 3).for_each(|&node| bench.fabric().power_off(node));
    let mut settings =
        Settings { lmc: Some(Lmc(random.random_range(0..2))), qos: seed % 4 == 1, ..Settings::default() };
    let mut bench = bench.up(settings.clone());
    for _ in 0..random.random_range(1..30) {
        targets.strike(&mut bench.fabric(), &mut random);
        if random.random_bool(0.05) {
            settings.qos = !settings.qos;
            bench.reload(Configuration { settings: settings.clone(), ..Configuration::default() });
        }
        let longest = *[1, 200, 100_000, 12_000_000].choose(&mut random).unwrap();
        bench.run_for(Duration::from_micros(random.random_range(0..longest)));
    }
    bench.run_for(60 * SECOND);
    bench.verdict(&[])?;

    let host = &bench.managers[0].host;
    let (published, served) = (host.snapshot.take().unwrap(), host.administrator.snapshot().unwrap());
    verify_tables(&published)?;
    check_tables(&bench.fabric(), &published)?;
    check_tables(&bench.fabric(), &served)?;
    let answers = records(&bench, published.tables.top());
    bench.kill(0);
    bench.start("H0", settings);
    bench.expect_up(10 * SECOND, &[]);
    let fresh = describe(&bench.managers[0].host.snapshot.take().unwrap());
    compare("the published ports", describe(&published), &fresh)?;
    compare("the administrator's ports", describe(&served), &fresh)?;
    compare("the node records", answers, &records(&bench, published.tables.top()))
}

#[test]
fn after_any_sequence_of_events_the_view_is_that_of_a_full_sweep() {
    try_each_seed(100, run);
}
