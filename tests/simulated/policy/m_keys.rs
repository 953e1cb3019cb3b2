//! M_Keys: giving, finding, changing and keeping them.

use std::collections::BTreeSet;
use std::time::Duration;

use weft_fabric::shapes;
use weft_mad::transport::{Address, Incoming, Outgoing, QueuePair};
use weft_mad::{AttributeId, DirectedPath, Key, Method, PortNum, SmState, Smp, TransactionId};
use weft_sim::{Behaviour, Faults, Simulator, Verdict};
use weft_sm::Configuration;

use crate::harness::{AT_ONCE, SECOND, World, configuration};

const OLD: u64 = 0x01d5ec2e7;
const NEW: u64 = 0x2e35ec2e7;

fn with_m_key(key: u64, level: u8, more: &str) -> Configuration {
    configuration(&format!("m_key {key:#x}; m_key_protection_level {level}; {more}"))
}

impl World {
    fn protected(key: u64, level: u8, more: &str) -> Self {
        let mut world = Self::small();
        world.bring_up(with_m_key(key, level, more));
        world
    }

    /// A protected subnet with a standby on H30.
    fn protected_pair(level: u8) -> Self {
        let mut world = Self::protected(OLD, level, "sm_priority 9");
        world.start_with("H30", with_m_key(OLD, level, ""));
        world.run_for(3 * SECOND);
        world
    }

    /// The distinct pairs of M_Key and protection level among the end ports.
    pub(super) fn protections(&self) -> Vec<(u64, u8)> {
        let fabric = self.fabric();
        let infos = fabric.topology().end_ports().map(|port| fabric.topology().port(port).info);
        Vec::from_iter(BTreeSet::from_iter(infos.map(|info| (info.m_key().0, info.m_key_protection()))))
    }

    pub(super) fn violations(&self) -> u64 {
        let fabric = self.fabric();
        fabric.topology().end_ports().map(|port| u64::from(fabric.topology().port(port).info.m_key_violations())).sum()
    }

    /// Kills the first SM, and restarts it with another configuration and an empty log.
    pub(super) fn restart_with(&mut self, configuration: Configuration) {
        self.sms[0].kill();
        self.sms[0].configuration = configuration;
        self.log().clear();
        self.restart(0);
    }
}

#[test]
fn every_end_port_gets_the_key_and_events_cost_no_violation() {
    for level in 0..=3 {
        let mut world = World::protected(OLD, level, "m_key_lease_period 60");
        for name in ["H9", "S2", "S9"] {
            world.with_node(name, Simulator::reboot);
            world.expect_up(2 * SECOND, &[]);
            world.run_for(2 * SECOND);
        }
        world.with_port("S3", 5, Simulator::unplug);
        world.expect_up(AT_ONCE, &[]);
        assert_eq!((world.protections(), world.violations()), (vec![(OLD, level)], 0));
        assert_eq!(world.port_info("H9", 1).m_key_lease_period(), 60);
        let counters = world.fabric().counters();
        assert!(counters.traps_repressed > 0 && counters.refused_sets == 0);
        assert_eq!(world.log().count("5ec2e7") + world.log().count("ERR"), 0);
    }
}

#[test]
fn the_keys_and_both_ends_of_each_cable_are_stored() {
    let world = World::protected(OLD, 2, "");
    let stored = world.sms[0].runtime.keys.borrow();
    assert!(stored.m_keys.len() == 44 && stored.m_keys.values().all(|&key| key == Key(OLD)));
    assert_eq!(stored.neighbors.len(), world.fabric().topology().links().count());
    assert!(stored.neighbors.iter().all(|(end, far)| stored.neighbors[far] == *end));
}

#[test]
fn a_reload_sets_changes_and_removes_the_key_without_a_timeout() {
    for level in 0..=3 {
        let mut world = World::running();
        for (key, wanted) in [(OLD, level), (NEW, level), (OLD, level), (0, 0)] {
            world.reload_and_settle(with_m_key(key, level, ""));
            assert_eq!((world.protections(), world.violations()), (vec![(key, wanted)], 0));
        }
        assert_eq!(world.log().count("Changing the M_Key of 44 ports"), 2);
        assert_eq!(world.log().count("Removing the M_Key from 44 ports"), 1);
    }
}

