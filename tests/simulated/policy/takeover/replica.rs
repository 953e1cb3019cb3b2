//! A standby with a replica has the master's rules, and not only their effect on the ports that run.

use weft_mad::{PortNum, SmState};
use weft_sim::{Behaviour, Simulator};
use weft_sm::fabric_policy::{DifferenceOutcome, PolicyPart};

use super::{LAB, MOVED, SHOWN_PARTS, SITE, WITHOUT_H9, master_and_standby};
use crate::harness::Standbys::WithReplica;
use crate::harness::{SECOND, World};

const QOS: &str = "qos TRUE; qos_sl2vl 1,1,1,1,0,0,0,0,1,1,1,1,0,0,0,0";

#[test]
fn a_standby_with_no_files_or_other_files_keeps_everything() {
    let other = "m_key 0x77; subnet_prefix 0xfe80000000000022; lmc 0; max_op_vls 1; part_enforce off";
    // Without a partition file, an SM agrees with any partitions.
    for (files, parts) in [(("", ""), &SHOWN_PARTS[1..]), ((other, MOVED), &SHOWN_PARTS[..])] {
        let differences = |outcome| Vec::from_iter(parts.iter().map(|&part| (part, outcome)));
        let mut world = master_and_standby(WithReplica, (SITE, LAB), files);
        assert_eq!(world.policy_differences(1), differences(DifferenceOutcome::KeptAtTakeover));
        let before = world.policy();
        world.fail_over();
        assert_eq!(world.policy_differences(0), differences(DifferenceOutcome::Kept));
        for name in ["H5", "S1", "S9"] {
            assert_eq!(world.policy(), before, "before {name} reboots");
            world.reboot(name);
        }
        assert_eq!(world.policy(), before);
        assert_eq!([world.pkey_set("H0"), world.pkey_set("H30")], [[0x7fff].into(), [0xffff].into()]);
    }
}

#[test]
fn an_sm_that_is_handed_the_subnet_as_it_starts_has_fetched_the_rules_first() {
    let mut world = World::small();
    world.with_port("H9", 1, Simulator::unplug);
    world.start_with("H0", world.files(1, (SITE, LAB)));
    world.run_for(3 * SECOND);
    world.start_with("H30", world.files(9, ("", "")));
    world.run_for(3 * SECOND);
    world.with_port("H9", 1, Simulator::plug);
    world.run_for(SECOND);
    assert_eq!((world.sms[1].state(), world.pkey_table("H9", 1)), (SmState::Master, vec![0x7fff, 0x0010]));
}

#[test]
fn the_rules_pass_through_two_masters_that_have_no_files() {
    let mut world = master_and_standby(WithReplica, ("", LAB), ("", ""));
    world.with_node("H9", Simulator::power_off);
    world.fail_over();
    world.start_with("H20", world.files(0, ("", "")));
    world.run_for(3 * SECOND);
    world.kill(0);
    world.run_for(3 * SECOND);
    world.reboot("H9");
    assert_eq!(world.pkey_table("H9", 1), [0x7fff, 0x0010]);
}

#[test]
fn a_master_that_returns_does_not_bring_back_its_old_rules() {
    let mut world = master_and_standby(WithReplica, ("", LAB), ("", LAB));
    world.with_node("H9", Simulator::power_off);
    world.sms[0].kill();
    world.run_for(3 * SECOND);
    world.reload_files(1, ("", WITHOUT_H9));
    world.restart(0);
    world.run_for(5 * SECOND);
    world.reboot("H9");
    assert_eq!((world.sms[0].state(), world.pkey_table("H9", 1)), (SmState::Master, vec![0x7fff]));
}

#[test]
fn a_standby_with_no_qos_gives_a_rebooted_host_the_masters_tables() {
    let sl2vl = |world: &World| {
        let port = world.port("H5", 1);
        world.fabric().sl_to_vl(PortNum::MANAGEMENT, port)
    };
    let mut world = master_and_standby(WithReplica, (QOS, ""), ("", ""));
    let before = sl2vl(&world);
    world.fail_over();
    world.with_node("H5", Simulator::reboot);
    assert_ne!(sl2vl(&world), before);
    world.run_for(3 * SECOND);
    assert_eq!(sl2vl(&world), before);

    // A reload of files that say nothing about QoS leaves it alone.
    world.reload_files(0, ("", ""));
    world.reboot("H5");
    assert_eq!(sl2vl(&world), before);
    world.reload_files(0, ("qos TRUE", ""));
    assert_ne!(sl2vl(&world), before);
    assert_eq!(world.policy_differences(0), []);
}

#[test]
fn a_standby_with_other_qos_says_so() {
    let world = master_and_standby(WithReplica, (QOS, ""), ("qos TRUE", ""));
    assert_eq!(world.policy_differences(1), [(PolicyPart::Qos, DifferenceOutcome::KeptAtTakeover)]);
}

#[test]
fn a_host_that_is_silent_through_a_reload_and_a_takeover_gets_the_new_rules() {
    let mut world = master_and_standby(WithReplica, ("", LAB), ("", ""));
    world.set_behaviour("H9", Behaviour::Silent);
    world.reload_files(0, ("", WITHOUT_H9));
    world.run_for(20 * SECOND);
    world.kill(0);
    world.run_for(20 * SECOND);
    world.set_behaviour("H9", Behaviour::Normal);
    world.run_for(60 * SECOND);
    assert_eq!((world.pkey_table("H9", 1), world.policy_differences(0)), (vec![0x7fff], vec![]));
}
