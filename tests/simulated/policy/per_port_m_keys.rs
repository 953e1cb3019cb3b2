//! An M_Key for each port: no host learns another port's key, and no change locks an SM out.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use weft_fabric::shapes;
use weft_mad::transport::{Address, Outgoing, QueuePair};
use weft_mad::{AttributeId, Guid, Key, Method, PortInfo, SmState, Smp, TransactionId};
use weft_sim::{Behaviour, Faults, Simulator, Verdict};
use weft_sm::Configuration;

use crate::harness::{AT_ONCE, SECOND, Standbys, World, configuration, port_m_key, with_and_without_replica};

const SHARED: u64 = 0x05ba4ed;
const OLD: u64 = 0x01d5ec2e7;
const NEW: u64 = 0x2e35ec2e7;

with_and_without_replica!(
    a_standby_without_files_takes_over_at_once_and_hands_back,
    a_standby_knows_the_cables_that_changed_while_it_stood_by,
    a_standby_whose_file_lacks_the_setting_keeps_the_keys,
    a_change_of_secret_causes_no_failover,
    a_hostile_host_is_sent_no_key_but_its_own,
);

fn per_port(secret: u64, more: &str) -> Configuration {
    configuration(&format!("m_key {secret:#x}; m_key_per_port TRUE; {more}"))
}

fn shared(key: u64) -> Configuration {
    configuration(&format!("m_key {key:#x}; m_key_protection_level 2"))
}

/// The M_Keys that have reached a node, in the header of an SMP or in a PortInfo.
struct SeenKeys(Arc<Mutex<BTreeSet<u64>>>);

impl SeenKeys {
    fn take(&self) -> BTreeSet<u64> {
        std::mem::take(&mut self.0.lock())
    }
}

impl World {
    fn per_port() -> Self {
        let mut world = Self::small();
        world.bring_up(per_port(OLD, "sm_priority 9"));
        world
    }

    /// With a standby on H30, which starts without files.
    fn per_port_pair(standbys: Standbys, standby: Configuration) -> Self {
        let mut world = Self::per_port().with_standbys(standbys);
        world.start_with("H30", standby);
        world.run_for(5 * SECOND);
        assert_eq!(world.sm_states(), [SmState::Master, SmState::Standby], "{}", world.all_logs());
        world
    }

    fn key_of(&self, host: &str, secret: u64) -> u64 {
        port_m_key(Key(secret), self.hca_guid(host)).0
    }

    #[track_caller]
    fn assert_derived_from(&self, secret: u64) {
        let fabric = self.fabric();
        for port in fabric.topology().end_ports() {
            let (name, port) = (fabric.topology().name(port), fabric.topology().port(port));
            let found = (port.info.m_key().0, port.info.m_key_protection(), port.info.m_key_lease_period());
            assert_eq!(found, (port_m_key(Key(secret), port.guid).0, 2, 60), "{name}");
        }
    }

    /// Replaces the fabric's tap.
    fn watch(&self, host: &str) -> SeenKeys {
        let node = self.node(host);
        let seen = Arc::new(Mutex::new(BTreeSet::new()));
        let shared = seen.clone();
        self.fabric().set_tap(move |delivery| {
            let is_port_info = delivery.smp.header().attribute() == AttributeId::PortInfo;
            let written = is_port_info.then(|| delivery.smp.attribute::<PortInfo>().m_key());
            let keys = written.into_iter().chain([delivery.smp.m_key()]);
            shared.lock().extend(keys.filter(|&key| key != Key::NONE && delivery.at.node == node).map(|key| key.0));
            Verdict::Deliver
        });
        SeenKeys(seen)
    }

    fn cable(&self, (one, one_port): (&str, u8), (other, other_port): (&str, u8)) {
        let ends = [self.port(one, one_port), self.port(other, other_port)];
        for end in ends {
            self.fabric().unplug(end);
        }
        self.fabric().connect(ends[0], ends[1]);
    }

