//! Multicast trees through changes of the fabric, and the SA under a storm of requests.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use weft_config::Settings;
use weft_fabric::{NodeId, shapes};
use weft_mad::{AttributeId, CapabilityMask, Lid, Method, PKey, PortInfo, PortState, VlCount};
use weft_sa::limits;
use weft_sim::Verdict;
use weft_sm::Configuration;

use crate::harness::ipoib::{IpoibHosts, broadcast_mgid, ipv4_mgid};
use crate::harness::{AT_ONCE, SECOND, World, isl_ends};

const TICK: Duration = Duration::from_millis(5);

/// Starts an SM on H0, and has every host join the broadcast group and one of three others.
fn joined(mut world: World) -> (World, IpoibHosts) {
    world.start("H0", Settings::default());
    let mut hosts = IpoibHosts::everywhere(&world, |rank| vec![ipv4_mgid(rank % 3)]);
    hosts.run_for(&mut world, SECOND, TICK);
    hosts.assert_multicast_works(&world);
    (world, hosts)
}

/// The switches without HCAs that are on the broadcast group's tree.
fn spines_in_use(world: &World) -> Vec<NodeId> {
    let fabric = world.fabric();
    let topology = fabric.topology();
    let is_spine = |&id: &NodeId| topology.links_of(id).all(|(_, far)| topology.node(far.node).is_switch());
    let is_used = |&id: &NodeId| !fabric.mft_ports(id, Lid::MIN_MULTICAST).is_empty();
    let is_powered = |&id: &NodeId| !fabric.local_ports(id).is_empty();
    topology.switches().map(|(id, _)| id).filter(is_spine).filter(is_powered).filter(is_used).collect()
}

#[test]
fn the_trees_move_off_each_spine_that_fails_and_no_host_has_to_join_again() {
    let (mut world, hosts) = joined(World::small());
    for _ in 0..3 {
        let [spine] = spines_in_use(&world)[..] else { panic!("a tree on two tiers needs one spine") };
        world.fabric().power_off(spine);
        // The spine's neighbours send traps, so no SMP has to time out.
        world.expect_up(AT_ONCE, &[]);
        hosts.assert_multicast_works(&world);
        // Traps that came during the pass start another, whose SMPs would be lost with the next spine.
        world.run_for(AT_ONCE);
    }
}

#[test]
fn hosts_are_answered_and_trees_are_repaired_while_routing_takes_long() {
    let (mut world, mut hosts) = joined(World::small());
    world.sms[0].runtime.hold_routing();
    let spine = spines_in_use(&world)[0];
    world.fabric().power_off(spine);
    world.run_for(SECOND);
    assert!(world.check_up(&[]).is_err(), "the routes still lead to the dead spine");
    hosts.assert_multicast_works(&world);

    hosts.ask_for_path(&world, world.port("H1", 1), world.port("H2", 1));
    hosts.run_for(&mut world, AT_ONCE, TICK);
    assert_eq!(hosts.paths_found, 1);
    world.sms[0].runtime.finish_routing();
    world.expect_up(AT_ONCE, &[]);
}

#[test]
fn hosts_that_trade_cables_during_discovery_are_told_apart_by_the_audit() {
    let mut world = World::small();
    world.start("H0", Settings::default());
    // By this point the SM has discovered the HCAs on S0, and has written nothing.
    assert!(world.run_until(SECOND, |world| world.fabric().counters().gets > 100));
    assert_eq!(world.fabric().counters().sets, 0);
    let [first, second, third, fourth] =
        [("H1", 1), ("S0", 3), ("H2", 1), ("S0", 2)].map(|(name, at)| world.port(name, at));
    world.fabric().connect(first, second);
    world.fabric().connect(third, fourth);
    let mut hosts = IpoibHosts::everywhere(&world, |_| Vec::new());
    hosts.run_for(&mut world, 150 * SECOND, AT_ONCE);
    hosts.assert_multicast_works(&world);
}

#[test]
fn a_pkey_that_another_tool_took_away_is_found_by_the_audit() {
    let mut world = World::running();
    let port = world.port("H9", 1);
    world.fabric().set_pkeys(port, &[PKey(0x8005)]);
    assert!(world.run_until(600 * SECOND, |world| world.fabric().pkeys(port) == [PKey::DEFAULT_FULL]));
}

