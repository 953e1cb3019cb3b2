//! The routes of the default engine, as the switches hold them.

use std::collections::{BTreeMap, BTreeSet};

use weft_config::Settings;
use weft_fabric::{PortRef, Topology, ibnetdiscover, shapes};
use weft_mad::{Lid, PortNum};
use weft_routing::{Engine, Options};
use weft_sm::Configuration;

use crate::harness::ipoib::IpoibHosts;
use crate::harness::{AT_ONCE, SECOND, World, has_cycle, isl_ends};

/// A tree of three tiers in which every switch has an HCA, so that multicast reaches the spines and the cores.
fn tree_with_hosts_everywhere() -> Topology {
    let tree = shapes::fat_tree3(6);
    let mut text = String::new();
    for (id, switch) in tree.nodes() {
        let (kind, ports) = if switch.is_switch() { ("Switch", 7) } else { ("Hca", 1) };
        let name = switch.description;
        text += &format!("{kind} {ports} \"{name}\"\n");
        for (port, peer) in tree.links_of(id) {
            text += &format!("[{}] \"{}\"[{}]\n", port.number, tree.node(peer.node).description, peer.number);
        }
        if switch.is_switch() {
            text += &format!("[7] \"on-{name}\"[1]\n\nHca 1 \"on-{name}\"\n[1] \"{name}\"[7]\n");
        }
        text += "\n";
    }
    ibnetdiscover::parse(text.as_bytes()).unwrap().topology
}

fn fabrics() -> [Topology; 3] {
    [tree_with_hosts_everywhere(), shapes::torus(&[5, 4], 1), shapes::dragonfly(3, 1, 2)]
}

/// Whether the routes to every LID and the tree of the broadcast group form a credit loop.
fn has_credit_loop(world: &World) -> bool {
    let lids = world.lids();
    let fabric = world.fabric();
    let mut waits = BTreeSet::new();
    for (near, far) in isl_ends(fabric.topology()) {
        let crossing = lids.values().filter(|&&lid| fabric.lft_entry(near.node, lid) == near.number);
        waits.extend(crossing.map(|&lid| (near, far.node.port(fabric.lft_entry(far.node, lid)))));
        if fabric.mft_ports(near.node, Lid::MIN_MULTICAST).contains(&near.number) {
            let onward = fabric.mft_ports(far.node, Lid::MIN_MULTICAST).into_iter().filter(|&port| port != far.number);
            waits.extend(onward.map(|port| (near, far.node.port(port))));
        }
    }
    has_cycle(waits)
}

fn entries(world: &World) -> BTreeMap<(PortRef, Lid), PortNum> {
    let lids = world.lids();
    let fabric = world.fabric();
    let switches = fabric.topology().switches().map(|(id, _)| id.port(PortNum::MANAGEMENT));
    let cells = switches.flat_map(|switch| lids.values().map(move |&lid| (switch, lid)));
    cells.map(|(switch, lid)| ((switch, lid), fabric.lft_entry(switch.node, lid))).collect()
}

fn joined(topology: Topology, engine: Engine) -> (World, IpoibHosts) {
    let mut world = World::new(topology, 1);
    world.start_with("H0", Configuration { routing: Options::with_engine(engine), ..Configuration::default() });
    let mut hosts = IpoibHosts::everywhere(&world, |_| Vec::new());
    hosts.run_for(&mut world, 2 * SECOND, AT_ONCE);
    (world, hosts)
}

#[test]
fn unicast_and_multicast_form_no_credit_loop_as_isls_go_and_return() {
    for topology in fabrics() {
        assert!(has_credit_loop(&joined(topology.clone(), Engine::MinHop).0));
        let (mut world, mut hosts) = joined(topology.clone(), Engine::Auto);
        let whole = entries(&world);
        let ends = isl_ends(&topology);
        let mut settle = |world: &mut World| {
            hosts.run_for(world, 11 * SECOND, AT_ONCE);
            world.assert_up(&[]);
            hosts.assert_multicast_works(world);
            assert!(!has_credit_loop(world));
        };
        for first in (0..ends.len() / 2).step_by(ends.len() / 8) {
            let lost = [ends[first].0, ends[first + ends.len() / 2 - 1].0];
            for port in lost {
                world.fabric().unplug(port);
                settle(&mut world);
            }
            for port in lost {
                world.fabric().plug(port);
                settle(&mut world);
            }
            let moved = entries(&world).into_iter().filter(|(cell, port)| whole[cell] != *port).count();
            assert_eq!(moved, 0, "{:#?}", world.log().lines());
        }
        assert_eq!(world.log().count("ERR 8109"), 0, "the routes of auto failed the verifier");
    }
}

#[test]
fn a_restart_on_a_damaged_fabric_keeps_the_routes_and_the_trees() {
    for topology in fabrics() {
        let (mut world, mut hosts) = joined(topology.clone(), Engine::Auto);
        let on_tree = |&(port, _): &(PortRef, PortRef)| {
            world.fabric().mft_ports(port.node, Lid::MIN_MULTICAST).contains(&port.number)
        };
        let (lost, _) = isl_ends(&topology).into_iter().rfind(on_tree).unwrap();
        world.fabric().unplug(lost);
        hosts.run_for(&mut world, 11 * SECOND, AT_ONCE);
        let before = world.fabric().counters();
        world.kill(0);
        world.start("H0", Settings::default());
        hosts.run_for(&mut world, 60 * SECOND, AT_ONCE);
        let after = world.fabric().counters();
        assert_eq!(world.log().count("The routes found on the fabric are kept"), 1);
        assert_eq!((after.lft_writes, after.mft_writes), (before.lft_writes, before.mft_writes));
        assert!(!has_credit_loop(&world));
    }
}

#[test]
fn the_routes_do_not_depend_on_where_the_sm_sits() {
    for topology in fabrics() {
        let [first, others @ ..] = ["H0", "H7", "S3"].map(|sm_node| {
            let mut world = World::new(topology.clone(), 1);
            world.start(sm_node, Settings::default());
            world.expect_up(SECOND, &[]);
            // The SM's own port takes the first LID, so the LIDs differ. Compare by GUID.
            let owners = BTreeMap::from_iter(world.lids().into_iter().map(|(guid, lid)| (lid, guid)));
            BTreeMap::from_iter(entries(&world).into_iter().map(|((switch, lid), port)| ((switch, owners[&lid]), port)))
        });
        assert!(others.iter().all(|other| *other == first));
    }
}
