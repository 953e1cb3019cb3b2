//! A new master disturbs nothing that works, even without a replica: multicast trees, MLIDs, routes, LIDs and P_Keys.

use std::time::Duration;

use weft_config::{PartitionGroup, Settings};
use weft_fabric::{Node, PortRef, Topology, shapes};
use weft_mad::sa::{McMemberRecord, Record, SaHeader};
use weft_mad::transport::{Address, Incoming, Outgoing};
use weft_mad::{
    AttributeId, CapabilityMask, Guid, Lid, Lmc, Method, Moment, PKey, PortInfo, PortNum, Priority, Status,
    TransactionId,
};
use weft_routing::{Engine, Options};
use weft_sa::SubnetAdmin;
use weft_sim::{Behaviour, Simulator, Verdict};
use weft_sm::Configuration;
use weft_subnet::{GroupQuery, SaLink};

use crate::harness::ipoib::{IpoibHosts, broadcast_mgid, ipv4_mgid};
use crate::harness::{AT_ONCE, SECOND, Standbys, World};

const TICK: Duration = Duration::from_millis(20);
const TAKEOVER: Duration = Duration::from_secs(20);
const GRACE: Duration = Duration::from_secs(30);
const BROADCAST: Lid = Lid::MIN_MULTICAST;
const MASTER: &str = "H0";
const STANDBY: &str = "H5";

fn start(world: &mut World, name: &str, configuration: &Configuration) {
    let mut configuration = configuration.clone();
    configuration.settings.sm_priority = Priority(if name == MASTER { 9 } else { 1 });
    world.standbys = Standbys::WithoutReplica;
    world.start_with(name, configuration);
}

/// A master and a standby, and every host in the broadcast group and in `groups` others.
fn joined(topology: Topology, groups: usize, prepare: impl FnOnce(&World, &mut IpoibHosts)) -> (World, IpoibHosts) {
    let mut world = World::new(topology, 1);
    let mut hosts = IpoibHosts::everywhere(&world, |_| (0..groups).map(ipv4_mgid).collect());
    prepare(&world, &mut hosts);
    start(&mut world, MASTER, &Configuration::default());
    hosts.run_for(&mut world, 2 * SECOND, TICK);
    start(&mut world, STANDBY, &Configuration::default());
    hosts.run_for(&mut world, 2 * SECOND, TICK);
    (world, hosts)
}

fn small_tree() -> (World, IpoibHosts) {
    joined(shapes::fat_tree2(8), 0, |_, _| {})
}

fn take_over(world: &mut World) {
    world.kill(0);
    world.expect_up(TAKEOVER, &[]);
}

/// Runs the hosts and the SMs, and calls `check` at the start and after every Set.
fn watch(world: &mut World, hosts: &mut IpoibHosts, duration: Duration, mut check: impl FnMut(&World)) {
    let end = world.now() + duration;
    let mut last_sets = None;
    while world.now() < end {
        hosts.step(&mut world.fabric());
        world.run_until(TICK, |world| {
            let sets = Some(world.fabric().counters().sets);
            if sets != last_sets {
                last_sets = sets;
                check(world);
            }
            false
        });
    }
}

#[track_caller]
fn assert_reaches(world: &World, senders: &[PortRef], mlid: Lid, receivers: &[PortRef]) {
    for &sender in senders {
        let reached = world.fabric().multicast_reach(sender, mlid).unwrap();
        let missed = receivers.iter().find(|&receiver| *receiver != sender && !reached.contains(receiver));
        assert_eq!(missed, None, "from {sender:?} to MLID {:#x}", mlid.0);
    }
}

/// Returns a function that counts the SMPs of a method and attribute that have been delivered since this call.
fn smp_counter(world: &World) -> impl Fn(Method, AttributeId) -> usize + use<> {
    let smps = world.record_smps();
    move |method, attribute| smps.lock().iter().filter(|smp| smp.method == method && smp.attribute == attribute).count()
}