#[test]
fn a_change_away_from_the_trees_writes_no_mft() {
    let (mut world, hosts) = joined(World::small());
    let unused = ["S8", "S9"].into_iter().find(|&name| !spines_in_use(&world).contains(&world.node(name))).unwrap();
    let writes = world.fabric().counters().mft_writes;
    world.with_port(unused, 3, |fabric, port| fabric.unplug(port));
    world.expect_up(SECOND, &[]);
    world.with_port(unused, 3, |fabric, port| fabric.plug(port));
    world.expect_up(SECOND, &[]);
    world.run_for(700 * SECOND);
    assert_eq!(world.fabric().counters().mft_writes, writes);
    hosts.assert_multicast_works(&world);
}

#[test]
fn a_rebooted_switch_gets_its_entries_back() {
    let (mut world, mut hosts) = joined(World::small());
    for switch in [spines_in_use(&world)[0], world.node("S3")] {
        world.fabric().reboot(switch);
        hosts.run_for(&mut world, 2 * SECOND, TICK);
        hosts.assert_multicast_works(&world);
    }
}

#[test]
fn no_packet_is_multiplied_while_the_trees_of_a_torus_move() {
    let (mut world, hosts) = joined(World::new(shapes::torus(&[4, 4], 1), 1));
    let mut isls = isl_ends(world.fabric().topology());
    isls.retain(|(one, other)| one < other);
    let senders = hosts.ports();
    let writes = world.fabric().counters().mft_writes;
    let check = |world: &World| {
        for &sender in &senders {
            _ = world.fabric().multicast_reach(sender, Lid::MIN_MULTICAST).unwrap();
        }
        false
    };
    for (port, _) in isls {
        world.fabric().unplug(port);
        world.run_until(SECOND, check);
        hosts.assert_multicast_works(&world);
        world.fabric().plug(port);
        world.run_until(SECOND, check);
        hosts.assert_multicast_works(&world);
    }
    assert!(world.fabric().counters().mft_writes > writes + 100);
}

#[test]
fn a_switch_that_refuses_its_mft_is_named_and_avoided_but_keeps_its_routes() {
    let world = World::small();
    let refusing = world.node("S8");
    world.fabric().set_tap(move |delivery| {
        let is_table = delivery.smp.header().attribute() == AttributeId::MulticastForwardingTable;
        if is_table && delivery.at.node == refusing { Verdict::Refuse } else { Verdict::Deliver }
    });
    let (mut world, hosts) = joined(world);
    world.run_for(300 * SECOND);
    world.assert_up(&[]);
    assert_eq!(world.log().count("ERR 8108: No multicast will pass \"S8\""), 1, "{:#?}", world.log().lines());
    hosts.assert_multicast_works(&world);

    world.fabric().set_tap(|_| Verdict::Deliver);
    assert!(world.run_until(300 * SECOND, |world| world.log().count("Multicast can pass \"S8\"") == 1));
}

#[test]
fn a_lost_write_to_an_mft_is_made_again() {
    let mut world = World::small();
    let losses = Arc::new(Mutex::new(0..20));
    let leaf = world.node("S5");
    let left = losses.clone();
    world.fabric().set_tap(move |delivery| {
        let header = delivery.smp.header();
        let has_entries = header.method() == Method::Set && delivery.smp.payload() != [0; 64];
        let is_target = header.attribute() == AttributeId::MulticastForwardingTable && delivery.at.node == leaf;
        if is_target && has_entries && left.lock().next().is_some() { Verdict::DropRequest } else { Verdict::Deliver }
    });
    world.start("H0", Settings::default());
    let mut hosts = IpoibHosts::everywhere(&world, |_| Vec::new());
    hosts.run_for(&mut world, 60 * SECOND, AT_ONCE);
    assert!(losses.lock().is_empty());
    hosts.assert_multicast_works(&world);
}

#[test]
fn a_host_whose_link_was_to_restart_but_did_not_is_told_to_join_again() {
    let (mut world, mut hosts) = joined(World::small());
    let host = world.node("H9");
    world.fabric().set_tap(move |delivery| {
        let header = delivery.smp.header();
        let is_write = (header.method(), header.attribute()) == (Method::Set, AttributeId::PortInfo);
        let restarts = is_write && delivery.smp.attribute::<PortInfo>().state() == PortState::Down;
        if restarts && delivery.at.node == host { Verdict::Refuse } else { Verdict::Deliver }
    });
    let settings = Settings { max_op_vls: Some(VlCount::ONE), ..Settings::default() };
    world.reload(Configuration { settings, ..Configuration::default() });
    hosts.run_for(&mut world, 20 * SECOND, TICK);
    hosts.assert_multicast_works(&world);
}