    fn bounce(&mut self, host: &str) {
        self.with_port(host, 1, Simulator::unplug);
        self.run_for(AT_ONCE);
        self.with_port(host, 1, Simulator::plug);
    }

    #[track_caller]
    fn await_up(&mut self, seconds: u32, absent: &[&str]) {
        self.run_until(seconds * SECOND, |world| world.check_up(absent).is_ok());
        self.assert_up(absent);
    }

    /// A subnet in which H13 has never been plugged in, so that port 2 of S3 is vacant.
    fn with_vacant_port() -> Self {
        let mut world = Self::small();
        world.with_port("H13", 1, Simulator::unplug);
        world.start_with("H0", per_port(OLD, ""));
        world.expect_up(SECOND, &["H13"]);
        world.run_for(2 * SECOND);
        world
    }
}

#[test]
fn every_port_gets_its_key_and_events_cost_no_violation() {
    let mut world = World::per_port();
    for name in ["H9", "S2", "S9"] {
        world.with_node(name, Simulator::reboot);
        world.expect_up(2 * SECOND, &[]);
        world.run_for(2 * SECOND);
    }
    for (name, number) in [("S3", 5), ("H9", 1)] {
        world.with_port(name, number, Simulator::unplug);
        world.run_for(SECOND);
        world.with_port(name, number, Simulator::plug);
        world.expect_up(AT_ONCE, &[]);
    }
    world.assert_derived_from(OLD);
    assert!(world.fabric().counters().traps_repressed > 0);
    assert_eq!((world.violations(), world.log().count("5ec2e7") + world.log().count("ERR")), (0, 0));
    let stored = world.sms[0].runtime.keys.borrow();
    assert_eq!(stored.m_keys[&world.hca_guid("H9")].0, world.key_of("H9", OLD));
}

#[test]
fn a_reload_or_a_restart_turns_it_on_changes_the_secret_and_turns_it_off() {
    for restarts in [false, true] {
        let mut world = World::small();
        world.bring_up(shared(SHARED));
        let change = |world: &mut World, configuration| {
            if restarts {
                world.restart_with(configuration)
            } else {
                world.reload(configuration)
            }
            world.expect_up(AT_ONCE, &[]);
            world.run_for(AT_ONCE);
            assert_eq!((world.violations(), world.log().count("ERR")), (0, 0));
        };
        for secret in [OLD, NEW] {
            change(&mut world, per_port(secret, ""));
            world.assert_derived_from(secret);
        }
        change(&mut world, shared(NEW));
        assert_eq!((world.protections(), world.log().count("All ports get the same M_Key")), (vec![(NEW, 2)], 1));
        change(&mut world, per_port(OLD, ""));
        change(&mut world, shared(0));
        assert_eq!(world.protections(), [(0, 0)]);
    }
}

#[test]
fn a_secret_that_all_ports_have_shared_is_reported_at_every_start() {
    let mut world = World::small();
    world.bring_up(shared(OLD));
    world.reload_and_settle(per_port(OLD, ""));
    assert_eq!(world.log().count("ERR 8114"), 1);
    for (secret, count) in [(OLD, 1), (NEW, 0)] {
        world.restart_with(per_port(secret, ""));
        world.expect_up(AT_ONCE, &[]);
        world.assert_derived_from(secret);
        assert_eq!(world.log().count("ERR 8114"), count);
    }
}

