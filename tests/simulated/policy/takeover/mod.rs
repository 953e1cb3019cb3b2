//! A takeover changes who is master, and nothing else. H5 is on port 2 of S1, H6 on port 3, and H9 on port 2 of S2.

mod edits;
mod replica;
mod unreachable_nodes;

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::PortRef;
use weft_mad::{Key, Lmc, Mtu, PKey, PortState, SmState, VlCount};
use weft_sim::Simulator;
use weft_sm::fabric_policy::{DifferenceOutcome, PolicyPart};
use weft_sm::{Configuration, Origin};

use super::partitions::LAB;
use crate::harness::{AT_ONCE, SECOND, Standbys, World, configuration, settings, with_and_without_replica};

const SITE: &str = "m_key 0x5ec2e7; m_key_lease_period 60; subnet_prefix 0xfe80000000000011; lmc 1; max_op_vls 2; \
                    part_enforce in";
const WITHOUT_H9: &str = "Default=0x7fff, ipoib : ALL=limited, SELF=full; lab=0x10 : <H5>=full;";
const MOVED: &str = "Default=0x7fff, ipoib : ALL=limited, SELF=full; lab=0x20 : <H5>=full, <H9>;";
/// The parts that the fabric shows.
const SHOWN_PARTS: [PolicyPart; 6] = {
    use PolicyPart::*;
    [Partitions, Enforcement, MKey, SubnetPrefix, Lmc, Vls]
};

/// A master on H0 and a standby on H30. Each is given its opensm.conf and its partitions.conf, which may be empty.
fn master_and_standby(standbys: Standbys, master: (&str, &str), standby: (&str, &str)) -> World {
    let mut world = World::small().with_standbys(standbys);
    world.bring_up(world.files(9, master));
    world.start_with("H30", world.files(1, standby));
    world.run_for(3 * SECOND);
    world
}

impl World {
    fn files(&self, priority: u8, (lines, rules): (&str, &str)) -> Configuration {
        self.partitioned(settings(&format!("{lines}; sm_priority {priority}")), rules)
    }

    fn reload_files(&mut self, index: usize, files: (&str, &str)) {
        let files = self.files(self.sms[index].configuration.settings.sm_priority.0, files);
        self.sms[index].reload(files);
        self.run_for(3 * SECOND);
    }

    /// Stops an SM, changes its files, and starts it again.
    fn restart_with_files(&mut self, index: usize, files: (&str, &str)) {
        self.sms[index].stop();
        self.run_for(SECOND);
        self.sms[index].configuration = self.files(self.sms[index].configuration.settings.sm_priority.0, files);
        self.restart(index);
        self.run_for(3 * SECOND);
    }

    /// Kills the first SM. No link may leave Active.
    #[track_caller]
    fn fail_over(&mut self) {
        let active = self.active_ports();
        self.kill(0);
        self.run_until(5 * SECOND, |world| {
            assert_eq!(world.active_ports(), active);
            false
        });
        self.assert_up(&[]);
    }

    fn active_ports(&self) -> Vec<PortRef> {
        let fabric = self.fabric();
        let ports = fabric.topology().links().map(|(port, _)| port);
        ports.filter(|&port| fabric.topology().port(port).info.state() == PortState::Active).collect()
    }

    /// What a takeover must keep on each port. The two ends of the standby's link are skipped. A replica has the rules,
    /// so `SELF` also leaves the former master's link.
    fn policy(&self) -> BTreeMap<PortRef, String> {
        let mut own = vec![self.port("H30", 1), self.port("S7", 3)];
        if self.standbys == Standbys::WithReplica {
            own.extend([self.port("H0", 1), self.port("S0", 1)]);
        }
        let fabric = self.fabric();
        let ports = fabric.topology().links().map(|(port, _)| port).chain(fabric.topology().end_ports());
        let describe = |port| {
            let info = fabric.topology().port(port).info;
            let address = (info.lid(), info.lmc(), info.subnet_prefix());
            let protection = (info.m_key().0, info.m_key_protection(), info.m_key_lease_period());
            let link = (info.neighbor_mtu(), info.operational_vls(), info.enforces_inbound(), info.enforces_outbound());
            let mut keys = fabric.pkeys(port);
            keys.truncate(4);
            format!("{address:?} {protection:?} {link:?} {keys:?}")
        };
        ports.filter(|port| !own.contains(port)).map(|port| (port, describe(port))).collect()
    }

