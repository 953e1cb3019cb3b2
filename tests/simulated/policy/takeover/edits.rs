//! When an edit of an SM's files takes effect.

use weft_mad::{Key, Lmc, Priority, SmState, VlCount};
use weft_sim::Simulator;
use weft_sm::Runtime;
use weft_sm::fabric_policy::{DifferenceOutcome, PolicyPart};

use super::{LAB, MOVED, SITE, WITHOUT_H9, master_and_standby};
use crate::harness::{AT_ONCE, SECOND, Standbys, settings, with_and_without_replica};

fn editing_the_files_of_both_and_restarting_them_in_either_order_applies_the_edit(standbys: Standbys) {
    let edited = SITE.replace("lmc 1", "lmc 2").replace("0x5ec2e7", "0x77").replace("vls 2", "vls 1");
    for order in [[0, 1], [1, 0]] {
        let mut world = master_and_standby(standbys, (SITE, LAB), (SITE, LAB));
        for index in order {
            world.restart_with_files(index, (&edited, MOVED));
        }
        world.run_for(15 * SECOND);
        world.assert_up(&[]);
        let info = world.port_info("H5", 1);
        assert_eq!((info.m_key(), info.lmc(), info.operational_vls()), (Key(0x77), Lmc(2), VlCount::ONE));
        assert_eq!(world.pkey_set("H5"), [0x7fff, 0x8020].into());
        assert_eq!([world.policy_differences(0), world.policy_differences(1)], [[]; 2]);
    }
}

fn an_edit_on_a_standby_applies_at_its_takeover_even_after_a_restart_but_only_to_the_part_that_was_edited(
    standbys: Standbys,
) {
    for restarts in [false, true] {
        let mut world = master_and_standby(standbys, (SITE, LAB), ("lmc 0", LAB));
        world.reload_files(1, ("lmc 0", MOVED));
        if restarts {
            world.restart_with_files(1, ("lmc 0", MOVED));
        }
        assert_eq!(world.policy_differences(1)[0], (PolicyPart::Partitions, DifferenceOutcome::AppliedAtTakeover));
        world.fail_over();
        assert_eq!((world.pkey_set("H5"), world.port_info("H5", 1).lmc()), ([0x7fff, 0x8020].into(), Lmc(1)));
    }
}

fn an_edit_on_a_standby_lapses_when_the_master_changes_that_part_afterwards(standbys: Standbys) {
    for (is_away, pause) in [(false, AT_ONCE), (false, 20 * SECOND), (true, SECOND)] {
        let mut world = master_and_standby(standbys, ("m_key 1", LAB), ("m_key 1", LAB));
        world.reload_files(1, ("m_key 2", MOVED));
        if is_away {
            world.sms[1].kill();
        }
        let files = world.partitioned(settings("m_key 3; sm_priority 9"), WITHOUT_H9);
        world.sms[0].reload(files);
        world.run_for(pause);
        if is_away {
            world.restart(1);
            world.run_for(3 * SECOND);
        }
        let before = world.policy();
        world.fail_over();
        assert_eq!(world.policy(), before, "{is_away} {pause:?}");
    }
}

fn a_new_priority_is_no_edit_of_the_policy(standbys: Standbys) {
    let mut world = master_and_standby(standbys, ("", LAB), ("", MOVED));
    let mut files = world.sms[1].configuration.clone();
    files.settings.sm_priority = Priority(14);
    world.sms[1].reload(files);
    world.run_for(15 * SECOND);
    assert_eq!((world.sms[1].state(), world.pkey_set("H5")), (SmState::Master, [0x7fff, 0x8010].into()));
}

fn undoing_an_edit_is_no_edit(standbys: Standbys) {
    for restarts in [false, true] {
        let mut world = master_and_standby(standbys, ("m_key 1", WITHOUT_H9), ("m_key 2", LAB));
        world.reload_files(1, ("m_key 3", MOVED));
        if restarts {
            world.restart_with_files(1, ("m_key 2", LAB))
        } else {
            world.reload_files(1, ("m_key 2", LAB))
        }
        let before = world.policy();
        world.fail_over();
        assert_eq!(world.policy(), before);
    }
}

fn an_edit_outlasts_a_restart_during_which_a_tenants_host_went_off(standbys: Standbys) {
    let mut world = master_and_standby(standbys, ("", LAB), ("", LAB));
    world.reload_files(1, ("", MOVED));
    world.with_node("H9", Simulator::power_off);
    world.restart_with_files(1, ("", MOVED));
    world.fail_over();
    assert_eq!(world.pkey_set("H5"), [0x7fff, 0x8020].into());
}

fn an_edit_outlasts_a_takeover_by_another_sm(standbys: Standbys) {
    let rules = "Default=0x7fff, ipoib : ALL=limited, SELF=full; lab=0x10 : SELF=full, <H5>=full;";
    let mut world = master_and_standby(standbys, ("", rules), ("", rules));
    world.start_with("H20", world.files(0, ("", rules)));
    world.run_for(3 * SECOND);
    world.reload_files(2, ("", MOVED));
    world.fail_over();
    world.run_for(15 * SECOND);
    world.fail_over();
    assert_eq!(world.pkey_set("H5"), [0x7fff, 0x8020].into());
}

fn a_standby_agrees_once_the_master_has_the_same_edit_though_the_edited_host_is_off(standbys: Standbys) {
    let mut world = master_and_standby(standbys, ("", LAB), ("", LAB));
    world.reload_files(1, ("", WITHOUT_H9));
    assert_eq!(world.policy_differences(1), [(PolicyPart::Partitions, DifferenceOutcome::AppliedAtTakeover)]);
    world.with_node("H9", Simulator::power_off);
    world.reload_files(0, ("", WITHOUT_H9));
    world.run_for(2 * SECOND);
    assert_eq!(world.policy_differences(1), []);
}

fn an_edit_that_a_master_died_writing_lapses_when_its_successor_changes_that_part(standbys: Standbys) {
    let mut world = master_and_standby(standbys, ("m_key 1", LAB), ("m_key 1", LAB));
    let files = world.files(9, ("m_key 2", MOVED));
    world.sms[0].reload(files);
    let sets = world.sets_so_far();
    assert!(world.run_until(SECOND, |world| world.sets_so_far() > sets));
    world.sms[0].kill();
    // The successor needs the key that the first ports have been given.
    let keys = world.sms[0].runtime.keys.borrow().clone();
    world.sms[1].runtime.store_keys(keys);
    world.run_for(5 * SECOND);
    world.reload_files(1, ("m_key 3", WITHOUT_H9));
    world.restart(0);
    world.run_for(15 * SECOND);
    assert_eq!(world.sms[0].state(), SmState::Master);
    assert_eq!((world.port_info("H5", 1).m_key(), world.pkey_set("H5")), (Key(3), [0x7fff, 0x8010].into()));
}

with_and_without_replica!(
    an_edit_that_a_master_died_writing_lapses_when_its_successor_changes_that_part,
    editing_the_files_of_both_and_restarting_them_in_either_order_applies_the_edit,
    an_edit_on_a_standby_applies_at_its_takeover_even_after_a_restart_but_only_to_the_part_that_was_edited,
    an_edit_on_a_standby_lapses_when_the_master_changes_that_part_afterwards,
    a_new_priority_is_no_edit_of_the_policy,
    undoing_an_edit_is_no_edit,
    an_edit_outlasts_a_restart_during_which_a_tenants_host_went_off,
    an_edit_outlasts_a_takeover_by_another_sm,
    a_standby_agrees_once_the_master_has_the_same_edit_though_the_edited_host_is_off,
);
