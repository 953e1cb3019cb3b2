//! What a takeover from a replica costs, and that the fabric wins wherever the replica is wrong.

use std::collections::BTreeSet;
use std::time::Duration;

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::{AttributeId, Lid, Method, Priority, SmState, Smp, TransactionId};
use weft_sim::Simulator;

use super::{ENDINGS, Ending, WARM_TAKEOVER, pair};
use crate::harness::ipoib::{IpoibHosts, ipv4_mgid};
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::{AT_ONCE, SECOND, Standbys, World, settings, with_priority};

const CHECKED: &str = "The replica has been checked against the whole fabric";
const TICK: Duration = Duration::from_millis(20);

/// How many SMPs the fabric handles from the end of the master's term until the successor's SA serves.
fn smps_until_the_sa_serves(radix: u8, standbys: Standbys, ending: Ending) -> u64 {
    let mut world = SaWorld::without_sm(shapes::fat_tree3(radix)).brought_up(with_priority(9));
    world.standbys = standbys;
    world.start("H1", with_priority(5));
    world.run_for(3 * SECOND);
    world.count_smps(|world| {
        world.end_term(ending);
        assert!(world.run_until(5 * SECOND, |world| world.sms[1].runtime.published.get().is_some()));
    })
}

#[test]
fn before_the_sa_serves_each_switch_is_asked_one_question() {
    for ending in ENDINGS {
        for (radix, switches) in [(4, 20), (8, 80)] {
            let smps = smps_until_the_sa_serves(radix, Standbys::WithReplica, ending);
            assert!(smps < switches + 30, "{ending:?}: {smps} SMPs for {switches} switches");
        }
    }
    assert!(smps_until_the_sa_serves(8, Standbys::WithoutReplica, Ending::Kill) > 1000);
}

#[test]
fn the_only_sets_are_one_for_each_end_port_and_every_group_keeps_its_mlid() {
    for ending in ENDINGS {
        let mut world = pair();
        let mut hosts = IpoibHosts::everywhere(&world, |rank| vec![ipv4_mgid(31 - rank), ipv4_mgid(100 + rank % 3)]);
        hosts.run_for(&mut world, SECOND, TICK);
        let mlids = |hosts: &IpoibHosts| Vec::from_iter((0..103).map(|number| hosts.mlid(ipv4_mgid(number))));
        let before = mlids(&hosts);
        let mut sets = world.sets_during(|world| {
            world.replace_master(ending);
            let told = BTreeSet::from_iter(world.fabric().take_reregistrations());
            assert!(hosts.ports().iter().all(|port| told.contains(port)));
            hosts = IpoibHosts::everywhere(world, |rank| vec![ipv4_mgid(31 - rank), ipv4_mgid(100 + rank % 3)]);
            hosts.run_for(world, 60 * SECOND, AT_ONCE);
        });
        sets.retain(|&(_, attribute, _)| attribute != AttributeId::SmInfo);
        let nodes = BTreeSet::from_iter(sets.iter().map(|&(port, _, _)| port.node));
        assert!(sets.iter().all(|&(_, attribute, _)| attribute == AttributeId::PortInfo), "{sets:?}");
        assert_eq!((sets.len(), nodes.len()), (44, 44), "{ending:?}");
        assert_eq!(mlids(&hosts), before);
        hosts.assert_multicast_works(&world);
        world.assert_logged_in_order(0, &[WARM_TAKEOVER, "SUBNET UP", CHECKED]);
    }
}

#[test]
fn the_sa_answers_before_the_first_host_is_told_of_its_new_master() {
    let mut world = pair();
    let expected = world.query_record("H5", path_between(world.gid("H5"), world.gid("H20")));
    let smps = world.record_smps();
    let own_node = world.node("H30");
    world.kill(0);
    assert!(world.run_until(5 * SECOND, |_| smps.lock().iter().any(|smp| {
        (smp.method, smp.attribute) == (Method::Set, AttributeId::PortInfo) && smp.at.node != own_node
    })));
    let path = world.query_instantly("H5", path_between(world.gid("H5"), world.gid("H20"))).record();
    assert_eq!((path.get(path::DLID), &path), (world.lid("H20"), &expected));
}

