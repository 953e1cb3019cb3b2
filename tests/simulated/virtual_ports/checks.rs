//! HCAs that take the attribute modifiers in another way, or do not answer.

use weft_mad::{AttributeId, PKey};
use weft_sim::{Behaviour, VPortQuirk, VirtualizationSets};

use super::{ENABLED, running, without_sm};
use crate::harness::{AT_ONCE, SECOND, World, configuration, settings};

fn sets_to(world: &World, host: &str) -> VirtualizationSets {
    let node = world.node(host);
    world.fabric().virtualization_sets(node)
}

#[test]
fn an_hca_that_looks_for_the_index_elsewhere_gets_no_write_and_is_logged_once() {
    let mut world = without_sm();
    world.with_node("H5", |fabric, node| fabric.set_vport_quirk(node, Some(VPortQuirk::IndexInLowBits)));
    world.bring_up(configuration(ENABLED));
    world.run_for(900 * SECOND);
    assert_eq!(sets_to(&world, "H5"), VirtualizationSets::default());
    assert!(world.vport_lid(("H9", 1)).is_some());
    let [line] = &world.log().matching("ERR")[..] else { panic!("{:#?}", world.log().lines()) };
    assert!(line.contains("ERR 8120") && line.contains("VPortInfo has the wrong GUID for the index 1"), "{line}");
}

/// These faults show only once virtualization is on, and virtual ports are up.
#[test]
fn no_virtual_port_is_written_if_the_states_are_listed_in_another_way() {
    for quirk in [VPortQuirk::SwappedStateNibbles, VPortQuirk::StateBlockInHighBits] {
        let mut world = without_sm();
        world.add_vport(("H5", 130));
        world.with_node("H5", |fabric, node| fabric.set_vport_quirk(node, Some(quirk)));
        world.bring_up(configuration(ENABLED));
        world.run_for(900 * SECOND);
        assert_eq!((sets_to(&world, "H5").to_vports, world.log().count("ERR 8120")), (0, 1), "{quirk:?}");
    }
}

#[test]
fn a_write_that_changes_the_physical_ports_pkeys_is_undone_and_is_the_last() {
    let mut world = without_sm();
    world.with_node("H5", |fabric, node| fabric.set_vport_quirk(node, Some(VPortQuirk::AliasedPKeyTable)));
    let rules = "Default=0x7fff : ALL=full; hosts=1 : ALL_CAS=full; guests=2 : ALL_VCAS=full;";
    let partitioned = world.partitioned(settings(ENABLED), rules);
    let sets = world.sets_during(|world| {
        world.bring_up(partitioned);
        world.run_for(900 * SECOND);
    });
    let port = world.port("H5", 1);
    assert_eq!(world.fabric().pkeys(port), [0xffff, 0x8001].map(PKey));
    assert_eq!(
        (sets_to(&world, "H5").to_vports, world.vport_lid(("H5", 1))),
        (1, None),
        "{:?}",
        Vec::from_iter(sets.iter().filter(|set| set.0 == port))
    );
    assert_eq!(world.log().count("has changed the physical port's P_Keys"), 1);
}

#[test]
fn an_hca_that_lacks_the_vendors_capability_is_asked_nothing_more() {
    let mut world = World::small();
    world.with_node("H5", |fabric, node| fabric.claim_virtualization_only(node).unwrap());
    let smps = world.record_smps();
    world.bring_up(configuration(ENABLED));
    world.run_for(900 * SECOND);
    assert!(smps.lock().iter().all(|smp| u64::from(smp.attribute) < 0xffb0));
    assert_eq!(world.log().matching("ERR"), [""; 0]);
}

#[test]
fn an_hca_that_does_not_answer_holds_up_no_other_and_is_tried_again() {
    let mut world = running();
    world.set_behaviour("H5", Behaviour::Ignores(AttributeId::VPortInfo));
    world.add_vport(("H5", 2));
    let mut waits = Vec::new();
    for index in 2..60 {
        world.run_for(SECOND / 3);
        let start = world.now();
        world.add_vport(("H9", index));
        assert!(world.run_until(2 * SECOND, |world| world.vport_lid(("H9", index)).is_some()));
        waits.push(world.now() - start);
    }
    assert!(waits.iter().filter(|&&wait| wait > AT_ONCE).count() <= 3, "{waits:?}");
    world.assert_up(&[]);
    assert!(world.vport_lid(("H5", 1)).is_some());
    world.set_behaviour("H5", Behaviour::Normal);
    assert!(world.run_until(70 * SECOND, |world| world.vport_lid(("H5", 2)).is_some()));
    world.expect_vports_up();
}