fn remove_multicast_tops(world: &World, _: &mut IpoibHosts) {
    let switches: Vec<_> = world.fabric().topology().switches().map(|(id, _)| id.port(PortNum::MANAGEMENT)).collect();
    let remove =
        |info: &mut PortInfo| _ = info.set_capabilities(info.capabilities() - CapabilityMask::MULTICAST_FDB_TOP);
    for switch in switches {
        world.fabric().edit_port(switch, remove);
    }
}

/// Switches that have a MulticastFDBTop, and switches that lack it.
const SWITCH_KINDS: [fn(&World, &mut IpoibHosts); 2] = [|_, _| {}, remove_multicast_tops];

#[test]
fn no_table_is_written_when_all_hosts_join_again() {
    for topology in [shapes::fat_tree2(8), shapes::fat_tree3(4), shapes::torus(&[4, 4], 1), shapes::torus(&[7], 1)] {
        for prepare in SWITCH_KINDS {
            // The groups fill three blocks.
            let (mut world, mut hosts) = joined(topology.clone(), 70, prepare);
            // After links have come and gone, the trees differ from those that a new master would choose.
            let links: Vec<_> = topology.links().filter(|(one, other)| one < other).map(|(port, _)| port).collect();
            let leads_to_switch = |&port: &PortRef| topology.node(topology.peer(port).unwrap().node).is_switch();
            for port in links.into_iter().filter(leads_to_switch).step_by(3).take(4) {
                for event in [Simulator::unplug, Simulator::plug] {
                    event(&mut world.fabric(), port);
                    hosts.run_for(&mut world, SECOND, TICK);
                }
            }
            hosts.assert_multicast_works(&world);
            let count = smp_counter(&world);
            let ports = hosts.ports();
            world.kill(0);
            watch(&mut world, &mut hosts, TAKEOVER + 2 * GRACE, |world| {
                assert_reaches(world, &ports[..2], BROADCAST, &ports);
            });
            assert!(world.sms[0].runtime.sa.statistics().answered as usize >= 71 * ports.len());
            hosts.assert_multicast_works(&world);
            let written =
                [AttributeId::MulticastForwardingTable, AttributeId::LinearForwardingTable, AttributeId::SwitchInfo];
            assert_eq!(written.map(|attribute| count(Method::Set, attribute)), [0; 3]);
        }
    }
}

#[test]
fn a_cold_start_reads_no_mft_and_a_restart_few() {
    for (prepare, blocks) in SWITCH_KINDS.into_iter().zip([1, 2]) {
        let mut world = World::small();
        let mut hosts = IpoibHosts::everywhere(&world, |_| Vec::new());
        prepare(&world, &mut hosts);
        let count = smp_counter(&world);
        world.start(MASTER, Settings::default());
        hosts.run_for(&mut world, SECOND, TICK);
        assert_eq!(count(Method::Get, AttributeId::MulticastForwardingTable), 0);

        let writes = world.fabric().counters().mft_writes;
        world.kill(0);
        world.start(MASTER, Settings::default());
        world.expect_up(TAKEOVER, &[]);
        assert_eq!(count(Method::Get, AttributeId::MulticastForwardingTable), 12 * blocks);
        assert_eq!(world.fabric().counters().mft_writes, writes);
    }
}