    fn policy_differences(&self, index: usize) -> Vec<(PolicyPart, DifferenceOutcome)> {
        self.sms[index].runtime.control.borrow().policy_differences().iter().map(|it| (it.part, it.outcome)).collect()
    }

    fn pkey_set(&self, host: &str) -> BTreeSet<u16> {
        self.pkey_table(host, 1).into_iter().filter(|&key| key != 0).collect()
    }

    fn reboot(&mut self, name: &str) {
        self.with_node(name, Simulator::reboot);
        self.run_for(3 * SECOND);
    }
}

#[test]
fn a_standby_with_no_files_keeps_everything_and_says_so_before_and_after() {
    let mut world = master_and_standby(Standbys::WithoutReplica, (SITE, LAB), ("", ""));
    assert_eq!(world.policy_differences(1), SHOWN_PARTS.map(|part| (part, DifferenceOutcome::KeptAtTakeover)));
    assert_eq!(world.sms[1].log.count("A takeover would change the partitions"), 1);
    let before = world.policy();
    world.fail_over();
    assert_eq!(world.policy(), before);
    assert_eq!(world.policy_differences(0), SHOWN_PARTS.map(|part| (part, DifferenceOutcome::Kept)));
    assert_eq!([world.pkey_set("H30"), world.pkey_set("H5")], [[0xffff].into(), [0x7fff, 0x8010].into()]);

    for name in ["H5", "S1", "S9"] {
        world.reboot(name);
        assert_eq!(world.policy(), before, "{name}");
    }
    assert_eq!(world.log().count("5ec2e7") + world.log().count("ERR"), 0, "{:#?}", world.log().lines());
}

#[test]
fn a_standby_with_other_values_keeps_the_fabrics_until_it_is_reloaded_as_master() {
    let other = "m_key 0x77; subnet_prefix 0xfe80000000000022; lmc 0; max_op_vls 1; part_enforce off";
    let mut world = master_and_standby(Standbys::WithoutReplica, (SITE, LAB), (other, MOVED));
    world.reload_files(1, (other, MOVED));
    let before = world.policy();
    world.fail_over();
    let files = world.sms[0].configuration.clone();
    world.sms[0].reload(Configuration { origin: Origin::Memory, ..files.clone() });
    world.run_for(15 * SECOND);
    assert_eq!(world.policy(), before);

    world.sms[0].reload(Configuration { awaiting_restart: vec!["lmc"], ..files });
    world.run_for(5 * SECOND);
    world.assert_up(&[]);
    let info = world.port_info("H5", 1);
    assert_eq!((info.m_key(), info.subnet_prefix().0 as u8, info.operational_vls()), (Key(0x77), 0x22, VlCount::ONE));
    assert_eq!((world.pkey_set("H5"), world.enforcement("S1", 2)), ([0x7fff, 0x8020].into(), (false, false)));
    assert_eq!((info.lmc(), world.policy_differences(0)), (Lmc(1), vec![(PolicyPart::Lmc, DifferenceOutcome::Kept)]));
}

#[test]
fn an_sm_that_is_handed_the_subnet_as_it_starts_keeps_everything() {
    let mut world = World::small().with_standbys(Standbys::WithoutReplica);
    world.bring_up(world.files(1, (SITE, LAB)));
    let before = world.policy();
    world.start_with("H30", world.files(9, ("", "")));
    world.run_for(3 * SECOND);
    assert_eq!((world.sms[1].state(), world.policy()), (SmState::Master, before));
}

fn with_the_same_files_nothing_differs_and_self_moves_and_a_listed_host_gets_its_keys(standbys: Standbys) {
    let mut world = World::small().with_standbys(standbys);
    world.with_port("H9", 1, Simulator::unplug);
    world.start_with("H0", world.files(9, (SITE, LAB)));
    world.start_with("H30", world.files(1, (SITE, LAB)));
    world.run_for(15 * SECOND);
    world.fail_over();
    world.with_port("H9", 1, Simulator::plug);
    world.expect_up(SECOND, &[]);
    assert_eq!(
        ["H0", "H9", "H30"].map(|host| world.pkey_table(host, 1)),
        [vec![0x7fff], vec![0x7fff, 0x0010], vec![0xffff]]
    );
    assert_eq!(world.log().count("differ") + world.log().count("Keeping"), 0, "{:#?}", world.log().lines());
}

