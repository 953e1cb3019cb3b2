//! Parts of the fabric that are out of reach, or not running, when an SM becomes master. H30 is on the leaf S7.

use weft_mad::SmState;
use weft_sim::{Behaviour, Simulator};
use weft_sm::fabric_policy::{DifferenceOutcome, PolicyPart};

use super::{LAB, SITE, WITHOUT_H9, master_and_standby};
use crate::harness::{SECOND, Standbys, World, configuration, with_and_without_replica};

impl World {
    fn uplinks(&self, leaf: &str, event: fn(&mut Simulator, weft_fabric::PortRef)) {
        for number in 5..=8 {
            self.with_port(leaf, number, event);
        }
    }

    fn address(&self, host: &str) -> String {
        let info = self.port_info(host, 1);
        format!("{:?}", (info.lmc(), info.subnet_prefix(), info.m_key().0, self.pkey_set(host)))
    }
}

#[test]
fn hosts_behind_a_switch_that_hangs_at_the_takeover_keep_their_partitions() {
    let mut world = World::small();
    world.bring_up(world.files(9, ("", "Default=0x7fff, ipoib : ALL=full; lab=0x10 : <H5>=full;")));
    world.kill(0);
    world.set_behaviour("S1", Behaviour::Silent);
    world.start_with("H30", configuration(""));
    world.run_for(60 * SECOND);
    assert_eq!((world.sms[0].state(), world.policy_differences(0)), (SmState::Master, vec![]));
    world.set_behaviour("S1", Behaviour::Normal);
    world.run_for(30 * SECOND);
    world.assert_up(&[]);
    assert_eq!([world.pkey_table("H5", 1), world.pkey_table("S1", 2)], [[0xffff, 0x8010]; 2]);
}

fn an_sm_without_files_that_began_on_one_leaf_keeps_the_policy_of_the_rest(standbys: Standbys) {
    for (leaf_reboots, master_lives) in [(true, true), (true, false), (false, true), (false, false)] {
        let mut world = World::small().with_standbys(standbys);
        world.bring_up(world.files(1, (SITE, LAB)));
        let before = ["H5", "H9", "H29"].map(|host| world.address(host));
        world.uplinks("S7", Simulator::unplug);
        if !master_lives {
            world.kill(0);
        }
        if leaf_reboots {
            for name in ["S7", "H28", "H29", "H30", "H31"] {
                world.with_node(name, Simulator::reboot);
            }
        }
        world.start_with("H30", world.files(9, ("", "")));
        world.run_for(5 * SECOND);
        world.uplinks("S7", Simulator::plug);
        world.run_for(20 * SECOND);
        let case = format!("{leaf_reboots} {master_lives}");
        assert_eq!(world.sms.last().unwrap().state(), SmState::Master, "{case}");
        assert_eq!(["H5", "H9", "H29"].map(|host| world.address(host)), before, "{case}");
    }
}

fn a_master_that_was_cut_off_does_not_undo_what_the_rest_was_reloaded_with(standbys: Standbys) {
    let mut world = master_and_standby(standbys, ("", LAB), ("", LAB));
    world.uplinks("S0", Simulator::unplug);
    world.run_for(5 * SECOND);
    world.reload_files(1, ("", WITHOUT_H9));
    world.uplinks("S0", Simulator::plug);
    world.run_for(20 * SECOND);
    assert_eq!((world.sms[0].state(), world.pkey_table("H9", 1)), (SmState::Master, vec![0x7fff]));
    assert_eq!(world.policy_differences(0), [(PolicyPart::Partitions, DifferenceOutcome::Kept)]);
}

fn a_leaf_that_had_its_own_master_gets_the_policy_of_the_rest(standbys: Standbys) {
    let mut world = master_and_standby(standbys, ("", LAB), ("", LAB));
    world.uplinks("S7", Simulator::unplug);
    world.run_for(5 * SECOND);
    world.reload_files(1, ("", "Default=0x7fff, ipoib : ALL=full;"));
    assert_eq!(world.pkey_table("H29", 1), [0xffff]);
    world.uplinks("S7", Simulator::plug);
    world.run_for(20 * SECOND);
    assert_eq!((world.pkey_table("H29", 1), world.policy_differences(0)), (vec![0x7fff], vec![]));
}

#[test]
fn hosts_keep_their_partitions_when_every_switch_has_rebooted_and_the_sm_has_no_file() {
    for is_slow in [false, true] {
        let mut world = World::small();
        world.bring_up(world.files(1, (SITE, LAB)));
        let before = ["H5", "H9", "H29"].map(|host| world.address(host));
        world.kill(0);
        for switch in 0..12 {
            world.with_node(&format!("S{switch}"), Simulator::reboot);
        }
        if is_slow {
            world.with_node("S1", Simulator::power_off);
        }
        world.start_with("H30", configuration(""));
        world.run_for(5 * SECOND);
        if is_slow {
            world.reboot("S1");
        }
        world.assert_up(&[]);
        assert_eq!(["H5", "H9", "H29"].map(|host| world.address(host)), before, "{is_slow}");
    }
}

with_and_without_replica!(
    an_sm_without_files_that_began_on_one_leaf_keeps_the_policy_of_the_rest,
    a_master_that_was_cut_off_does_not_undo_what_the_rest_was_reloaded_with,
    a_leaf_that_had_its_own_master_gets_the_policy_of_the_rest,
);
