//! A node whose SMA hangs still forwards, so the hosts behind it keep working.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_fabric::{PortRef, Topology, shapes};
use weft_mad::Lid;
use weft_sim::{Behaviour, Simulator};
use weft_sm::{Control, SweepRequest};

use super::{active_hosts, is_active, pairs, route};
use crate::excluded_links::switch_tables::hosts;
use crate::harness::ipoib::{IpoibHosts, ipv4_mgid};
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::{member, path};
use crate::harness::sa::messages::{create_group, leave, path_between, test_mgid};
use crate::harness::{AT_ONCE, SECOND, World, has_cycle, isl_ends, sharded_test};
use crate::lft_write_order::looping_lid;

/// The SM has noticed a hang, or its end, within this time.
const NOTICED: Duration = Duration::from_secs(40);

#[derive(Clone, Copy, Debug)]
enum Hang {
    Silent,
    Busy,
}

/// Each host has joined the broadcast group and one of two others.
fn joined(topology: Topology) -> (SaWorld, IpoibHosts) {
    let mut world = SaWorld::running_on(topology);
    let mut hosts = IpoibHosts::everywhere(&world, |rank| vec![ipv4_mgid(rank % 2)]);
    hosts.run_for(&mut world, SECOND, AT_ONCE);
    (world, hosts)
}

/// More MLIDs than any test here uses.
fn mlids() -> impl Iterator<Item = Lid> {
    (0..6).map(|nth| Lid(Lid::MIN_MULTICAST.0 + nth))
}

fn hang(world: &World, name: &str, hang: Hang) {
    match hang {
        Hang::Silent => world.set_behaviour(name, Behaviour::Silent),
        Hang::Busy => world.with_node(name, |fabric, node| fabric.set_busy(node, 10_000 * SECOND)),
    }
    world.ask_for_sweep(SweepRequest::HeavySweep);
}

fn recover(world: &World, name: &str) {
    world.set_behaviour(name, Behaviour::Normal);
    world.with_node(name, |fabric, node| fabric.set_busy(node, Duration::ZERO));
}

/// The names of the nodes that the SM publishes as unmanaged.
fn unmanaged(world: &World) -> BTreeSet<String> {
    let snapshot = world.sms[0].runtime.published.get().unwrap();
    snapshot.unmanaged.iter().map(|port| snapshot.topology.node(port.node).description.to_string()).collect()
}

fn names(list: &str) -> BTreeSet<String> {
    list.split_whitespace().map(String::from).collect()
}

#[track_caller]
fn assert_paths(world: &mut SaWorld, one: &str, other: &str) {
    for (from, to) in [(one, other), (other, one)] {
        let record = world.query_record(from, path_between(world.gid(from), world.gid(to)));
        assert_eq!(record.get(path::DLID), world.lid(to));
    }
}

/// Maps each sender and MLID to the receivers, without the host that is `exempt`.
fn multicast_reach(world: &World, exempt: Option<PortRef>) -> BTreeMap<(PortRef, Lid), Vec<PortRef>> {
    let fabric = world.fabric();
    let mut reach = BTreeMap::new();
    for sender in hosts(&fabric).into_iter().filter(|&host| Some(host) != exempt) {
        for mlid in mlids() {
            let mut receivers = fabric.multicast_reach(sender, mlid).unwrap();
            receivers.retain(|&host| Some(host) != exempt);
            // Where the packets of a host that is not a member go is of no interest.
            let switch_port = fabric.topology().peer(sender).unwrap();
            if fabric.mft_ports(switch_port.node, mlid).contains(&switch_port.number) {
                reach.insert((sender, mlid), receivers);
            }
        }
    }
    reach
}