#[test]
fn whatever_changes_unseen_while_there_is_no_master_is_put_right() {
    let changes: [fn(&World); 8] = [
        |world| world.with_port("S1", 5, Simulator::unplug),
        |world| world.with_node("S9", Simulator::reboot),
        |world| world.with_node("S2", Simulator::reboot),
        |world| world.with_node("H9", Simulator::reboot),
        |world| world.with_node("H0", Simulator::power_off),
        |world| world.with_node("S0", Simulator::power_off),
        |world| world.edit_port("H9", 1, |info| _ = info.set_lid(Lid(700))),
        |world| {
            let [one, other] = [world.port("S0", 7), world.port("S4", 8)];
            let [one_far, other_far] = [one, other].map(|port| world.fabric().topology().peer(port).unwrap());
            world.fabric().connect(one, other_far);
            world.fabric().connect(other, one_far);
        },
    ];
    for (number, change) in changes.into_iter().enumerate() {
        let mut world = pair();
        let mut hosts = IpoibHosts::everywhere(&world, |rank| vec![ipv4_mgid(rank % 2)]);
        hosts.run_for(&mut world, SECOND, TICK);
        world.kill(0);
        change(&world);
        hosts.run_for(&mut world, 5 * SECOND, TICK);
        assert_eq!((number, world.check_up(&[])), (number, Ok(())), "{}", world.all_logs());
        hosts.assert_multicast_works(&world);
    }
}

#[test]
fn the_check_finds_an_lft_entry_that_the_replica_has_wrong() {
    let mut world = pair();
    let smp = |method| Smp::lid_routed(method, AttributeId::LinearForwardingTable, 0, TransactionId(1));
    let mut block = world.tool_smp("S1", &smp(Method::Get));
    block[world.lid("H20") as usize] = 1;
    world.tool_smp("S1", smp(Method::Set).set_payload(&block));
    assert!(world.check_up(&[]).is_err());
    world.kill(0);
    assert!(world.run_until(5 * SECOND, |world| world.log().count(CHECKED) == 1));
    world.run_for(AT_ONCE);
    world.assert_up(&[]);
    world.assert_log_count(0, WARM_TAKEOVER, 1);
}

#[test]
fn a_replica_with_a_gap_is_not_trusted() {
    let mut world = pair();
    *world.sms[1].runtime.replication_tap.borrow_mut() = Box::new(|_| None);
    world.with_port("S1", 5, Simulator::unplug);
    world.run_for(5 * SECOND);
    assert!(!world.is_warm(1));
    world.replace_master(Ending::Kill);
    world.assert_logged_in_order(0, &["A takeover would have to read the whole fabric", "may be out of date"]);
    world.assert_log_count(0, WARM_TAKEOVER, 0);
}

#[test]
fn a_master_that_is_killed_between_two_writes_leaves_a_subnet_that_works() {
    for sets in 1..12 {
        let mut world = pair();
        world.with_node("S9", Simulator::power_off);
        let start = world.sets_so_far();
        world.run_until(SECOND, |world| world.sets_so_far() >= start + sets);
        world.kill(0);
        world.run_for(5 * SECOND);
        world.assert_up(&[]);
    }
}

#[test]
fn the_next_standby_is_warm_for_the_next_takeover() {
    let mut world = pair();
    world.add_standby("H20", 1);
    world.kill(0);
    world.run_for(3 * SECOND);
    assert!(world.is_warm(1), "{}", world.all_logs());
    world.replace_master(Ending::Stop);
    world.assert_log_count(0, WARM_TAKEOVER, 1);
}

#[test]
fn with_master_sm_priority_an_upgrade_of_both_costs_one_handover() {
    let site = |priority| Settings { sm_priority: Priority(priority), ..settings("master_sm_priority 15") };
    let mut world = SaWorld::running_with(site(9));
    world.start("H30", site(5));
    for index in [1, 0] {
        world.run_for(3 * SECOND);
        world.sms[index].stop();
        world.run_for(SECOND);
        world.restart(index);
    }
    world.run_for(60 * SECOND);
    assert_eq!(world.sm_states(), [SmState::Standby, SmState::Master]);
    assert_eq!([0, 1].map(|index| world.sms[index].log.count("Entering MASTER")), [0, 1]);
}

#[test]
fn a_master_reports_each_standbys_lag_and_the_loss_of_the_last() {
    let mut world = pair();
    let view = |world: &World| {
        let overview = world.sms[0].overview(world.now());
        let replica = overview.others.first().and_then(|other| other.replica);
        (replica.map(|it| (it.lag.as_secs(), it.is_warm)), overview.has_lost_last_standby)
    };
    assert_eq!(view(&world), (Some((0, true)), false));
    *world.sms[0].runtime.replication_tap.borrow_mut() = Box::new(|_| None);
    world.run_for(3 * SECOND);
    assert_eq!(view(&world), (Some((3, false)), false));
    world.sms[1].kill();
    world.run_for(15 * SECOND);
    assert_eq!(view(&world), (None, true));
}
