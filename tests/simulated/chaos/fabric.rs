//! One manager on a fabric whose cables move, and whose nodes reboot and misbehave.

use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_config::Settings;
use weft_fabric::{NodeId, PortRef, shapes};
use weft_mad::{AttributeId, Key, Lmc, PKey};
use weft_routing::{Engine, Options};
use weft_sim::{Behaviour, Faults};
use weft_sm::Configuration;

use super::{BUSY_TIMES, HOST_TICK, try_each_seed};
use crate::ipoib::{Hosts, ipv4_mgid};
use crate::world::{SECOND, World};

/// Returns the node that it made an impostor, if any.
fn strike(
    world: &mut World,
    home: &str,
    random: &mut Pcg64,
    nodes: &[NodeId],
    ports: &[PortRef],
    configuration: &mut Configuration,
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
        Behaviour::Slow(Duration::from_millis(20)),
        Behaviour::Slow(Duration::from_millis(300)),
    ];
    match random.random_range(0..14) {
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
        10 => {
            if configuration.settings.m_key() != Key::NONE {
                *configuration = guarded(world, configuration.clone());
            }
            world.reload(configuration.clone());
        }
        11 => {
            let former = world.kill(0);
            world.start_with(home, configuration.clone());
            world.managers[0].host.keys.swap(&former.host.keys);
            world.managers[0].host.policy.swap(&former.host.policy);
        }
        12 => world.fabric().set_busy(node, *BUSY_TIMES.choose(random).unwrap()),
        _ => {}
    }
    None
}

/// With QoS, and with the other of two M_Keys and of two partitions.
fn guarded(world: &World, Configuration { settings, routing, .. }: Configuration) -> Configuration {
    let turn = settings.m_key().0 % 2 + 1;
    let rules = format!("Default=0x7fff, ipoib : ALL=full; p={turn} : ALL_CAS=full;");
    Configuration { routing, ..world.partitioned(Settings { m_key: Some(Key(turn)), qos: true, ..settings }, &rules) }
}

/// Of the ports that the manager can reach.
fn check_guards(world: &World, settings: &Settings) -> Result<(), String> {
    let (fabric, seen) = (world.fabric(), world.managers[0].host.snapshot.borrow());
    let topology = fabric.topology();
    let is_reached = |&port: &PortRef| {
        let guid = topology.port(port).guid;
        seen.iter().any(|seen| seen.topology.end_ports().any(|it| seen.topology.port(it).guid == guid))
    };
    for port in topology.end_ports().filter(is_reached) {
        let is_host = !topology.node(port.node).is_switch();
        let gate = topology.peer(port).filter(|gate| topology.node(gate.node).is_switch());
        let own = (is_host && settings.m_key() != Key::NONE).then_some(PKey(settings.m_key().0 as u16).as_full());
        let has_pkeys = |port| {
            fabric.pkeys(port).into_iter().filter(|key| key.0 != 0).eq([PKey::DEFAULT_FULL].into_iter().chain(own))
        };
        let is_filtered = gate.is_none_or(|gate| has_pkeys(gate) && topology.port(gate).info.enforces_inbound());
        if topology.port(port).info.m_key() != settings.m_key() || !has_pkeys(port) || !is_filtered {
            return Err(format!("{} has wrong keys", topology.name(port)));
        }
    }
    Ok(())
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
    let m_key_protection_level = (seed / 6 % 3) as u8;
    let settings =
        Settings { lmc: Some(Lmc(random.random_range(0..3))), m_key_protection_level, ..Settings::default() };
    let mut configuration = Configuration {
        settings,
        routing: Options::with_engine(*Engine::ALL.choose(&mut random).unwrap()),
        ..Configuration::default()
    };
    if seed % 2 == 1 {
        configuration = guarded(&world, configuration);
    }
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
        impostors.extend(strike(&mut world, home, &mut random, &nodes, &ports, &mut configuration));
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
    let verdict = verdict.and_then(|()| check_guards(&world, &configuration.settings));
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
    try_each_seed(300, run);
}