/// `host` is behind the node that hangs, as are all of `behind`. `keeps_multicast` says whether that host's groups work.
fn assert_hosts_keep_working(topology: Topology, name: &str, host: &str, behind: &str, keeps_multicast: bool) {
    for how in [Hang::Silent, Hang::Busy] {
        let (mut world, mut hosts) = joined(topology.clone());
        let registrations = world.registrations();
        let exempt = (!keeps_multicast).then(|| world.end_port(host));
        let reach = multicast_reach(&world, exempt);
        hang(&world, name, how);
        world.run_for(NOTICED);
        assert_eq!(unmanaged(&world), names(behind), "{:#?}", world.log().lines());
        assert_ne!(world.log().count(&format!("Unmanaged: \"{name}\"")), 0, "{:#?}", world.log().lines());
        world.assert_unicast_works();
        assert_eq!(multicast_reach(&world, exempt), reach);
        assert_paths(&mut world, host, "H7");
        assert!(world.registrations() == registrations);

        world.log().clear();
        let sets = world.sets_during(|world| world.run_for(200 * SECOND));
        assert_eq!((sets, world.log().lines()), (vec![], vec![]));

        recover(&world, name);
        hosts.run_for(&mut world, NOTICED, SECOND);
        assert_eq!(unmanaged(&world), names(""), "{:#?}", world.log().lines());
        world.assert_up(&[]);
        hosts.assert_multicast_works(&world);
    }
}

#[test]
fn a_hung_hca_keeps_working() {
    assert_hosts_keep_working(shapes::fat_tree2(4), "H3", "H3", "H3", true);
}

#[test]
fn the_hosts_of_a_hung_leaf_keep_working() {
    assert_hosts_keep_working(shapes::fat_tree2(4), "S1", "H3", "S1 H2 H3", true);
}

#[test]
fn all_hosts_keep_working_behind_the_hung_leaf_of_a_lone_sm() {
    assert_hosts_keep_working(shapes::fat_tree2(4), "S0", "H1", "S0 S1 S2 S3 S4 S5 H1 H2 H3 H4 H5 H6 H7", true);
}

/// A packet that enters the switch would leave it by another ISL and loop, so no tree leads into it.
#[test]
fn the_hosts_of_a_hung_transit_switch_keep_their_paths_and_the_others_their_multicast() {
    assert_hosts_keep_working(shapes::torus(&[4, 4], 1), "S5", "H5", "S5 H5", false);
}

#[test]
fn transit_traffic_leaves_a_hung_switch_and_returns_when_it_answers() {
    let (mut world, _) = joined(shapes::torus(&[4, 4], 1));
    let (switch, own_host) = (world.node("S5"), world.end_port("H5"));
    let transit_routes = |world: &World| {
        let fabric = world.fabric();
        let others = Vec::from_iter(active_hosts(&fabric).into_iter().filter(|&host| host != own_host));
        pairs(&others).filter(|&(from, to)| route(&fabric, from, to).unwrap().contains(&switch)).count()
    };
    assert_ne!(transit_routes(&world), 0);
    hang(&world, "S5", Hang::Silent);
    world.run_for(NOTICED);
    assert_eq!(transit_routes(&world), 0);
    recover(&world, "S5");
    world.run_for(NOTICED);
    assert_ne!(transit_routes(&world), 0);
}

#[test]
fn a_hung_hca_can_join_a_new_group() {
    let (mut world, _) = joined(shapes::fat_tree2(4));
    hang(&world, "H3", Hang::Silent);
    world.run_for(NOTICED);
    let mlids = ["H3", "H6"].map(|host| {
        let record = world.query_record(host, create_group(test_mgid(1), world.gid(host), 1));
        record.get(member::MLID)
    });
    world.assert_multicast_reach("H6", mlids[0], &["H3"]);
    world.assert_multicast_reach("H3", mlids[1], &["H6"]);
}

#[test]
fn a_node_that_reboots_and_still_hangs_is_no_longer_kept() {
    for name in ["H3", "S1"] {
        let (mut world, _) = joined(shapes::fat_tree2(4));
        let request = path_between(world.gid("H7"), world.gid("H3"));
        hang(&world, name, Hang::Silent);
        world.run_for(NOTICED);
        assert_eq!(world.query("H7", request.clone()).status(), 0);
        world.with_node(name, Simulator::reboot);
        world.run_for(NOTICED);
        assert_eq!(unmanaged(&world), names(""), "{name}");
        assert_ne!(world.query("H7", request).status(), 0, "{name}");
        world.assert_up(&[name]);
    }
}

