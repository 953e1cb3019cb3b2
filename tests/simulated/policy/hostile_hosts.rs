//! A host that stops answering SMPs, or lies in its answers, keeps its link. Its switch port must still isolate it.

use weft_config::Settings;
use weft_mad::PortState;
use weft_sim::Behaviour;

use super::partitions::LAB;
use crate::harness::{SECOND, World, settings};

fn reload(world: &mut World, lines: &str, rules: &str) {
    world.reload(world.partitioned(settings(lines), rules));
    world.run_for(20 * SECOND);
}

#[test]
fn a_silent_host_loses_rights_at_its_switch_port_and_gains_none() {
    for has_failed_first in [false, true] {
        let mut world = World::with_rules("", LAB);
        world.set_behaviour("H5", Behaviour::Silent);
        if has_failed_first {
            reload(&mut world, "", LAB);
            assert_eq!((world.log().count("Unmanaged"), world.pkey_table("S1", 2)), (1, vec![0x7fff, 0x8010]));
        }
        reload(&mut world, "", &LAB.replace("<H5>=full", "<H5>"));
        assert_eq!(world.pkey_table("S1", 2), [0x7fff, 0x0010]);
        reload(&mut world, "", "Default=0x7fff : ALL=full; lab=0x10 : <H6>; other=0x20 : ALL;");
        assert_eq!((world.pkey_table("S1", 2), world.enforcement("S1", 2)), (vec![0x7fff], (true, true)));
    }
}

#[test]
fn a_host_that_claims_a_members_guid_does_not_get_its_keys() {
    for (name, switch, number) in [("H4", "S1", 1), ("H6", "S1", 3), ("H13", "S3", 2), ("H1", "S0", 2)] {
        let mut world = World::with_rules("", LAB);
        let impostor = world.node(name);
        let member = world.node("H5");
        world.fabric().impersonate(impostor, member);
        for _ in 0..2 {
            reload(&mut world, "", LAB);
            assert_eq!(world.pkey_table(switch, number), [0x7fff], "{name}");
        }
        assert!(world.log().count("duplicate GUID") > 0);
    }
}

#[test]
fn a_host_that_this_sm_has_never_seen_loses_a_partition_that_is_removed() {
    let mut world = World::with_rules("sm_priority 9", LAB);
    world.set_behaviour("H5", Behaviour::Silent);
    world.start_with("H30", world.partitioned(Settings::default(), LAB));
    world.run_for(20 * SECOND);
    world.kill(0);
    world.run_for(20 * SECOND);
    assert_eq!(world.pkey_table("S1", 2), [0x7fff, 0x8010]);
    reload(&mut world, "", "Default=0x7fff : ALL=limited;");
    assert_eq!(world.pkey_table("S1", 2), [0x7fff]);
}

#[test]
fn a_change_of_enforcement_reaches_the_switch_port_of_a_failed_hca() {
    let mut world = World::with_rules("part_enforce off", LAB);
    world.set_behaviour("H5", Behaviour::Silent);
    reload(&mut world, "part_enforce off", LAB);
    assert_eq!((world.log().count("Unmanaged"), world.port_info("S1", 2).state()), (1, PortState::Active));
    reload(&mut world, "", LAB);
    assert_eq!((world.pkey_table("S1", 2), world.enforcement("S1", 2)), (vec![0x7fff, 0x8010], (true, true)));
    reload(&mut world, "part_enforce off", LAB);
    assert_eq!(world.enforcement("S1", 2), (false, false));
}