#[test]
fn a_host_that_does_not_join_again_is_served_until_the_grace_ends() {
    let (mut world, mut hosts) = joined(shapes::fat_tree2(8), 0, |world, hosts| {
        for number in 28..32 {
            hosts.only_send(world.port(&format!("H{number}"), 1));
        }
    });
    let [sender, receiver, other] = ["H30", "H9", "H1"].map(|name| world.port(name, 1));
    for number in 28..32 {
        hosts.silence(world.port(&format!("H{number}"), 1));
    }
    hosts.silence(receiver);
    take_over(&mut world);
    let writes = world.fabric().counters().mft_writes;
    watch(&mut world, &mut hosts, GRACE - SECOND, |world| {
        assert_reaches(world, &[sender], BROADCAST, &[receiver, other])
    });
    assert_eq!(world.fabric().counters().mft_writes, writes);

    let members = hosts.ports();
    watch(&mut world, &mut hosts, SECOND + AT_ONCE, |world| assert_reaches(world, &[other], BROADCAST, &members));
    assert_eq!(world.fabric().multicast_reach(sender, BROADCAST), Ok(Vec::new()));
    hosts.assert_multicast_works(&world);
}

#[test]
fn a_newcomer_joins_an_inherited_tree_without_a_gap_for_the_others() {
    let newcomer = |world: &World| world.port("H8", 1);
    let (mut world, former) = joined(shapes::torus(&[3, 3], 1), 0, |world, hosts| hosts.silence(newcomer(world)));
    take_over(&mut world);
    let mut hosts = IpoibHosts::everywhere(&world, |_| Vec::new());
    let members = former.ports();
    for &port in &members {
        hosts.silence(port);
    }
    watch(&mut world, &mut hosts, SECOND, |world| assert_reaches(world, &members, BROADCAST, &members));
    assert_reaches(&world, &members, BROADCAST, &[newcomer(&world)]);
}

#[test]
fn an_inherited_tree_that_breaks_is_rebuilt_for_hosts_that_have_not_joined_again() {
    for breaks_first in [true, false] {
        let (mut world, hosts) = small_tree();
        let is_used = |name: &&str| {
            let switch = world.node(name);
            !world.fabric().mft_ports(switch, BROADCAST).is_empty()
        };
        let spine = ["S8", "S9", "S10", "S11"].into_iter().find(is_used).unwrap();
        if breaks_first {
            world.kill(0);
        } else {
            take_over(&mut world);
        }
        world.with_node(spine, Simulator::power_off);
        world.expect_up(TAKEOVER, &[]);
        assert_reaches(&world, &hosts.ports(), BROADCAST, &hosts.ports());
    }
}

#[test]
fn an_inherited_tree_with_a_loop_is_replaced() {
    let (mut world, hosts) = joined(shapes::torus(&[4], 2), 0, |world, _| world.with_port("S0", 3, Simulator::unplug));
    // The other three ISLs are on the tree. Two MFT entries that led to HCAs now name the ends of a fourth ISL.
    world.kill(0);
    let one = world.port("S1", 1);
    let other = world.port("S3", 1);
    let cut_off = [one, other].map(|port| world.fabric().topology().peer(port).unwrap());
    world.fabric().connect(one, other);
    let members: Vec<_> = hosts.ports().into_iter().filter(|port| !cut_off.contains(port)).collect();
    let mut silent = IpoibHosts::default();
    watch(&mut world, &mut silent, TAKEOVER, |world| {
        _ = world.fabric().multicast_reach(members[0], BROADCAST).unwrap()
    });
    world.assert_up(&[]);
    assert_reaches(&world, &members, BROADCAST, &members);
}

#[test]
fn inherited_members_stay_when_all_tables_are_marked_stale() {
    let (mut world, hosts) = small_tree();
    take_over(&mut world);
    // Two ISLs swap ends unseen, so any write may have gone to the wrong switch.
    let one = world.port("S0", 7);
    let other = world.port("S4", 8);
    let [one_far, other_far] = [one, other].map(|port| world.fabric().topology().peer(port).unwrap());
    world.fabric().connect(one, other_far);
    world.fabric().connect(other, one_far);
    let count = smp_counter(&world);
    let ports = hosts.ports();
    watch(&mut world, &mut IpoibHosts::default(), GRACE / 2, |world| {
        assert_reaches(world, &ports[..2], BROADCAST, &ports)
    });
    world.assert_up(&[]);
    assert!(count(Method::Set, AttributeId::MulticastForwardingTable) >= 12);
}