#[test]
fn an_hca_that_moves_away_from_a_hung_leaf_is_managed_at_its_new_place() {
    let (mut world, mut hosts) = joined(shapes::fat_tree2(4));
    world.with_port("H5", 1, Simulator::unplug);
    hang(&world, "S1", Hang::Silent);
    world.run_for(NOTICED);
    let (moved, free) = (world.port("H3", 1), world.port("S2", 2));
    world.fabric().connect(moved, free);
    hosts.step(&mut world.fabric());
    hosts.run_for(&mut world, NOTICED, SECOND);
    assert_eq!(unmanaged(&world), names("S1 H2"), "{:#?}", world.log().lines());
    assert!(world.is_active("H3", 1), "{:#?}", world.log().lines());
    assert_paths(&mut world, "H3", "H7");
    let other = world.end_port("H7");
    assert!(pairs(&[moved, other]).all(|(from, to)| route(&world.fabric(), from, to).is_some()));

    recover(&world, "S1");
    hosts.run_for(&mut world, NOTICED, SECOND);
    world.assert_up(&[]);
    hosts.assert_multicast_works(&world);
}

/// Whether a packet can come back to an egress port. One from behind a hung switch may arrive twice, and then ends.
fn has_multicast_loop(fabric: &Simulator, mlid: Lid) -> bool {
    let mut steps = BTreeSet::new();
    for (near, far) in isl_ends(fabric.topology()) {
        if is_active(fabric, near) && is_active(fabric, far) && fabric.mft_ports(near.node, mlid).contains(&near.number)
        {
            let onward = fabric.mft_ports(far.node, mlid).into_iter().filter(|&number| number != far.number);
            steps.extend(onward.map(|number| (near, far.node.port(number))));
        }
    }
    has_cycle(steps)
}

/// Runs the world, and looks for a unicast or multicast loop after every Set.
fn run_without_loops(world: &mut World, time: Duration) -> Result<(), String> {
    let mut sets = world.sets_so_far();
    let mut fault = None;
    world.run_until(time, |world| {
        if sets != world.sets_so_far() {
            sets = world.sets_so_far();
            let fabric = world.fabric();
            let lid = looping_lid(&fabric).or_else(|| mlids().find(|&mlid| has_multicast_loop(&fabric, mlid)));
            fault = lid.map(|lid| format!("LID {lid} loops"));
        }
        fault.is_some()
    });
    fault.map_or(Ok(()), |fault| Err(format!("{fault}\n{:#?}", world.log().lines())))
}

fn change_links_and_groups_around_a_hung_switch(seed: u64) -> Result<(), String> {
    let mut random = Pcg64::seed_from_u64(seed);
    let shapes = [shapes::torus(&[3, 3], 1), shapes::torus(&[6], 1), shapes::fat_tree2(6)];
    let (mut world, mut ipoib) = joined(shapes[seed as usize % shapes.len()].clone());
    let isls = isl_ends(world.fabric().topology());
    let hosts = hosts(&world.fabric());
    let name = format!("S{}", random.random_range(1..6));
    hang(&world, &name, if random.random() { Hang::Silent } else { Hang::Busy });
    run_without_loops(&mut world, NOTICED)?;
    let mut unplugged = BTreeSet::new();
    for _ in 0..8 {
        let (near, far) = *isls.choose(&mut random).unwrap();
        match random.random_range(0..4) {
            0 => {
                world.fabric().unplug(near);
                unplugged.insert(near.min(far));
            }
            1 => unplugged.pop_first().into_iter().for_each(|port| world.fabric().plug(port)),
            _ => {
                for &host in hosts.choose_multiple(&mut random, 3) {
                    let request = if random.random_ratio(3, 4) { create_group } else { leave };
                    let request = request(test_mgid(random.random_range(0..2)), world.gid(host), 1);
                    world.inject(world.address_of(host), request.bytes(1));
                }
                world.sms[0].with_control(Control::note_sa_changes);
            }
        }
        run_without_loops(&mut world, *[AT_ONCE, SECOND, 15 * SECOND].choose(&mut random).unwrap())?;
    }
    recover(&world, &name);
    for port in unplugged {
        world.fabric().plug(port);
    }
    run_without_loops(&mut world, NOTICED)?;
    ipoib.run_for(&mut world, SECOND, AT_ONCE);
    let verdict = world.check_up(&[]).and_then(|()| ipoib.check_multicast(&world, world.sms[0].runtime.port));
    verdict.map_err(|fault| format!("{fault}\n{:#?}", world.log().lines()))
}

sharded_test!(nothing_loops_around_a_hung_switch, 24, change_links_and_groups_around_a_hung_switch);