#[test]
fn a_change_that_was_cut_short_is_finished_or_undone_by_the_next_start() {
    let pairs = [(shared(SHARED), per_port(NEW, "")), (per_port(OLD, ""), per_port(NEW, ""))];
    for (one, other) in pairs.iter().flat_map(|(one, other)| [(one, other), (other, one)]) {
        for (ports_done, last) in [0, 1, 20].into_iter().flat_map(|done| [(done, one), (done, other)]) {
            let mut world = World::new(shapes::fat_tree2(6), 1);
            world.bring_up(one.clone());
            let mut sets = 0;
            world.fabric().set_tap(move |delivery| {
                sets += usize::from(delivery.smp.header().method() == Method::Set);
                if sets > ports_done { Verdict::DropRequest } else { Verdict::Deliver }
            });
            world.reload(other.clone());
            world.run_for(AT_ONCE);
            let seen = world.watch("H9");
            world.restart_with(last.clone());
            world.expect_up(30 * SECOND, &[]);
            match last.settings.m_key_per_port {
                true => world.assert_derived_from(last.settings.m_key().0),
                false => assert_eq!(world.protections(), [(SHARED, 2)]),
            }
            assert!(seen.take().is_subset(&[SHARED, world.key_of("H9", OLD), world.key_of("H9", NEW)].into()));
        }
    }
}

#[test]
fn a_change_of_secret_survives_lost_smps() {
    for seed in 0..4 {
        let mut world = World::new(shapes::fat_tree2(8), seed);
        world.bring_up(per_port(OLD, ""));
        world.fabric().set_faults(Faults { loss: 0.05, ..Faults::default() });
        world.reload(per_port(NEW, ""));
        world.expect_up(120 * SECOND, &[]);
        world.assert_derived_from(NEW);
    }
}

#[test]
fn no_port_gets_a_key_before_the_secret_is_stored() {
    let mut world = World::per_port();
    world.sms[0].runtime.disk_is_full.set(true);
    world.reload_and_settle(per_port(NEW, "sm_priority 9"));
    world.assert_derived_from(OLD);
    world.sms[0].runtime.disk_is_full.set(false);
    world.run_for(10 * SECOND);
    world.assert_derived_from(NEW);
}

#[test]
fn a_lone_restart_needs_only_neighbors_and_without_it_waits_for_the_leases() {
    let mut world = World::per_port();
    world.sms[0].runtime.keys.borrow_mut().m_keys.clear();
    world.restart_with(per_port(OLD, ""));
    world.expect_up(AT_ONCE, &[]);
    assert_eq!(world.violations(), 0);

    let seen = world.watch("H1");
    world.sms[0].runtime.keys.take();
    world.restart_with(per_port(OLD, ""));
    world.run_for(5 * 70 * SECOND);
    world.assert_up(&[]);
    world.assert_derived_from(OLD);
    assert_eq!(seen.take(), [world.key_of("H1", OLD)].into());
}

fn a_standby_without_files_takes_over_at_once_and_hands_back(standbys: Standbys) {
    let mut world = World::per_port_pair(standbys, per_port(OLD, ""));
    world.sms[0].kill();
    assert!(world.run_until(SECOND, |world| world.sms[1].runtime.subnet_up_count.get() > 0));
    world.assert_up_under(1);
    world.sms[0].runtime.keys.take();
    world.restart(0);
    world.expect_up(2 * SECOND, &[]);
    assert_eq!((world.sm_states(), world.violations()), (vec![SmState::Master, SmState::Standby], 0));
    world.assert_derived_from(OLD);
}

fn a_standby_knows_the_cables_that_changed_while_it_stood_by(standbys: Standbys) {
    let mut world = World::with_vacant_port().with_standbys(standbys);
    world.reload_and_settle(per_port(OLD, "sm_priority 9"));
    world.start_with("H30", per_port(OLD, ""));
    world.run_for(5 * SECOND);
    world.cable(("H9", 1), ("S3", 2));
    world.run_for(30 * SECOND);
    world.kill(0);
    world.expect_up(SECOND, &["H13"]);
}