#[test]
fn the_junk_in_the_mft_of_a_rebooted_switch_is_not_inherited() {
    let (mut world, hosts) = small_tree();
    world.kill(0);
    world.with_node("S7", Simulator::reboot);
    world.expect_up(TAKEOVER, &[]);
    let rebooted = world.node("S7");
    assert!((0..32).all(|nth| world.fabric().mft_ports(rebooted, Lid(BROADCAST.0 + nth)).is_empty()));
    let others: Vec<_> = hosts
        .ports()
        .into_iter()
        .filter(|&port| world.fabric().topology().peer(port).unwrap().node != rebooted)
        .collect();
    assert_reaches(&world, &others, BROADCAST, &others);
}

#[test]
fn an_inherited_mlid_may_go_to_another_group() {
    let mut world = World::small();
    let mut former = IpoibHosts::everywhere(&world, |rank| vec![ipv4_mgid(rank % 3)]);
    start(&mut world, MASTER, &Configuration::default());
    former.run_for(&mut world, SECOND, TICK);
    start(&mut world, STANDBY, &Configuration::default());
    let mlid = former.mlid(ipv4_mgid(0)).unwrap();
    let old_members = Vec::from_iter(former.ports().into_iter().step_by(3));
    take_over(&mut world);

    let mut hosts = IpoibHosts::everywhere(&world, |rank| vec![ipv4_mgid(10 + rank / 8)]);
    watch(&mut world, &mut hosts, SECOND, |world| assert_reaches(world, &old_members, mlid, &old_members));
    let successor = (0..4).find(|&nth| hosts.mlid(ipv4_mgid(10 + nth)) == Some(mlid)).unwrap();
    let new_members = &hosts.ports()[8 * successor..][..8];
    assert_reaches(&world, new_members, mlid, new_members);
    hosts.run_for(&mut world, GRACE, AT_ONCE);
    hosts.assert_multicast_works(&world);
}

#[test]
fn a_switch_whose_mft_cannot_be_read_keeps_its_members_and_costs_one_timeout() {
    let duration = |verdict: Verdict| {
        let (mut world, mut hosts) = small_tree();
        let leaf = world.node("S6");
        world.fabric().set_tap(move |delivery| {
            let header = delivery.smp.header();
            let is_read = (header.method(), header.attribute()) == (Method::Get, AttributeId::MulticastForwardingTable);
            if is_read && delivery.at.node == leaf { verdict } else { Verdict::Deliver }
        });
        let began = world.now();
        let routes = world.fabric().counters().lft_writes;
        take_over(&mut world);
        let duration = world.now() - began;
        assert_reaches(&world, &hosts.ports(), BROADCAST, &hosts.ports());
        hosts.run_for(&mut world, SECOND, TICK);
        hosts.assert_multicast_works(&world);
        assert_eq!(world.fabric().counters().lft_writes, routes);
        duration
    };
    let usual = duration(Verdict::Deliver);
    assert!(duration(Verdict::Refuse) < usual + AT_ONCE);
    assert!(duration(Verdict::DropRequest) < usual + SECOND);

    let (mut world, _) = small_tree();
    world.set_behaviour("S11", Behaviour::Ignores(AttributeId::MulticastForwardingTable));
    world.kill(0);
    world.expect_up(TAKEOVER, &["S11"]);
}

fn query_of(lid: Lid) -> Option<GroupQuery> {
    let groups = [PartitionGroup::default_broadcast(PKey::DEFAULT_FULL)].into();
    Some(GroupQuery { master: Address { lid, ..Address::default() }, proof: Default::default(), groups })
}