fn an_older_file_does_not_put_a_removed_host_back_however_soon_the_master_dies(standbys: Standbys) {
    for pause in [AT_ONCE, 20 * SECOND] {
        let mut world = master_and_standby(standbys, ("", LAB), ("", LAB));
        let files = world.partitioned(settings("sm_priority 9"), WITHOUT_H9);
        world.sms[0].reload(files);
        world.run_for(pause);
        world.fail_over();
        world.reboot("H9");
        assert_eq!([world.pkey_table("H9", 1), world.pkey_table("S2", 2)], [[0x7fff]; 2]);
        assert_eq!(world.policy_differences(0), [(PolicyPart::Partitions, DifferenceOutcome::Kept)]);
    }
}

#[test]
fn a_port_that_is_down_at_the_takeover_gets_what_it_had_and_an_unknown_one_what_all_have() {
    let rules = "Default=0x7fff : ALL=full, <H6>=limited; all=0x30 : ALL=full, <H7>=limited; lab=0x10, indx0 : <H5>=full, <H9>;";
    let mut world = World::small().with_standbys(Standbys::WithoutReplica);
    world.with_port("H9", 1, Simulator::unplug);
    world.start_with("H0", world.files(9, ("", rules)));
    world.run_for(SECOND);
    world.start_with("H30", world.files(1, ("", "")));
    world.run_for(3 * SECOND);
    world.with_node("H5", Simulator::power_off);
    world.run_for(15 * SECOND);
    world.kill(0);
    // H6 is in Init, with the full default P_Key of a port that has just started.
    world.with_node("H6", Simulator::reboot);
    world.run_for(3 * SECOND);
    world.with_port("H9", 1, Simulator::plug);
    world.reboot("H5");
    world.assert_up(&[]);
    assert_eq!((world.pkey_table("H5", 1)[0], world.pkey_set("H5")), (0x8010, [0xffff, 0x8010, 0x8030].into()));
    assert_eq!([world.pkey_set("H6"), world.pkey_set("H9")], [[0x7fff, 0x8030].into(), [0x7fff, 0x0030].into()]);
}

fn a_host_that_claims_a_partition_does_not_get_it_by_a_takeover(standbys: Standbys) {
    let mut world = master_and_standby(standbys, ("", LAB), ("", ""));
    world.with_port("H6", 1, |fabric, port| fabric.set_pkeys(port, &[PKey(0xffff), PKey(0x8010)]));
    world.fail_over();
    assert_eq!([world.pkey_table("H6", 1), world.pkey_table("S1", 3)], [[0x7fff]; 2]);
}

fn a_start_alone_applies_the_files_but_a_driver_reload_does_not(standbys: Standbys) {
    for (origin, pkey) in [(Origin::Files, 0x8020), (Origin::Memory, 0x8010)] {
        let mut world = master_and_standby(standbys, ("", LAB), ("", MOVED));
        world.fail_over();
        world.restart_with(Configuration { origin, ..world.sms[0].configuration.clone() });
        world.expect_up(SECOND, &[]);
        assert_eq!(world.pkey_set("H5"), [0x7fff, pkey].into());
        assert_eq!(
            world.log().count("ERR 8112: Removing partitions that were found"),
            usize::from(origin == Origin::Files)
        );
    }
}

#[test]
fn what_the_files_leave_out_survives_a_start_alone_and_a_reload() {
    let mut world = World::small();
    world.bring_up(world.files(0, (&SITE.replace("enforce in", "enforce both"), LAB)));
    let before = world.policy();
    let active = world.active_ports();
    world.restart_with(configuration(""));
    for _ in 0..2 {
        assert!(!world.run_until(3 * SECOND, |world| world.active_ports() != active));
        assert_eq!(world.policy(), before);
        world.sms[0].reload(configuration(""));
    }
    world.reload_files(0, ("m_key 0; max_op_vls 5", "Default=0x7fff, ipoib : ALL=full;"));
    assert_eq!((world.protections(), world.pkey_table("H5", 1)), (vec![(0, 0)], vec![0xffff]));
    assert!(world.port_info("H5", 1).operational_vls() > VlCount(2));
}

#[test]
fn taking_keys_out_of_the_masters_file_changes_nothing() {
    let mut world = World::small();
    world.bring_up(configuration("m_key 0x5ec2e7; m_key_protection_level 2; max_op_vls 1"));
    let before = world.policy();
    world.reload_files(0, ("", ""));
    world.reboot("H5");
    assert_eq!(world.policy(), before);
    assert_eq!(
        world.policy_differences(0),
        [(PolicyPart::MKey, DifferenceOutcome::Kept), (PolicyPart::Vls, DifferenceOutcome::Kept)]
    );
}