#[test]
fn a_switch_that_can_register_again_is_told_to_by_a_new_master() {
    let mut world = World::running();
    let port = world.port("S3", 0);
    let add =
        |info: &mut PortInfo| _ = info.set_capabilities(info.capabilities() | CapabilityMask::CLIENT_REREGISTRATION);
    world.fabric().edit_port(port, add);
    world.kill(0);
    world.start("H0", Settings::default());
    world.expect_up(SECOND, &[]);
    assert!(world.fabric().take_reregistrations().contains(&port));
}

#[test]
fn a_port_that_at_first_seems_unable_to_register_again_is_told_to_once_it_can() {
    let mut world = World::small();
    let port = world.port("H9", 1);
    let toggle =
        |info: &mut PortInfo| _ = info.set_capabilities(info.capabilities() ^ CapabilityMask::CLIENT_REREGISTRATION);
    world.fabric().edit_port(port, toggle);
    world.start("H0", Settings::default());
    world.expect_up(SECOND, &[]);
    assert!(!world.fabric().take_reregistrations().contains(&port));
    world.fabric().edit_port(port, toggle);
    world.reload(Configuration::default());
    world.expect_up(SECOND, &[]);
    assert_eq!(world.fabric().take_reregistrations(), [port]);
}

#[test]
fn hosts_join_again_after_the_sm_restarts() {
    let (mut world, mut hosts) = joined(World::small());
    world.kill(0);
    world.start("H9", Settings::default());
    hosts.run_for(&mut world, 2 * SECOND, TICK);
    for (rank, &port) in hosts.ports().iter().enumerate().skip(3) {
        let reached = world.fabric().multicast_reach(hosts.ports()[rank % 3], hosts.mlid(ipv4_mgid(rank % 3)).unwrap());
        assert!(reached.unwrap().contains(&port));
    }
    // Until the inherited trees expire, an MLID also reaches the members of the group that had it before.
    world.run_for(30 * SECOND);
    hosts.assert_multicast_works(&world);
}

#[test]
fn four_thousand_hosts_join_and_ask_for_paths_at_once_while_a_spine_fails() {
    const PATHS_PER_HOST: usize = 12;
    let mut world = World::new(shapes::fat_tree2(90), 1);
    world.start("H0", Settings::default());
    world.expect_up(60 * SECOND, &[]);
    // The SA is slow enough for its queue to fill, and for every host to resend several times.
    world.sms[0].service_time = Duration::from_micros(12);

    let mut hosts = IpoibHosts::everywhere(&world, |_| Vec::new());
    let ports = hosts.ports();
    assert!(ports.len() > 4000);
    hosts.step(&mut world.fabric());
    for (rank, &from) in ports.iter().enumerate() {
        for step in 1..=PATHS_PER_HOST {
            hosts.ask_for_path(&world, from, ports[(rank + 331 * step) % ports.len()]);
        }
    }
    hosts.run_for(&mut world, 4 * TICK, TICK);
    assert!(hosts.mlid(broadcast_mgid()).is_some() && hosts.paths_found < ports.len(), "the storm has only begun");
    let [spine] = spines_in_use(&world)[..] else { panic!("a tree on two tiers needs one spine") };
    world.fabric().power_off(spine);

    world.expect_up(SECOND, &[]);
    assert!(world.sms[0].runtime.sa.has_work(), "the new routes did not wait for the queue");
    hosts.run_for(&mut world, 3 * SECOND, AT_ONCE);
    assert!(hosts.is_idle());
    assert_eq!((hosts.failures, hosts.paths_found), (0, ports.len() * PATHS_PER_HOST));
    hosts.assert_multicast_works(&world);

    let statistics = world.sms[0].runtime.sa.statistics();
    assert!(statistics.repeats > 0 && statistics.overflowed > 0, "{statistics:?}");
    assert!(statistics.longest_queue <= limits::QUEUED + ports.len(), "{statistics:?}");
}
