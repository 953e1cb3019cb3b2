//! Election faults that sites have reported with other SMs.

use std::time::Duration;

use weft_fabric::shapes::Builder;
use weft_fabric::{PortRef, Topology};
use weft_mad::{PortNum, SmControl, SmState, Status};
use weft_sim::Simulator;
use weft_sm::Configuration;

use super::fake_sm::{FakeSm, SmInfoSet};
use super::subnet_merges::{assert_far_hosts_were_told_to_register, one_subnet_split_in_two, two_separate_subnets};
use super::{master_and_standby, world_with_sms};
use crate::harness::ipoib::IpoibHosts;
use crate::harness::{AT_ONCE, SECOND, World, with_priority};

const REBOOTS: usize = 12;

/// Two subnets of two switches each. Port 1 of every HCA is in the first, and port 2 in the second.
fn two_subnets() -> Topology {
    let mut builder = Builder::default();
    let hosts: Vec<_> = (0..4 + REBOOTS).map(|number| builder.hca(format!("H{number}"), 2)).collect();
    for subnet in 1..=2 {
        let switches = ["A", "B"].map(|side| builder.switch(format!("S{subnet}{side}"), 24));
        builder.cable(switches[0].port(PortNum(24)), switches[1].port(PortNum(24)));
        for (number, host) in (0..).zip(&hosts) {
            builder.cable(switches[usize::from(number % 2)].port(PortNum(1 + number)), host.port(PortNum(subnet)));
        }
    }
    builder.finish()
}

/// H0 runs SMs 0 and 1, one on each port. H1 runs their standbys, 2 and 3.
#[test]
fn both_standbys_take_over_each_time_a_server_with_two_masters_reboots() {
    let mut world = World::new(two_subnets(), 1);
    let newcomers: Vec<String> = (4..4 + REBOOTS).map(|number| format!("H{number}")).collect();
    for host in &newcomers {
        world.with_node(host, Simulator::power_off);
    }
    for (server, priority) in [("H0", 9), ("H1", 5)] {
        for port in 1..=2 {
            let configuration = Configuration { settings: with_priority(priority), ..Configuration::default() };
            world.start_on(world.port(server, port), configuration);
        }
    }
    let mut hosts = IpoibHosts::everywhere(&world, |_| Vec::new());
    let mut expect_service = |world: &mut World, time: Duration, masters: [usize; 2]| {
        hosts.run_for(world, time, Duration::from_millis(10));
        assert_eq!(world.master_count(), 2, "{}", world.all_logs());
        for index in masters {
            let port: PortRef = world.sms[index].runtime.port;
            world.assert_up_under(index);
            assert_eq!(hosts.check_multicast(world, port), Ok(()), "{}", world.all_logs());
        }
    };
    expect_service(&mut world, 2 * SECOND, [0, 1]);
    let old_lids =
        |world: &World| ["H0", "H1", "H2", "H3"].map(|host| [1, 2].map(|port| world.port_info(host, port).lid()));
    let lids = old_lids(&world);

    for (round, newcomer) in (0..).zip(&newcomers) {
        world.run_for(Duration::from_millis(70 * round));
        world.with_node("H0", Simulator::power_off);
        expect_service(&mut world, SECOND, [2, 3]);
        // The newcomer needs new LIDs and H3 needs its old ones back. Both must join their multicast groups.
        world.with_node(newcomer, Simulator::power_on);
        world.with_node("H3", Simulator::reboot);
        expect_service(&mut world, SECOND, [2, 3]);
        // The links come up before the service starts, or with it.
        world.with_node("H0", Simulator::power_on);
        if round % 2 == 0 {
            expect_service(&mut world, SECOND, [2, 3]);
        }
        for index in 0..2 {
            world.restart(index);
        }
        expect_service(&mut world, 2 * SECOND, [0, 1]);
        assert_eq!(old_lids(&world), lids);
    }
    for standby in 2..4 {
        world.assert_log_count(standby, "Entering MASTER state", REBOOTS);
    }
    for index in 0..4 {
        world.assert_log_count(index, "ERR", 0);
    }
}

#[test]
fn a_new_master_that_then_does_nothing_says_so_and_is_replaced() {
    let mut world = world_with_sms(&[("H0", 9), ("H30", 5), ("H12", 3)]);
    world.sms[1].runtime.hold_routing();
    world.with_node("H0", Simulator::power_off);
    assert!(world.run_until(SECOND, |world| world.sms[1].state() == SmState::Master));
    world.sms[1].sweep_is_stuck = true;
    world.expect_up_under(2, 7 * SECOND);
    world.run_for(10 * SECOND);
    world.assert_logged_in_order(1, &["Entering MASTER state", "ERR 8301"]);
    assert!(world.sms[1].has_exited);
    world.assert_sole_master(2);
}

#[test]
fn a_preferred_sm_that_returns_and_fails_leaves_no_long_vacancy() {
    let faults: [(fn(&mut World), _); 4] = [
        (|_| {}, AT_ONCE),
        (|world| world.sms[0].kill(), SECOND),
        (|world| world.with_port("H0", 1, Simulator::unplug), SECOND),
        (|world| world.sms[0].is_paused = true, 3 * SECOND),
    ];
    for (fault, longest_vacancy) in faults {
        let mut world = master_and_standby();
        world.sms[0].kill();
        world.expect_up_under(1, SECOND);
        world.restart(0);
        assert!(world.run_until(2 * SECOND, |world| world.sms[1].state() == SmState::Standby));
        fault(&mut world);
        let start = world.now();
        world.run_until(60 * SECOND, |world| world.master_count() == 1);
        assert!(world.now() - start < longest_vacancy, "{:?}{}", world.now() - start, world.all_logs());
        world.run_for(5 * SECOND);
        let master = (0..2).find(|&index| world.sms[index].state() == SmState::Master).unwrap();
        world.assert_sole_master(master);
    }
}

#[test]
fn a_control_message_may_come_at_any_moment_of_a_start() {
    let delays = [0, 30, 100, 300, 1000, 3000, 10_000].map(Duration::from_micros);
    for (delay, control) in delays.into_iter().flat_map(|it| (1..=5).map(move |code| (it, SmControl::from_code(code))))
    {
        let mut world = world_with_sms(&[("H0", 9)]);
        world.start("H30", with_priority(5));
        world.run_for(delay);
        let status = SmInfoSet::from(&world, "H0", control).send(&mut world, "H30");
        assert!(
            status == Some(Status::OK) || status.is_some() && control != SmControl::Handover,
            "{control} {delay:?}"
        );
        world.run_for(3 * SECOND);
        world.assert_sole_master(0);
    }
}

#[test]
fn hosts_of_a_master_whose_handover_is_lost_are_told_to_register_again() {
    // In two separate subnets both masters have LID 1, so the ports' MasterSMLID does not show the change.
    for mut world in [one_subnet_split_in_two(), two_separate_subnets()] {
        let mut other_master = FakeSm::replace(&mut world, 1, "H4");
        world.fabric().take_reregistrations();
        world.join_ring();
        other_master.run_for(&mut world, SECOND);
        world.assert_logged_in_order(0, &["Writing nothing until a second master steps down"]);
        other_master.info.set_state(SmState::Standby);
        other_master.run_for(&mut world, SECOND);
        world.assert_logged_in_order(0, &["is the only master again"]);
        world.assert_sole_master(0);
        assert_far_hosts_were_told_to_register(&world);
    }
}
