//! One manager on a fabric whose cables move, and whose nodes reboot and misbehave.

use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_config::Settings;
use weft_fabric::{NodeId, PortRef, shapes};
use weft_mad::{AttributeId, Lmc};
use weft_routing::{Engine, Options};
use weft_sim::{Behaviour, Faults};
use weft_sm::Configuration;

use super::{HOST_TICK, try_each_seed};
use crate::ipoib::{Hosts, ipv4_mgid};
use crate::world::{SECOND, World};

/// Returns the node that it made an impostor, if any.
fn strike(
    world: &mut World,
    home: &str,
    random: &mut Pcg64,
    nodes: &[NodeId],
    ports: &[PortRef],
    configuration: &Configuration,
) -> Option<NodeId> {
    let (node, other) = (*nodes.choose(random).unwrap(), *nodes.choose(random).unwrap());
    let (port, other_port) = (*ports.choose(random).unwrap(), *ports.choose(random).unwrap());
    let misbehaviours = [
        Behaviour::Silent,
        Behaviour::RefusesSets,
        Behaviour::Garbles,
        Behaviour::Ignores(AttributeId::PortInfo),
        Behaviour::Ignores(AttributeId::LinearForwardingTable),
        Behaviour::Ignores(AttributeId::MulticastForwardingTable),
    ];
    match random.random_range(0..13) {
        0 => world.fabric().unplug(port),
        1 | 2 => world.fabric().plug(port),
        3 if port != other_port => world.fabric().connect(port, other_port),
        4 => world.fabric().power_off(node),
        5 | 6 => world.fabric().reboot(node),
        7 => world.fabric().set_behaviour(node, *misbehaviours.choose(random).unwrap()),
        8 => world.fabric().set_behaviour(node, Behaviour::Normal),
        9 => {
            // A GUID changes only with a reboot.
            world.fabric().impersonate(node, other);
            world.fabric().reboot(node);
            return Some(node);
        }
        10 => world.reload(configuration.clone()),
        11 => {
            world.kill(0);
            world.start_with(home, configuration.clone());
        }
        _ => {}
    }
    None
}

fn run(seed: u64) -> Result<(), String> {
    let mut random = Pcg64::seed_from_u64(seed);
    let topology = match seed % 3 {
        0 => shapes::fat_tree2(4),
        1 => shapes::fat_tree3(4),
        _ => shapes::torus(&[3, 3], 1),
    };
    let mut world = World::new(topology.clone(), seed);
    let home = if random.random_bool(0.2) { "S1" } else { "H0" };
    let nodes: Vec<NodeId> = topology.nodes().map(|(id, _)| id).filter(|&id| id != world.node(home)).collect();
    let ports: Vec<PortRef> = topology.links().map(|(port, _)| port).collect();
    let settings = Settings { lmc: Lmc(random.random_range(0..3)), ..Settings::default() };
    let configuration = Configuration {
        settings,
        routing: Options::with_engine(*Engine::ALL.choose(&mut random).unwrap()),
        ..Configuration::default()
    };
    world.fabric().set_faults(Faults {
        loss: *[0.0, 0.02, 0.2].choose(&mut random).unwrap(),
        duplication: 0.02,
        delay: 0.02,
        max_delay: Duration::from_millis(300),
        trap_loss: *[0.0, 0.5].choose(&mut random).unwrap(),
        vl15_buffer: None,
    });
    world.start_with(home, configuration.clone());
    // The groups fill more than one block of the multicast tables.
    let mut hosts = Hosts::everywhere(&world, |rank| (0..5).map(|nth| ipv4_mgid(rank / 2 * 5 + nth)).collect());
    let mut impostors = Vec::new();
    for _ in 0..random.random_range(1..40) {
        let longest = *[100, 5_000, 500_000, 15_000_000].choose(&mut random).unwrap();
        hosts.run_for(&mut world, Duration::from_micros(random.random_range(0..longest)), HOST_TICK);
        impostors.extend(strike(&mut world, home, &mut random, &nodes, &ports, &configuration));
    }

    world.fabric().set_faults(Faults::default());
    nodes.iter().for_each(|&node| world.fabric().set_behaviour(node, Behaviour::Normal));
    for node in impostors {
        world.fabric().impersonate(node, node);
        world.fabric().reboot(node);
    }
    let own = world.port(home, 1);
    if !world.info(home, 1).state().is_up() {
        let gate = world.port("S0", 1);
        world.fabric().reboot(gate.node);
        world.fabric().connect(own, gate);
    }
    hosts.run_for(&mut world, 400 * SECOND, HOST_TICK);
    if world.log().count("failed the verifier") > 0 {
        return Err(format!("auto made unsound routes: {:#?}", world.log().lines()));
    }
    let verdict = world.verdict(&[]).and_then(|()| hosts.verdict(&world, world.managers[0].host.port));
    verdict.map_err(|fault| format!("{fault}: {:#?}", world.log().lines()))?;

    world.log().clear();
    let sets = world.fabric().counters().sets;
    world.run_for(60 * SECOND);
    let is_quiet = world.fabric().counters().sets == sets && world.log().lines().is_empty();
    let is_idle = world.run_until(SECOND, |world| world.managers[0].outstanding() == 0);
    if is_quiet && is_idle {
        Ok(())
    } else {
        Err(format!("the manager does not come to rest: {:#?}", world.log().lines()))
    }
}

#[test]
fn the_fabric_recovers_from_any_sequence_of_faults() {
    try_each_seed(run);
}
