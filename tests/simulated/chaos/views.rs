//! An SM that has followed a run of events, one change at a time, must see the subnet as a new SM sees it.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_config::Settings;
use weft_fabric::{NodeId, PortRef, SwitchGraph, shapes};
use weft_mad::{Lid, Lmc};
use weft_routing::{Destination, Routes, verify};
use weft_sim::{Faults, Simulator};
use weft_sm::Configuration;
use weft_subnet::Snapshot;

use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::{GET_TABLE, LID, NODE};
use crate::harness::sa::messages::{Request, get_table};
use crate::harness::{SECOND, sharded_test};

/// What a fault may hit: everything but the SM's HCA, its switch and the link between them.
struct Targets {
    nodes: Vec<NodeId>,
    ports: Vec<PortRef>,
}

impl Targets {
    fn new(world: &SaWorld) -> Self {
        let own = world.end_port("H0");
        let fabric = world.fabric();
        let spared = [own, fabric.topology().peer(own).unwrap()];
        let nodes = fabric.topology().nodes().map(|(id, _)| id).filter(|&id| spared.iter().all(|it| it.node != id));
        let ports = fabric.topology().links().map(|(port, _)| port).filter(|port| !spared.contains(port));
        Self { nodes: nodes.collect(), ports: ports.collect() }
    }

    fn inject(&self, fabric: &mut Simulator, random: &mut Pcg64) {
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

/// Describes the subnet in lines that do not depend on the order of discovery.
fn describe(Snapshot { topology, .. }: &Snapshot) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for (near, far) in topology.links() {
        let info = topology.port(near).info;
        let rate = topology.rate(near);
        let link = (info.state(), info.neighbor_mtu(), info.operational_vls());
        lines.insert(format!("{} to {} at {rate}: {link:?}", topology.name(near), topology.name(far)));
    }
    for at in topology.end_ports() {
        let name = topology.name(at);
        let port = topology.port(at);
        lines.insert(format!("{name} is {} with {:?} and {:?}", port.guid, port.info.lids(), port.pkeys));
    }
    lines
}

/// The SA's table of all NodeRecords, and its answer for each LID.
fn records(world: &SaWorld, top: Lid) -> BTreeSet<String> {
    let by_lid = (1..=top.0).map(|lid| get_table(NODE).with(LID, lid.into()));
    let ask = |request: Request| world.query_instantly("H0", request.method(GET_TABLE)).records();
    let answers = [get_table(NODE)].into_iter().chain(by_lid).map(ask).enumerate();
    // Keep only the LID and the port GUID. The other fields depend on the port through which the node was first seen.
    let name = |record: &[u8]| [&record[..2], &record[24..32]].concat();
    answers
        .map(|(lid, found)| format!("query {lid}: {:x?}", Vec::from_iter(found.iter().map(|it| name(&it.0)))))
        .collect()
}

/// Checks that the switches hold the snapshot's LFTs. This must precede the new SM, which might choose other routes.
fn check_tables(fabric: &Simulator, Snapshot { topology, lfts: tables, .. }: &Snapshot) -> Result<(), String> {
    for (_, switch) in topology.switches() {
        let node = fabric.topology().find(switch.guid()).unwrap();
        let column = tables.find(switch.guid()).unwrap();
        let mut lids = (1..=tables.top().0).map(Lid);
        if let Some(lid) = lids.find(|&lid| tables.port(column, lid) != fabric.lft_entry(node, lid)) {
            return Err(format!("{} has another entry for LID {lid}", switch.name()));
        }
    }
    Ok(())
}

fn verify_tables(Snapshot { topology, lfts: tables, routes, .. }: &Snapshot) -> Result<(), String> {
    let graph = &SwitchGraph::new(topology);
    let destination = |port| Destination::of(topology, graph, port, topology.port(port).info.lids()?);
    let destinations = Vec::from_iter(topology.end_ports().filter_map(destination));
    let held = Routes {
        tables: tables.clone(),
        tree: routes.tree.clone(),
        path_sls: routes.path_sls.clone(),
        ..Routes::default()
    };
    verify(graph, &destinations, &held).map_err(|flaw| format!("the tables fail the verifier: {flaw}"))
}

fn compare(what: &str, followed: BTreeSet<String>, fresh: &BTreeSet<String>) -> Result<(), String> {
    let differences = Vec::from_iter(followed.symmetric_difference(fresh));
    if differences.is_empty() { Ok(()) } else { Err(format!("{what} differ from a new SM's: {differences:#?}")) }
}

fn run(seed: u64) -> Result<(), String> {
    let mut random = Pcg64::seed_from_u64(seed);
    let world = SaWorld::without_sm(match seed % 3 {
        0 => shapes::fat_tree2(6),
        1 => shapes::fat_tree3(4),
        _ => shapes::torus(&[3, 3], 2),
    });
    let targets = Targets::new(&world);
    // Start without three nodes, which a later reboot may add.
    for &node in targets.nodes.choose_multiple(&mut random, 3) {
        world.fabric().power_off(node);
    }
    let mut settings =
        Settings { lmc: Some(Lmc(random.random_range(0..2))), qos: seed % 4 == 1, ..Settings::default() };
    let mut world = world.brought_up(settings.clone());
    for _ in 0..random.random_range(1..30) {
        targets.inject(&mut world.fabric(), &mut random);
        if random.random_bool(0.05) {
            settings.qos = !settings.qos;
            world.reload(Configuration { settings: settings.clone(), ..Configuration::default() });
        }
        let longest = *[1, 200, 100_000, 12_000_000].choose(&mut random).unwrap();
        world.run_for(Duration::from_micros(random.random_range(0..longest)));
    }
    world.run_for(60 * SECOND);
    world.check_up(&[])?;

    let runtime = &world.sms[0].runtime;
    let published = runtime.snapshot.take().unwrap();
    let served = runtime.published.get().unwrap();
    verify_tables(&published)?;
    check_tables(&world.fabric(), &published)?;
    check_tables(&world.fabric(), &served)?;
    let answers = records(&world, published.lfts.top());
    world.kill(0);
    world.start("H0", settings);
    world.expect_up(10 * SECOND, &[]);
    let fresh = describe(&world.sms[0].runtime.snapshot.take().unwrap());
    compare("the published ports", describe(&published), &fresh)?;
    compare("the SA's ports", describe(&served), &fresh)?;
    compare("the node records", answers, &records(&world, published.lfts.top()))
}

sharded_test!(after_any_sequence_of_events_the_view_is_that_of_a_full_sweep, 100, run);
