//! One SM on a fabric whose cables move, and whose nodes reboot and misbehave.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_config::Settings;
use weft_fabric::{NodeId, PortRef, shapes};
use weft_mad::{AttributeId, Key, Lmc, PKey, PortState};
use weft_routing::{Engine, Options};
use weft_sim::{Behaviour, Faults};
use weft_sm::Configuration;

use super::safety::SafetyCheck;
use super::tenancy::Tenancy;
use super::{BUSY_TIMES, HOST_TICK};
use crate::harness::ipoib::{IpoibHosts, ipv4_mgid};
use crate::harness::{SECOND, World, port_m_key, sharded_test};

/// Runs the world and its hosts under the safety check.
fn run_for(world: &mut World, hosts: &mut IpoibHosts, safety: &mut SafetyCheck, time: Duration) -> Result<(), String> {
    let end = world.now() + time;
    while world.now() < end {
        hosts.step(&mut world.fabric());
        let verdict = safety.run_until(world, HOST_TICK.min(end - world.now()), |_| false);
        verdict.map_err(|violation| format!("{violation}\n{:#?}", world.log().lines()))?;
    }
    hosts.step(&mut world.fabric());
    Ok(())
}

/// Injects one random fault or repair. If that gives a node another node's GUID, returns the node.
fn inject(
    world: &mut World,
    sm_node: &str,
    random: &mut Pcg64,
    nodes: &[NodeId],
    ports: &[PortRef],
    configuration: &mut Configuration,
) -> Option<NodeId> {
    let node = *nodes.choose(random).unwrap();
    let other = *nodes.choose(random).unwrap();
    let port = *ports.choose(random).unwrap();
    let other_port = *ports.choose(random).unwrap();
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
                *configuration = with_next_keys(world, configuration.clone());
            }
            world.reload(configuration.clone());
        }
        11 => {
            let former = world.kill(0);
            world.start_with(sm_node, configuration.clone());
            world.sms[0].runtime.keys.swap(&former.runtime.keys);
            world.sms[0].runtime.policy.swap(&former.runtime.policy);
            world.sms[0].runtime.tenants.swap(&former.runtime.tenants);
        }
        12 => world.fabric().set_busy(node, *BUSY_TIMES.choose(random).unwrap()),
        _ => {}
    }
    None
}

/// Turns QoS on, and alternates between two M_Keys. All HCAs are in a partition whose P_Key equals the M_Key.
fn with_next_keys(world: &World, Configuration { settings, routing, .. }: Configuration) -> Configuration {
    let turn = settings.m_key().0 % 2 + 1;
    let rules = format!("Default=0x7fff, ipoib : ALL=full; p={turn} : ALL_CAS=full;");
    Configuration { routing, ..world.partitioned(Settings { m_key: Some(Key(turn)), qos: true, ..settings }, &rules) }
}

/// Checks the M_Key, the P_Keys and partition enforcement of every end port that the SM can reach.
fn check_keys(world: &World, settings: &Settings, tenancy: Option<&Tenancy>) -> Result<(), String> {
    let fabric = world.fabric();
    let seen = world.sms[0].runtime.snapshot.borrow();
    let topology = fabric.topology();
    let is_reached = |&port: &PortRef| {
        let guid = topology.port(port).guid;
        seen.iter().any(|seen| seen.topology.end_ports().any(|it| seen.topology.port(it).guid == guid))
    };
    for port in topology.end_ports().filter(is_reached) {
        let is_host = !topology.node(port.node).is_switch();
        let switch_port = topology.peer(port).filter(|switch_port| topology.node(switch_port.node).is_switch());
        let own = (is_host && settings.m_key() != Key::NONE).then_some(PKey(settings.m_key().0 as u16).as_full());
        let keys_of = |guid| tenancy.into_iter().flat_map(move |tenancy| tenancy.keys_of(guid));
        let has_pkeys = |port, wanted: &BTreeSet<PKey>| {
            let held = Vec::from_iter(fabric.pkeys(port).into_iter().filter(|key| key.0 != 0));
            held.first() == Some(&PKey::DEFAULT_FULL)
                && held.len() == wanted.len()
                && wanted.iter().all(|key| held.contains(key))
        };
        let mut wanted = BTreeSet::from_iter(keys_of(topology.port(port).guid).chain(own).chain([PKey::DEFAULT_FULL]));
        let is_keyed = has_pkeys(port, &wanted);
        let vports = fabric.vports(port).filter_map(|at| fabric.vport(at)).filter(|it| it.state == PortState::Active);
        wanted.extend(vports.flat_map(|vport| keys_of(vport.config.guid)));
        let is_filtered = switch_port.is_none_or(|switch_port| {
            has_pkeys(switch_port, &wanted) && topology.port(switch_port).info.enforces_inbound()
        });
        let m_key = match settings.m_key_per_port {
            true => port_m_key(settings.m_key(), topology.port(port).guid),
            false => settings.m_key(),
        };
        if topology.port(port).info.m_key() != m_key || !is_keyed || !is_filtered {
            return Err(format!("{} has wrong keys", topology.name(port)));
        }
    }
    Ok(())
}