#[test]
fn without_m_key_one_ports_own_key_stays_and_does_not_spread() {
    let mut world = World::small();
    world.edit_port("H9", 1, |info| _ = info.set_m_key(Key(0x77)));
    world.bring_up(configuration(""));
    assert_eq!(["H9", "H5"].map(|host| world.port_info(host, 1).m_key()), [Key(0x77), Key::NONE]);
    assert_eq!(world.policy_differences(0), [(PolicyPart::MKey, DifferenceOutcome::Kept)]);
    world.reload_files(0, ("m_key 0", ""));
    assert_eq!((world.protections(), world.policy_differences(0)), (vec![(0, 0)], vec![]));
}

#[test]
fn a_link_with_its_own_mtu_and_vls_keeps_them_also_over_a_reboot() {
    let mut world = master_and_standby(Standbys::WithoutReplica, ("", ""), ("", ""));
    for (name, number) in [("H5", 1), ("S1", 2)] {
        world.edit_port(name, number, |info| {
            _ = info.set_neighbor_mtu(Mtu::BYTES_256).set_operational_vls(VlCount::ONE)
        });
    }
    let before = world.policy();
    world.kill(0);
    world.run_for(3 * SECOND);
    assert_eq!(world.policy(), before);
    world.reboot("H5");
    assert_eq!((world.policy(), world.port_info("H5", 1).state()), (before, PortState::Active));
}

#[test]
fn a_master_whose_link_returns_goes_on_with_its_own_policy() {
    let mut world = World::with_rules("", LAB);
    world.with_port("H0", 1, Simulator::unplug);
    world.run_for(SECOND);
    world.with_port("S1", 3, |fabric, port| fabric.set_pkeys(port, &[PKey(0xffff), PKey(0x8010)]));
    world.with_port("H0", 1, Simulator::plug);
    world.expect_up(2 * SECOND, &[]);
    assert_eq!((world.pkey_table("S1", 3), world.policy_differences(0)), (vec![0x7fff], vec![]));
}

fn an_older_file_does_not_put_back_a_removed_host_that_is_off(standbys: Standbys) {
    let mut world = master_and_standby(standbys, ("", LAB), ("", LAB));
    world.with_node("H9", Simulator::power_off);
    world.reload_files(0, ("", WITHOUT_H9));
    world.restart_with_files(1, ("", LAB));
    assert_eq!(world.policy_differences(1), [(PolicyPart::Partitions, DifferenceOutcome::KeptAtTakeover)]);
    world.fail_over();
    world.reboot("H9");
    assert_eq!(
        (world.pkey_table("H9", 1), world.policy_differences(0)),
        (vec![0x7fff], vec![(PolicyPart::Partitions, DifferenceOutcome::Kept)])
    );
}

fn files_that_only_spell_the_same_partitions_otherwise_do_not_differ(standbys: Standbys) {
    let one = "Default=0x7fff, ipoib : ALL, SELF=full; a=0x10, ipoib : <H5>=full, <H9>; b=0x20, ipoib : ALL_CAS;";
    let other = "y=0x20, ipoib : ALL_CAS=full, ALL_CAS; x=0x10, ipoib, defmember=full : <H9>=limited, <H5>; \
                 Default=0x7fff, ipoib : ALL=limited;";
    assert_eq!(master_and_standby(standbys, ("", one), ("", other)).policy_differences(1), []);
}

fn a_port_is_a_full_member_of_the_default_partition_only_while_it_is_master(standbys: Standbys) {
    let mut world = master_and_standby(standbys, ("", LAB), ("", ""));
    world.start_with("H20", world.files(0, ("", "")));
    world.run_for(3 * SECOND);
    world.fail_over();
    world.run_for(15 * SECOND);
    assert_eq!([world.pkey_set("H30"), world.pkey_set("H20")], [[0xffff].into(), [0x7fff].into()]);
    world.fail_over();
    assert_eq!([world.pkey_set("H30"), world.pkey_set("H20")], [[0x7fff].into(), [0xffff].into()]);
}

with_and_without_replica!(
    with_the_same_files_nothing_differs_and_self_moves_and_a_listed_host_gets_its_keys,
    an_older_file_does_not_put_a_removed_host_back_however_soon_the_master_dies,
    a_host_that_claims_a_partition_does_not_get_it_by_a_takeover,
    a_start_alone_applies_the_files_but_a_driver_reload_does_not,
    an_older_file_does_not_put_back_a_removed_host_that_is_off,
    files_that_only_spell_the_same_partitions_otherwise_do_not_differ,
    a_port_is_a_full_member_of_the_default_partition_only_while_it_is_master,
);