/// Builds the reply that a master's SA would give to `query`, and lets `edit` change it.
fn answer(query: &Outgoing, edit: impl FnOnce(&mut Address, &mut SaHeader, &mut McMemberRecord)) -> Incoming {
    let (header, data) = SaHeader::decode(&query.mad).unwrap();
    let mut from = query.to;
    let mut header = header.response(Status::OK);
    let mut group = McMemberRecord::from_bytes(data);
    edit(&mut from, &mut header, &mut group);
    Incoming::Mad { from, mad: header.single_mad(group.bytes()) }
}

/// Starts an SM that got the edited reply as a standby, and returns the MLIDs that it gives three groups.
fn mlids_after(table_size: u16, edit: impl FnOnce(&mut Address, &mut SaHeader, &mut McMemberRecord)) -> [u16; 3] {
    let mut world = World::small();
    world.edit_node("S9", |node| _ = node.switch_info.set_multicast_fdb_cap(table_size));
    start(&mut world, MASTER, &Configuration::default());
    learn_mlid_as_standby(&world.sms[0].runtime.sa, edit);
    let mut hosts = IpoibHosts::everywhere(&world, |_| vec![ipv4_mgid(0), ipv4_mgid(1)]);
    hosts.run_for(&mut world, SECOND, TICK);
    hosts.assert_multicast_works(&world);
    [broadcast_mgid(), ipv4_mgid(0), ipv4_mgid(1)].map(|mgid| hosts.mlid(mgid).unwrap().0)
}

/// Has the SA query a master as a standby would, and get the reply that `edit` makes.
fn learn_mlid_as_standby(sa: &SubnetAdmin, edit: impl FnOnce(&mut Address, &mut SaHeader, &mut McMemberRecord)) {
    sa.stand_by(query_of(Lid(7)));
    // The query for all groups gets no reply, so the next query is for the broadcast group alone.
    assert_eq!(sa.tick(Moment::START).len(), 1);
    let queries = sa.tick(Moment::START + SECOND);
    // The handover overtakes the answer.
    sa.stand_by(None);
    sa.receive(&answer(&queries[0], edit), Moment::START);
    sa.resign();
}

#[test]
fn the_former_mlid_is_kept_if_the_answer_is_valid_and_the_switches_can_forward_it() {
    let on = |mlid| move |_: &mut Address, _: &mut SaHeader, group: &mut McMemberRecord| _ = group.set_mlid(Lid(mlid));
    assert_eq!(mlids_after(1024, on(0xc001)), [0xc001, 0xc000, 0xc002]);
    assert_eq!(mlids_after(1024, on(0xc3ff)), [0xc3ff, 0xc000, 0xc001]);
    let usual = [0xc000, 0xc001, 0xc002];
    for mlid in [0xc400, 0, 0xbfff, 0xffff] {
        assert_eq!(mlids_after(1024, on(mlid)), usual);
    }
    let flaws: [fn(&mut Address, &mut SaHeader, &mut McMemberRecord); 4] = [
        |from, _, _| from.lid = Lid(8),
        |_, header, _| _ = header.set_common(*header.common().set_transaction(TransactionId(1))),
        |_, header, _| _ = header.set_common(*header.common().set_status(Status::NO_RECORDS)),
        |_, _, group| _ = group.set_mgid(ipv4_mgid(0)),
    ];
    for flaw in flaws {
        assert_eq!(mlids_after(1024, |from, header, group| flaw(from, header, group.set_mlid(Lid(0xc005)))), usual);
    }
}