fn a_standby_whose_file_lacks_the_setting_keeps_the_keys(standbys: Standbys) {
    let mut world = World::per_port_pair(standbys, shared(OLD));
    let seen = world.watch("H9");
    world.with_node("H9", Simulator::reboot);
    world.run_for(15 * SECOND);
    assert_eq!(world.sms[1].log.count("m_key_per_port TRUE"), 1, "{}", world.all_logs());
    world.kill(0);
    world.expect_up(SECOND, &[]);
    world.with_node("H9", Simulator::reboot);
    world.expect_up(SECOND, &[]);
    world.assert_derived_from(OLD);
    world.set_behaviour("H9", Behaviour::Silent);
    world.run_for(60 * SECOND);
    assert_eq!(seen.take(), [world.key_of("H9", OLD)].into());
}

fn a_change_of_secret_causes_no_failover(standbys: Standbys) {
    let mut world = World::small().with_standbys(standbys);
    world.bring_up(configuration(&format!("m_key {SHARED}; m_key_protection_level 2; sm_priority 9")));
    world.start_with("H30", shared(SHARED));
    for secret in [OLD, NEW] {
        world.run_for(5 * SECOND);
        world.sms[1].reload(per_port(secret, ""));
        world.run_for(5 * SECOND);
        world.reload_and_settle(per_port(secret, "sm_priority 9"));
        world.run_for(70 * SECOND);
    }
    assert_eq!([0, 1].map(|index| world.sms[index].log.count("Entering")), [2, 2], "{}", world.all_logs());
    assert_eq!(world.sms[1].log.count("ERR"), 0, "{}", world.all_logs());
    world.kill(0);
    world.expect_up(SECOND, &[]);
    world.assert_derived_from(NEW);
}

fn a_hostile_host_is_sent_no_key_but_its_own(standbys: Standbys) {
    let mut world = World::per_port_pair(standbys, per_port(OLD, ""));
    let seen = world.watch("H1");
    let port = world.port("H1", 1);
    let hostile = port.node;

    // It runs an SM, and sends traps to both SMs.
    world.fabric().set_is_sm(port, true).unwrap();
    let tool = world.fabric().open_client(port, QueuePair::Smi).unwrap();
    for (sm, id) in [("H0", 1), ("H30", 2)] {
        let to = Address::smi(world.port_info(sm, 1).lid());
        let mad = Smp::lid_routed(Method::Trap, AttributeId::Notice, 0, TransactionId(id)).0.to_vec();
        world.fabric().send(tool, &Outgoing { to, mad, timeout: AT_ONCE, retries: 0 }).unwrap();
    }
    world.run_for(5 * SECOND);
    // The tap sees no TrapRepress or SMInfo, but the port counts a TrapRepress with another key.
    assert_eq!(world.violations(), 0);

    // It keeps silent on a new link while a host and a switch are away.
    for name in ["H9", "S9"] {
        world.with_node(name, Simulator::power_off);
    }
    world.set_behaviour("H1", Behaviour::Silent);
    world.bounce("H1");
    world.run_for(30 * SECOND);
    world.set_behaviour("H1", Behaviour::Normal);
    world.with_node("H9", Simulator::power_on);

    // It claims the GUIDs of the absent switch, its own switch, a far switch, an SM and a host. Each time the master
    // restarts, and the standby takes over and hands back.
    for victim in ["S9", "S0", "S7", "H30", "H20"] {
        let victim = world.node(victim);
        world.fabric().impersonate(hostile, victim);
        world.fabric().reboot(hostile);
        world.run_for(15 * SECOND);
        world.sms[0].kill();
        world.run_for(5 * SECOND);
        world.restart(0);
        world.run_for(15 * SECOND);
        assert_eq!(seen.take(), [world.key_of("H1", OLD)].into(), "{}", world.all_logs());
    }
}

#[test]
fn a_host_cannot_take_the_guid_of_a_switch_at_a_first_start() {
    let mut world = World::small();
    let (hostile, victim) = (world.node("H1"), world.node("S7"));
    world.fabric().impersonate(hostile, victim);
    let seen = world.watch("H1");
    world.start_with("H0", per_port(OLD, ""));
    world.expect_up(10 * SECOND, &["H1"]);
    world.run_for(30 * SECOND);
    assert_eq!(seen.take(), [].into());
}