#[test]
fn a_restart_with_another_key_finds_the_old_one_in_the_files_without_a_timeout() {
    for level in 0..=3 {
        let mut world = World::protected(OLD, level, "");
        world.restart_with(with_m_key(NEW, level, ""));
        world.expect_up(AT_ONCE, &[]);
        assert_eq!((world.protections(), world.violations()), (vec![(NEW, level)], 0));
    }
}

#[test]
fn a_restart_needs_no_files_and_outlives_stale_ones() {
    for level in 0..=3 {
        let mut world = World::protected(OLD, level, "");
        let stale = world.sms[0].runtime.keys.borrow().clone();
        world.reload_and_settle(with_m_key(NEW, level, ""));
        for (files, timeout) in [(Default::default(), AT_ONCE), (stale, 2 * SECOND)] {
            world.sms[0].runtime.keys.replace(files);
            world.restart_with(with_m_key(NEW, level, ""));
            world.expect_up(timeout, &[]);
            assert_eq!(world.protections(), [(NEW, level)]);
            assert!(world.sms[0].runtime.keys.borrow().m_keys.values().all(|&key| key == Key(NEW)));
        }
    }
}

#[test]
fn a_change_of_key_that_was_cut_short_is_finished_or_undone_by_the_next_start() {
    let cuts = [(1, 1), (1, 20), (2, 1), (2, 9), (3, 30)];
    for ((level, ports_done), key) in cuts.into_iter().flat_map(|cut| [(cut, NEW), (cut, OLD)]) {
        let mut world = World::protected(OLD, level, "");
        let mut sets = 0;
        world.fabric().set_tap(move |delivery| {
            sets += usize::from(delivery.smp.header().method() == Method::Set);
            if sets > ports_done { Verdict::DropRequest } else { Verdict::Deliver }
        });
        world.reload(with_m_key(NEW, level, ""));
        world.run_for(AT_ONCE);
        assert_eq!(world.protections().len(), 2);
        world.fabric().set_tap(|_| Verdict::Deliver);
        world.restart_with(with_m_key(key, level, ""));
        world.expect_up(30 * SECOND, &[]);
        assert_eq!(world.protections(), [(key, level)]);
    }
}

#[test]
fn a_change_of_key_survives_lost_smps() {
    for seed in 0..12 {
        let mut world = World::new(shapes::fat_tree2(8), seed);
        let level = seed as u8 % 4;
        world.bring_up(with_m_key(OLD, level, ""));
        world.fabric().set_faults(Faults { loss: 0.05, ..Faults::default() });
        world.reload(with_m_key(NEW, level, ""));
        world.expect_up(120 * SECOND, &[]);
        assert_eq!(world.protections(), [(NEW, level)], "seed {seed}");
    }
}