#[test]
fn a_standby_asks_at_once_then_soon_if_unanswered_and_otherwise_every_ten_seconds() {
    let sa = SubnetAdmin::new(&Settings::default());
    let start = Moment::START + SECOND;
    assert_eq!(sa.next_deadline(), None);
    sa.stand_by(query_of(Lid(7)));
    assert_eq!(sa.tick(start).len(), 1);
    sa.stand_by(query_of(Lid(7)));
    assert_eq!((sa.tick(start), sa.next_deadline()), (vec![], Some(start + SECOND / 2)));

    let again = start + SECOND / 2;
    sa.receive(&answer(&sa.tick(again)[0], |_, _, group| _ = group.set_mlid(BROADCAST)), again);
    // The query for all groups got no reply in that round.
    assert_eq!(sa.next_deadline(), Some(again + SECOND / 2));
    let again = again + SECOND / 2;
    let list =
        |_: &mut _, _: &mut _, group: &mut McMemberRecord| _ = group.set_mgid(broadcast_mgid()).set_mlid(BROADCAST);
    sa.receive(&answer(&sa.tick(again)[0], list), again);
    assert_eq!(sa.next_deadline(), Some(again + 10 * SECOND));
    sa.stand_by(query_of(Lid(8)));
    assert_eq!(sa.tick(again)[0].to.lid, Lid(8));
    sa.stand_by(None);
    assert_eq!(sa.next_deadline(), None);
}

#[test]
fn the_broadcast_group_keeps_its_mlid_and_its_tree_from_master_to_master() {
    // Beyond empty blocks, and at the very end of the tables.
    for (mlid, prepare) in [Lid(0xc085), Lid(0xc3ff)].into_iter().flat_map(|mlid| SWITCH_KINDS.map(|it| (mlid, it))) {
        let mut world = World::small();
        for number in 0..12 {
            let resize = |node: &mut Node| _ = node.switch_info.set_multicast_fdb_cap(1024);
            world.edit_node(&format!("S{number}"), resize);
        }
        let mut hosts = IpoibHosts::everywhere(&world, |_| Vec::new());
        prepare(&world, &mut hosts);
        start(&mut world, MASTER, &Configuration::default());
        learn_mlid_as_standby(&world.sms[0].runtime.sa, |_, _, group| _ = group.set_mlid(mlid));
        hosts.run_for(&mut world, SECOND, TICK);
        start(&mut world, STANDBY, &Configuration::default());
        hosts.run_for(&mut world, 2 * SECOND, TICK);
        let ports = hosts.ports();
        let writes = world.fabric().counters().mft_writes;
        world.kill(0);
        watch(&mut world, &mut hosts, TAKEOVER + 2 * GRACE, |world| assert_reaches(world, &ports[..2], mlid, &ports));
        assert!(world.sms[0].runtime.sa.statistics().answered as usize >= ports.len());
        assert_eq!(hosts.mlid(broadcast_mgid()), Some(mlid));
        assert_eq!(world.fabric().counters().mft_writes, writes);
        hosts.assert_multicast_works(&world);
    }
}

/// The master routes by `updn` with `options`, and the standby by `engine`.
fn routed_by_updn(lmc: Lmc, options: impl Fn(&World) -> Options, engine: Engine) -> (World, Configuration) {
    let mut world = World::small();
    let settings = Settings { lmc: Some(lmc), ..Settings::default() };
    let routing = Options { engines: vec![Engine::UpDown], ..options(&world) };
    start(&mut world, MASTER, &Configuration { settings: settings.clone(), routing, ..Configuration::default() });
    world.expect_up(SECOND, &[]);
    let standby = Configuration { settings, routing: Options::with_engine(engine), ..Configuration::default() };
    start(&mut world, STANDBY, &standby);
    world.run_for(SECOND);
    (world, standby)
}

/// Options for routes that are as good as the default ones, but not the same.
fn shifted(_: &World) -> Options {
    Options { port_shifting: true, ..Options::default() }
}