#[test]
fn a_host_that_claims_the_guid_under_which_the_secret_is_stored_does_not_get_it() {
    let mut world = World::small();
    world.bring_up(per_port(OLD, ""));
    let near = world.sms[0]
        .runtime
        .keys
        .borrow()
        .neighbors
        .iter()
        .find(|(_, far)| far.guid == world.hca_guid("H9"))
        .map(|(&near, _)| near);
    world.sms[0].runtime.keys.borrow_mut().neighbors.get_mut(&near.unwrap()).unwrap().guid = Guid(u64::MAX);
    let seen = world.watch("H9");
    world.restart_with(per_port(OLD, ""));
    world.run_for(10 * SECOND);
    assert_eq!(seen.take(), [port_m_key(Key(OLD), Guid(u64::MAX)).0].into());
}

#[test]
fn a_host_that_moves_to_a_vacant_port_is_found_by_its_key() {
    let mut world = World::with_vacant_port();
    let seen = world.watch("H9");
    world.cable(("H9", 1), ("S3", 2));
    world.await_up(3, &["H13"]);
    assert_eq!(seen.take(), [world.key_of("H9", OLD)].into());
}

#[test]
fn a_silent_node_on_a_vacant_port_gets_the_keys_of_at_most_8_absent_hosts() {
    let mut world = World::with_vacant_port();
    world.start_with("H30", per_port(OLD, ""));
    world.run_for(5 * SECOND);
    world.kill(1);
    let absent = Vec::from_iter((16..28).map(|number| format!("H{number}")));
    for name in absent.iter().map(String::as_str).chain(["H30", "S9"]) {
        world.with_node(name, Simulator::power_off);
    }
    world.set_behaviour("H13", Behaviour::Silent);
    let seen = world.watch("H13");
    for _ in 0..3 {
        world.bounce("H13");
        world.run_for(20 * SECOND);
    }
    let seen = seen.take();
    assert!(seen.is_subset(&absent.iter().map(|name| world.key_of(name, OLD)).collect()));
    assert_eq!((seen.len(), world.log().count("Tried the M_Key of the absent port")), (8, 8));
}

#[test]
fn hosts_that_swap_cables_return_when_their_leases_end() {
    let mut world = World::per_port();
    world.cable(("H9", 1), ("S3", 2));
    world.cable(("H13", 1), ("S2", 2));
    world.run_for(75 * SECOND);
    world.assert_up(&[]);
    world.assert_derived_from(OLD);
}

#[test]
fn swapped_isls_and_a_replaced_switch_need_no_lease() {
    let mut world = World::per_port();
    world.with_port("S2", 5, Simulator::unplug);
    world.with_port("S3", 6, Simulator::unplug);
    world.run_for(SECOND);
    world.cable(("S2", 5), ("S9", 4));
    world.cable(("S3", 6), ("S8", 3));
    world.await_up(10, &[]);
    world.run_for(SECOND);
    world.assert_derived_from(OLD);

    let seen = world.watch("H21");
    world.with_node("S5", Simulator::replace);
    world.run_for(20 * SECOND);
    world.assert_up(&[]);
    world.assert_derived_from(OLD);
    assert_eq!(seen.take(), [world.key_of("H21", OLD)].into());
}

#[test]
fn a_host_on_the_cable_of_a_former_isl_does_not_get_the_switchs_key() {
    let mut world = World::with_vacant_port();
    world.with_port("S3", 5, Simulator::unplug);
    world.run_for(SECOND);
    let seen = world.watch("H13");
    world.cable(("H13", 1), ("S3", 5));
    world.expect_up(AT_ONCE, &[]);
    assert_eq!(seen.take(), [world.key_of("H13", OLD)].into());
}