fn run(seed: u64) -> Result<(), String> {
    run_with(seed, None)
}

fn run_with_tenants(seed: u64) -> Result<(), String> {
    run_with(seed, Some(Tenancy::new(seed)))
}

fn run_with(seed: u64, mut tenancy: Option<Tenancy>) -> Result<(), String> {
    let mut random = Pcg64::seed_from_u64(seed);
    let topology = match seed % 3 {
        0 => shapes::fat_tree2(4),
        1 => shapes::fat_tree3(4),
        _ => shapes::torus(&[3, 3], 1),
    };
    let mut world = World::new(topology.clone(), seed);
    let sm_node = if random.random_bool(0.2) { "S1" } else { "H0" };
    let nodes: Vec<NodeId> = topology.nodes().map(|(id, _)| id).filter(|&id| id != world.node(sm_node)).collect();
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
        configuration.settings.m_key_per_port = m_key_protection_level == 2 && seed % 8 == 5;
        configuration = with_next_keys(&world, configuration);
    }
    if let Some(tenancy) = &mut tenancy {
        tenancy.prepare(&world, &mut configuration.settings);
    }
    world.fabric().set_faults(Faults {
        loss: *[0.0, 0.02, 0.2].choose(&mut random).unwrap(),
        duplication: 0.02,
        delay: 0.02,
        max_delay: Duration::from_millis(300),
        trap_loss: *[0.0, 0.5].choose(&mut random).unwrap(),
        vl15_buffer: None,
    });
    let mut safety = SafetyCheck::new(&world);
    world.start_with(sm_node, configuration.clone());
    // The groups fill more than one MFT block.
    let mut hosts = IpoibHosts::everywhere(&world, |rank| (0..5).map(|nth| ipv4_mgid(rank / 2 * 5 + nth)).collect());
    let mut duplicates = Vec::new();
    for _ in 0..random.random_range(1..40) {
        let longest = *[100, 5_000, 500_000, 15_000_000].choose(&mut random).unwrap();
        run_for(&mut world, &mut hosts, &mut safety, Duration::from_micros(random.random_range(0..longest)))?;
        duplicates.extend(inject(&mut world, sm_node, &mut random, &nodes, &ports, &mut configuration));
        if let Some(tenancy) = &mut tenancy {
            tenancy.inject(&world);
        }
        safety.note_fault(&world);
    }

    world.fabric().set_faults(Faults::default());
    for &node in &nodes {
        world.fabric().set_behaviour(node, Behaviour::Normal);
    }
    for node in duplicates {
        world.fabric().impersonate(node, node);
        world.fabric().reboot(node);
    }
    let own = world.port(sm_node, 1);
    if !world.port_info(sm_node, 1).state().is_up() {
        let switch_port = world.port("S0", 1);
        world.fabric().reboot(switch_port.node);
        world.fabric().connect(own, switch_port);
    }
    run_for(&mut world, &mut hosts, &mut safety, 400 * SECOND)?;
    let verdict = world.check_up(&[]).and_then(|()| hosts.check_multicast(&world, world.sms[0].runtime.port));
    let verdict = verdict.and_then(|()| check_keys(&world, &configuration.settings, tenancy.as_ref()));
    let verdict = verdict.and_then(|()| tenancy.map_or(Ok(()), |tenancy| tenancy.check(&world)));
    verdict.map_err(|fault| format!("{fault}: {:#?}", world.log().lines()))?;

    world.log().clear();
    let sets = world.fabric().counters().sets;
    world.run_for(60 * SECOND);
    let is_quiet = world.fabric().counters().sets == sets && world.log().lines().is_empty();
    let is_idle = world.run_until(SECOND, |world| world.sms[0].outstanding() == 0);
    if is_quiet && is_idle { Ok(()) } else { Err(format!("the SM does not come to rest: {:#?}", world.log().lines())) }
}

sharded_test!(the_fabric_recovers_from_any_sequence_of_faults, 300, run);
sharded_test!(tenants_and_virtual_ports_recover_from_any_sequence_of_faults, 100, run_with_tenants);

/// Each seed brings about a rare case.
#[test]
fn rare_cases() {
    let silent_switch_with_a_link_given_up = [2702];
    let switch_that_refuses_to_drop_a_branch = [5519, 6209];
    let switch_that_refuses_a_higher_top = [7831];
    let restart_beside_a_node_that_garbles = [4462, 6252];
    let seeds = [
        &restart_beside_a_node_that_garbles[..],
        &silent_switch_with_a_link_given_up,
        &switch_that_refuses_to_drop_a_branch,
        &switch_that_refuses_a_higher_top,
    ];
    for seed in seeds.concat() {
        assert_eq!(run(seed), Ok(()), "seed {seed}");
    }
}