#[test]
fn a_key_that_a_port_shows_is_used_only_with_m_key_lookup() {
    let mut world = World::small();
    world.edit_port("H9", 1, |info| _ = info.set_m_key(Key(OLD)));
    world.start_with("H0", with_m_key(NEW, 0, "m_key_lookup FALSE"));
    world.expect_up(10 * SECOND, &["H9"]);
    assert_eq!(world.log().count(r#"ERR 8107: Left out: "H9""#), 1);
    world.restart_with(with_m_key(NEW, 0, ""));
    world.expect_up(AT_ONCE, &[]);
    assert_eq!(world.protections(), [(NEW, 0)]);
}

#[test]
fn a_port_with_a_lost_key_is_taken_back_when_its_lease_ends() {
    for level in [1, 2] {
        let mut world = World::small();
        world.edit_port("H9", 1, |info| {
            _ = info.set_m_key(Key(OLD)).set_m_key_protection(level).set_m_key_lease_period(30)
        });
        world.start_with("H0", with_m_key(NEW, level, ""));
        world.expect_up(10 * SECOND, &["H9"]);
        assert_eq!(world.log().count("M_Key that we do not hold"), usize::from(level == 1));
        assert!(world.run_until(90 * SECOND, |world| world.check_up(&[]).is_ok()));
        assert_eq!(world.protections(), [(NEW, level)]);
    }
}

#[test]
fn every_port_hears_from_the_master_within_its_lease_even_without_sweeps() {
    let mut world = World::protected(OLD, 2, "m_key_lease_period 4; sweep_interval 0");
    for _ in 0..3 {
        assert!(world.count_smps(|world| world.run_for(3 * SECOND)) >= 44);
    }
    world.reload_and_settle(with_m_key(OLD, 2, "sweep_interval 0"));
    assert_eq!(world.count_smps(|world| world.run_for(20 * SECOND)), 0);
}

#[test]
fn a_port_that_rejects_our_trap_repress_is_not_answered_without_end() {
    let mut world = World::protected(OLD, 2, "");
    world.with_port("H9", 1, |fabric, port| {
        fabric.edit_port(port, |info| _ = info.set_m_key(Key(NEW)));
        fabric.report_link_errors(port);
    });
    world.run_for(5 * SECOND);
    assert!((1..20).contains(&world.violations()), "{}", world.violations());

    world.edit_port("H9", 1, |info| _ = info.set_m_key(Key(OLD)));
    world.run_for(30 * SECOND);
    assert!(world.log().count("Bad M_Key") > 0);
    world.log().clear();
    world.run_for(30 * SECOND);
    assert_eq!(world.log().count("Bad M_Key"), 0);
}

#[test]
fn protection_survives_a_failover_and_the_handover_back() {
    for level in 0..=3 {
        let mut world = World::protected_pair(level);
        assert_eq!(world.sm_states(), [SmState::Master, SmState::Standby]);
        world.sms[0].kill();
        assert!(world.run_until(SECOND, |world| world.sms[1].runtime.subnet_up_count.get() > 0));
        world.restart(0);
        world.expect_up(SECOND, &[]);
        assert_eq!(world.sm_states(), [SmState::Master, SmState::Standby]);
        assert_eq!((world.protections(), world.violations()), (vec![(OLD, level)], 0));
    }
}

#[test]
fn a_change_of_key_on_the_standby_and_then_the_master_causes_no_failover() {
    for level in 0..=3 {
        let mut world = World::protected_pair(level);
        world.sms[1].reload(with_m_key(NEW, level, ""));
        world.run_for(5 * SECOND);
        world.reload_and_settle(with_m_key(NEW, level, "sm_priority 9"));
        world.run_for(120 * SECOND);
        assert_eq!(world.sms[1].log.count("Entering"), 2, "{:#?}", world.sms[1].log.lines());
        assert_eq!(world.log().count("Entering"), 2);
        world.kill(0);
        world.expect_up(SECOND, &[]);
        assert_eq!(world.protections(), [(NEW, level)]);
    }
}

#[test]
fn a_standby_without_the_key_leaves_the_master_alone_and_says_why() {
    for (level, reason) in [(1, "ERR 8110"), (2, "does not answer SMPs, with any M_Key that we hold")] {
        let mut world = World::protected(OLD, level, "");
        world.start_with("H30", with_m_key(NEW, level, "sm_priority 9"));
        world.run_for(120 * SECOND);
        assert_eq!(world.sms[1].log.count(reason), 1, "{:#?}", world.sms[1].log.lines());
        assert_eq!((world.sms[1].log.count("MASTER state"), world.log().count("Entering")), (0, 2));
        let sets = world.sets_during(|world| {
            world.with_node("H9", Simulator::reboot);
            world.expect_up(SECOND, &[]);
        });
        assert!(sets.iter().any(|&(_, attribute, _)| attribute == AttributeId::PortInfo));
    }
}

#[test]
fn a_standby_without_the_key_does_not_delay_one_that_has_it() {
    let mut world = World::protected(OLD, 1, "sm_priority 9");
    world.start_with("H20", with_m_key(OLD, 1, "sm_priority 1"));
    world.start_with("H30", with_m_key(NEW, 1, "sm_priority 5"));
    world.run_for(10 * SECOND);
    world.kill(0);
    world.expect_up(SECOND, &[]);
    world.run_for(60 * SECOND);
    assert_eq!(world.sms[1].log.count("Entering MASTER"), 0);
}

#[test]
fn an_sm_that_cannot_read_its_own_port_still_demands_a_key_for_sm_info() {
    let mut world = World::protected(OLD, 2, "");
    world.start_with("H30", with_m_key(NEW, 2, ""));
    world.run_for(10 * SECOND);
    let port = world.port("H9", 1);
    let to = Address::smi(world.port_info("H30", 1).lid());
    let tool = world.fabric().open_client(port, QueuePair::Smi).unwrap();
    for (key, is_answered) in [(0, false), (NEW, true)] {
        let request = *Smp::lid_routed(Method::Get, AttributeId::SmInfo, 0, TransactionId(key)).set_m_key(Key(key));
        world.fabric().send(tool, &Outgoing { to, mad: request.0.to_vec(), timeout: AT_ONCE, retries: 0 }).unwrap();
        world.run_for(SECOND);
        assert_eq!(matches!(world.fabric().receive(tool), Ok(Some(Incoming::Mad { .. }))), is_answered);
    }
}

#[test]
fn a_host_that_insists_on_the_former_key_costs_no_other_port_a_wrong_one() {
    for level in [1, 2] {
        let mut world = World::protected_pair(level);
        world.sms[1].reload(with_m_key(NEW, level, ""));
        world.run_for(5 * SECOND);
        world.reload_and_settle(with_m_key(NEW, level, "sm_priority 9"));
        world.run_for(70 * SECOND);
        let before = world.violations();
        world.with_port("H9", 1, |fabric, port| {
            fabric.edit_port(port, |info| _ = info.set_m_key(Key(OLD)));
            fabric.set_behaviour(port.node, Behaviour::RefusesSets);
        });
        world.run_for(150 * SECOND);
        assert_eq!(world.violations() - u64::from(world.port_info("H9", 1).m_key_violations()), before);
        assert_eq!(world.sms[1].log.count("ERR"), 0);
    }
}

#[test]
fn a_key_that_one_host_has_shown_is_sent_to_no_other() {
    let mut world = World::small();
    world.with_port("H9", 1, |fabric, port| {
        fabric.edit_port(port, |info| _ = info.set_m_key(Key(OLD)));
        fabric.set_behaviour(port.node, Behaviour::RefusesSets);
    });
    world.start_with("H0", with_m_key(NEW, 2, ""));
    world.run_for(20 * SECOND);
    let silent = world.node("H13");
    world.fabric().set_tap(move |delivery| {
        assert!(delivery.at.node != silent || delivery.smp.m_key() == Key(NEW));
        if delivery.at.node == silent { Verdict::DropRequest } else { Verdict::Deliver }
    });
    world.reload(with_m_key(NEW, 2, ""));
    world.run_for(20 * SECOND);
    assert_eq!(world.log().count(r#"Unmanaged: "H13""#), 1);
}

#[test]
fn no_port_gets_a_key_before_it_is_stored() {
    for (former, wanted) in [(0, 0), (OLD, 2)] {
        let mut world = World::protected(former, 2, "");
        world.sms[0].runtime.disk_is_full.set(true);
        world.reload_and_settle(with_m_key(NEW, 2, ""));
        world.with_node("H9", Simulator::reboot);
        world.expect_up(SECOND, &[]);
        world.run_for(30 * SECOND);
        assert_eq!((world.protections(), world.log().count("ERR 8113")), (vec![(former, wanted)], 1));

        world.sms[0].runtime.disk_is_full.set(false);
        let is_stored = |world: &World| world.sms[0].runtime.keys.borrow().m_keys.values().any(|&key| key == Key(NEW));
        world.run_until(10 * SECOND, |world| {
            assert!(is_stored(world) || world.protections() == [(former, wanted)]);
            false
        });
        assert_eq!((world.protections(), world.violations()), (vec![(NEW, 2)], 0));
        assert_eq!(world.sms[0].runtime.control.borrow().policy_differences(), []);
    }
}

#[test]
fn a_fabric_comes_up_without_its_key_while_the_disk_is_full() {
    let mut world = World::small();
    world.start_with("H0", with_m_key(NEW, 2, ""));
    world.sms[0].runtime.disk_is_full.set(true);
    world.expect_up(SECOND, &[]);
    assert_eq!(world.protections(), [(0, 0)]);
    world.sms[0].runtime.disk_is_full.set(false);
    world.expect_up(10 * SECOND, &[]);
    assert_eq!(world.protections(), [(NEW, 2)]);
}

#[test]
fn a_change_of_key_raises_next_to_no_traps_wherever_it_meets_the_standbys_scan() {
    let mut counts = Vec::new();
    for offset in (0..24).map(|step| Duration::from_micros(250 * step)) {
        let mut world = World::new(shapes::fat_tree2(16), 1);
        world.bring_up(with_m_key(OLD, 2, "sm_priority 9"));
        world.start_with("H100", with_m_key(OLD, 2, ""));
        world.run_for(3 * SECOND);
        world.sms[1].reload(with_m_key(NEW, 2, ""));
        world.run_for(2 * SECOND);
        // The master's sweep is held just before its first Set, until the standby's scan is under way.
        world.sms[0].reload(with_m_key(NEW, 2, "sm_priority 9"));
        assert!(world.run_until(SECOND, |world| world.log().count("Changing the M_Key") > 0));
        world.sms[0].sweep_is_stuck = true;
        world.run_for(AT_ONCE);
        let gets = world.fabric().counters().gets;
        assert!(world.run_until(2 * SECOND, |world| world.fabric().counters().gets > gets));
        world.run_for(offset / 10);
        world.sms[0].sweep_is_stuck = false;
        world.run_for(20 * SECOND);
        assert_eq!((world.protections(), world.sm_states()), (vec![(NEW, 2)], vec![SmState::Master, SmState::Standby]));
        assert_eq!(world.sms[1].log.count("ERR"), 0);
        counts.push(world.violations());
    }
    assert!(counts.iter().all(|&count| count <= 4), "{counts:?}");
}

#[test]
fn a_logged_violation_names_its_sender_by_lid_or_by_directed_route() {
    let mut world = World::protected(OLD, 2, "");
    let port = world.port("H9", 1);
    let target = Address::smi(world.port_info("H30", 1).lid());
    let tool = world.fabric().open_client(port, QueuePair::Smi).unwrap();
    let path = [1, 5].into_iter().try_fold(DirectedPath::LOCAL, |path, egress| path.then(PortNum(egress))).unwrap();
    for (to, request, name) in [
        (target, Smp::lid_routed(Method::Get, AttributeId::NodeInfo, 0, TransactionId(1)), "H30"),
        (Address::directed(), Smp::directed(&path, Method::Get, AttributeId::NodeInfo, 0, TransactionId(2)), "S8"),
    ] {
        world.log().clear();
        world.fabric().send(tool, &Outgoing { to, mad: request.0.to_vec(), timeout: AT_ONCE, retries: 0 }).unwrap();
        world.run_for(SECOND);
        let lines = world.log().matching("Bad M_Key");
        let (sender, receiver) = lines[0].split_once(" sent Get(NodeInfo) to ").unwrap();
        assert!(sender.contains(r#": "H9" port 1"#) && receiver.starts_with(&format!("\"{name}\"")), "{lines:?}");
    }
}

/// `guid2mkey` has one key for each GUID, so the duplicate's entry replaces the last record of the former key.
#[test]
fn a_port_that_missed_a_key_change_is_not_locked_out_by_a_duplicate_of_its_guid() {
    let with_key = |key: u64| configuration(&format!("m_key {key}; m_key_protection_level 1; m_key_lease_period 0"));
    let mut world = World::small();
    world.bring_up(with_key(1));
    let victim = world.node("H9");
    let duplicate = world.node("H20");
    world.fabric().set_behaviour(victim, Behaviour::Silent);
    world.sms[0].reload(with_key(2));
    world.run_for(20 * SECOND);
    for identity in [victim, duplicate] {
        world.fabric().impersonate(duplicate, identity);
        world.fabric().reboot(duplicate);
        world.run_for(20 * SECOND);
    }
    world.sms[0].kill();
    world.fabric().set_behaviour(victim, Behaviour::Normal);
    world.restart(0);
    world.run_for(20 * SECOND);
    assert_eq!(world.port_info("H9", 1).m_key(), Key(2), "{:#?}", world.log().matching("ERR"));
    world.assert_up(&[]);
}
