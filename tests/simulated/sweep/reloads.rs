//! The work of a reload is in proportion to its change.

use std::collections::BTreeSet;

use weft_config::Settings;
use weft_mad::{AttributeId, Method, PKey};
use weft_sm::Configuration;

use crate::harness::{SECOND, Standbys, World};

/// A hundred tenants of two hosts each. `seventh` has the members of tenant 7, which are at first H7 and H16.
fn tenants(world: &World, seventh: &str) -> Configuration {
    let tenant = |number: usize| {
        let members = format!("<H{}>, <H{}>", number % 32, (number + 9) % 32);
        format!("t{number}={number}, ipoib, defmember=full : {};\n", if number == 7 { seventh } else { &members })
    };
    let rules = String::from_iter((1..=100).map(tenant));
    world.partitioned(Settings::default(), &format!("Default=0x7fff, ipoib : ALL=full;\n{rules}"))
}

fn running() -> World {
    let mut world = World::small();
    world.bring_up(tenants(&world, "<H7>, <H16>"));
    world
}

#[test]
fn a_change_of_one_tenant_reads_nothing_and_writes_only_its_ports() {
    let mut world = running();
    let smps = world.record_smps();
    world.reload(tenants(&world, "<H7>, <H21>"));
    world.expect_up(SECOND, &[]);
    world.run_for(SECOND);
    let smps = Vec::from_iter(smps.lock().iter().map(|smp| (smp.method, smp.attribute, smp.at.node, smp.modifier)));
    // A switch port's number is in the upper half of the modifier.
    let blocks = [("H16", 0), ("S4", 1 << 16), ("H21", 0), ("S5", 2 << 16)];
    let expected = blocks.map(|(name, modifier)| (Method::Set, AttributeId::PKeyTable, world.node(name), modifier));
    assert!(smps.len() == expected.len() && expected.iter().all(|set| smps.contains(set)), "{smps:?}");
    for (host, is_member) in [("H7", true), ("H16", false), ("H21", true)] {
        let port = world.port(host, 1);
        assert_eq!(world.fabric().pkeys(port).contains(&PKey(0x8007)), is_member, "{host}");
    }
}

#[test]
fn a_reload_that_changes_nothing_reads_every_node_and_writes_none() {
    let mut world = running();
    let smps = world.record_smps();
    world.reload_and_settle(tenants(&world, "<H7>, <H16>"));
    let smps = smps.lock();
    assert!(smps.iter().all(|smp| smp.method == Method::Get));
    let read = smps.iter().filter(|smp| smp.attribute == AttributeId::PortInfo).map(|smp| smp.at.node);
    assert_eq!(BTreeSet::from_iter(read).len(), world.fabric().topology().nodes().count());
}

#[test]
fn a_new_master_reports_that_it_keeps_partitions_that_differ_from_its_files() {
    let mut world = running().with_standbys(Standbys::WithoutReplica);
    world.start_with("H30", Configuration::default());
    world.run_for(3 * SECOND);
    world.assert_logged_in_order(1, &["this SM's files differ"]);
    world.kill(0);
    world.expect_up(5 * SECOND, &[]);
    world.assert_logged_in_order(0, &["Keeping the partitions found on the fabric"]);
    let port = world.port("H7", 1);
    assert!(world.fabric().pkeys(port).contains(&PKey(0x8007)));
}