#[test]
fn another_engines_routes_stay_if_they_are_good() {
    use Engine::*;
    for (lmc, engine) in
        [Auto, FatTree, Nue, MinHop, UpDown, Sssp].into_iter().flat_map(|it| [(Lmc(0), it), (Lmc(2), it)])
    {
        let (mut world, configuration) = routed_by_updn(lmc, shifted, engine);
        let lids = world.lids();
        let writes = world.fabric().counters().lft_writes;
        take_over(&mut world);
        assert_eq!(world.log().count("The routes found on the fabric are kept"), 1);
        world.reload(configuration.clone());
        world.expect_up(SECOND, &[]);
        world.run_for(700 * SECOND);
        assert_eq!((world.lids(), world.fabric().counters().lft_writes), (lids, writes), "{engine}");

        world.with_port("H9", 1, Simulator::unplug);
        world.expect_up(SECOND, &[]);
        assert_eq!(world.fabric().counters().lft_writes, writes + 1);

        // Changing an option that the engine uses calls for fresh routes.
        let routing = Options { routing_order: vec![Guid(1)], ..configuration.routing };
        world.reload(Configuration { routing, ..configuration });
        world.expect_up(SECOND, &[]);
        assert!(world.fabric().counters().lft_writes > writes + 1);
    }
}

#[test]
fn a_lost_read_of_an_lft_moves_no_route() {
    let (mut world, _) = routed_by_updn(Lmc(0), shifted, Engine::Auto);
    let leaf = world.node("S6");
    let mut losses = 0..4;
    world.fabric().set_tap(move |delivery| {
        let is_table = delivery.smp.header().attribute() == AttributeId::LinearForwardingTable;
        if is_table && delivery.at.node == leaf && losses.next().is_some() {
            Verdict::DropRequest
        } else {
            Verdict::Deliver
        }
    });
    let writes = world.fabric().counters().lft_writes;
    take_over(&mut world);
    assert_eq!(world.fabric().counters().lft_writes, writes);
}

#[test]
fn a_host_that_is_away_during_the_takeover_costs_no_write_and_finds_its_routes_again() {
    let (mut world, _) = small_tree();
    let ports = IpoibHosts::everywhere(&world, |_| Vec::new()).ports();
    let lid_of = |&port: &PortRef| world.fabric().topology().port(port).info.lid();
    let highest = ports.into_iter().max_by_key(lid_of).unwrap();
    assert_eq!(Some(lid_of(&highest)), world.lids().into_values().max());
    world.fabric().unplug(highest);
    world.expect_up(SECOND, &[]);
    let count = smp_counter(&world);
    take_over(&mut world);
    assert_eq!([AttributeId::LinearForwardingTable, AttributeId::SwitchInfo].map(|it| count(Method::Set, it)), [0, 0]);

    world.fabric().plug(highest);
    world.expect_up(SECOND, &[]);
    assert_eq!(count(Method::Set, AttributeId::LinearForwardingTable), 1);
}

#[test]
fn pkeys_keep_their_indexes_and_ports_their_lids() {
    let mut world = World::small();
    let port = world.port("H9", 1);
    let keys = [PKey(0x8005), PKey(0), PKey(0x7fff), PKey(0x0006)];
    world.fabric().set_pkeys(port, &keys);
    let rules = "Default=0x7fff : ALL=full, <H9>=limited; a=5, indx0 : <H9>=full; b=6 : <H9>;";
    let configuration = world.partitioned(Settings::default(), rules);
    for name in [MASTER, STANDBY] {
        start(&mut world, name, &configuration);
        world.run_for(2 * SECOND);
    }
    let lids = world.lids();
    let count = smp_counter(&world);
    take_over(&mut world);
    assert_eq!((world.lids(), count(Method::Set, AttributeId::PKeyTable)), (lids, 0));
    assert_eq!(world.fabric().pkeys(port), keys);
}

#[test]
fn routing_advances_the_progress_that_the_watchdog_follows() {
    let mut world = World::small();
    world.start(MASTER, Settings::default());
    let runtime = world.sms[0].runtime.clone();
    runtime.hold_routing();
    world.run_for(AT_ONCE);
    let progress = runtime.control.borrow().progress();
    let before = progress.steps();
    runtime.finish_routing();
    // No time passes, so no SMP is answered.
    world.run_for(Duration::ZERO);
    assert!((progress.steps() - before) as usize >= world.lids().len());
}
