//! Drained links and switches, and what can happen while they are drained.

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::{NodeDescription, PortNum};
use weft_routing::{Engine, Options};
use weft_sim::Simulator;
use weft_sm::Configuration;
use weft_sm::drains::DrainAction;
use weft_subnet::excluded::{ExclusionReason, IslUsage};

use super::{joined, switch_tables};
use crate::harness::LOSES_PACKETS;
use crate::harness::ipoib::IpoibHosts;
use crate::harness::{AT_ONCE, SECOND, World};

/// The fabric of [`World::small`], with hosts that have joined their groups.
fn small() -> (World, IpoibHosts) {
    joined(shapes::fat_tree2(8), 1, Settings::default())
}

fn usages(world: &World) -> Vec<IslUsage> {
    world.excluded_links().isls.iter().map(|isl| isl.usage).collect()
}

fn names(hosts: &[&str]) -> Result<bool, Vec<String>> {
    Err(hosts.iter().map(|&host| host.into()).collect())
}

/// Asserts that no route or tree between hosts breaks or moves at any moment of the next second.
#[track_caller]
fn assert_undisturbed(world: &mut World, hosts: &IpoibHosts) {
    let egress_ports = switch_tables::egress_ports_between_hosts(&world.fabric());
    world.run_until(SECOND, |world| {
        let [before, now] =
            [egress_ports.clone(), switch_tables::egress_ports_between_hosts(&world.fabric())].map(Option::unwrap);
        let moved = before.symmetric_difference(&now).map(|&egress| world.fabric().topology().name(egress).to_string());
        assert_eq!(Vec::from_iter(moved), [""; 0], "{:#?}", world.log().lines());
        false
    });
    world.assert_all_reachable(hosts);
}

#[test]
fn a_drained_cable_can_be_pulled_and_replaced_without_a_write_to_any_table() {
    for uplink in 5..=8 {
        let (mut world, hosts) = small();
        let before = switch_tables::lft_entries(&world.fabric());
        assert_eq!(world.drain("S1", uplink), Ok(true));
        assert!(!world.routes_use_link("S1", uplink));
        assert_eq!(world.drain(&format!("S{}", uplink + 3), 2), Ok(false), "the other end");
        let writes = world.fabric().counters().lft_writes;
        for event in [Simulator::unplug, Simulator::plug] {
            world.with_port("S1", uplink, event);
            assert_undisturbed(&mut world, &hosts);
        }
        assert_eq!((world.fabric().counters().lft_writes, usages(&world)), (writes, vec![IslUsage::Unused]));

        assert!(world.undrain(&format!("S{}", uplink + 3), 2) && !world.undrain("S1", uplink));
        assert_eq!(switch_tables::lft_entries(&world.fabric()), before);
        world.assert_all_reachable(&hosts);
    }
}

#[test]
fn a_drained_switch_keeps_its_lid_and_can_be_powered_off_and_on() {
    for (topology, names) in [(shapes::fat_tree2(8), ["S8", "S9"]), (shapes::fat_tree3(4), ["S8", "S16"])] {
        for name in names {
            let (mut world, hosts) = joined(topology.clone(), 1, Settings::default());
            let switch = world.node(name);
            let before = switch_tables::lft_entries(&world.fabric());
            assert_eq!(world.drain(name, 0), Ok(true));
            world.assert_all_reachable(&hosts);
            assert!(
                switch_tables::egress_ports_between_hosts(&world.fabric())
                    .unwrap()
                    .iter()
                    .all(|egress| egress.node != switch)
            );
            assert_eq!(usages(&world).iter().filter(|&&usage| usage != IslUsage::Unused).count(), 1);
            for event in [Simulator::power_off, Simulator::power_on] {
                world.with_node(name, event);
                assert_undisturbed(&mut world, &hosts);
            }
            assert!(world.undrain(name, 0));
            world.assert_all_reachable(&hosts);
            assert!(switch_tables::lft_entries(&world.fabric()) == before, "{name}");
        }
    }
}

#[test]
fn a_drain_that_would_cut_hosts_off_names_them_and_changes_nothing() {
    let (mut world, hosts) = small();
    let of_s1 = names(&["H4", "H5", "H6", "H7"]);
    assert_eq!((world.drain("S1", 0), world.drain("S1", 2)), (of_s1.clone(), names(&["H5"])));
    assert_eq!(world.drain("S0", 0).unwrap_err().len(), 32, "the SM's own leaf");
    assert_eq!([world.drain("S1", 5), world.drain("S9", 0), world.drain("S10", 2)], [Ok(true), Ok(true), Ok(true)]);
    let sets = world.fabric().counters().sets;
    let excluded = world.excluded_links();
    assert_eq!([world.drain("S1", 8), world.drain("S11", 0)], [of_s1.clone(), of_s1]);
    world.run_for(SECOND);
    assert_eq!((world.fabric().counters().sets, world.excluded_links()), (sets, excluded));
    world.assert_all_reachable(&hosts);
}

/// The multicast tree has to avoid a switch that has no MFT, and on a ring it then forms a credit loop with the routes.
#[test]
fn a_drain_without_safe_steps_needs_force() {
    let mut world = World::new(shapes::torus(&[8], 1), 1);
    world.edit_node("S1", |node| _ = node.switch_info.set_multicast_fdb_cap(0));
    world.start_with("H0", world.rooted_at("S0"));
    world.run_for(SECOND);
    let before = switch_tables::lft_entries(&world.fabric());
    assert_eq!(world.drain("S6", 2), names(&[LOSES_PACKETS]));
    world.run_for(SECOND);
    assert!(switch_tables::lft_entries(&world.fabric()) == before);
    assert!(usages(&world).is_empty() && world.sms[0].runtime.drains.borrow().is_empty());
    assert_eq!(world.request_drain(DrainAction::Drain, world.port("S6", 2), true, |_| {}), Ok(true));
    assert!(!world.routes_use_link("S6", 2));
    world.assert_log_count(0, "Packets may be lost while the routes change", 1);
}

#[test]
fn an_aggregation_node_does_not_block_a_drain_of_its_switch_but_an_sm_does() {
    let mut topology = shapes::fat_tree2(4);
    let find = |name: &str| topology.nodes().find(|(_, it)| it.description.bytes() == name.as_bytes()).unwrap().0;
    for host in [find("H2"), find("H3")] {
        topology.node_mut(host).description = NodeDescription::new("Mellanox Technologies Aggregation Node");
    }
    let mut world = World::new(topology, 1);
    world.start("S4", Settings::default());
    world.expect_up(SECOND, &[]);
    assert_eq!((world.drain("S1", 0), world.drain("S4", 0).unwrap_err().len()), (Ok(true), 6));
    world.assert_up(&[]);
}

#[test]
fn a_drained_isl_is_used_while_it_is_the_only_path() {
    let (mut world, hosts) = small();
    assert_eq!([world.drain("S1", 5), world.drain("S1", 6)], [Ok(true), Ok(true)]);
    for uplink in [7, 8] {
        world.with_port("S1", uplink, Simulator::unplug);
    }
    world.run_for(AT_ONCE);
    world.assert_all_reachable(&hosts);
    assert_eq!((usages(&world), world.routes_use_link("S1", 6)), (vec![IslUsage::Hosts, IslUsage::Unused], false));
    assert_eq!(
        world.log().count("Link in use although it is drained, since hosts have no other way: \"S1\" port 5"),
        1
    );
    assert_eq!((world.drain("S1", 5), world.drain("S2", 5)), (names(&["H4", "H5", "H6", "H7"]), Ok(true)));

    world.with_port("S1", 8, Simulator::plug);
    world.run_for(AT_ONCE);
    world.assert_all_reachable(&hosts);
    assert_eq!(
        (world.routes_use_link("S1", 5), world.log().count("Hosts no longer need the link that is drained")),
        (false, 1)
    );
}

#[test]
fn drains_outlast_the_sm_and_the_absence_of_what_they_name() {
    let (mut world, mut hosts) = small();
    world.with_port("S2", 7, Simulator::unplug);
    assert_eq!([world.drain("S8", 0), world.drain("S1", 6), world.drain("S2", 7)], [Ok(true), Ok(true), Ok(true)]);
    let writes = world.fabric().counters().lft_writes;
    world.sms[0].kill();
    world.restart(0);
    world.expect_up(SECOND, &[]);
    assert_eq!((world.fabric().counters().lft_writes, world.log().count("Still drained")), (writes, 3));

    world.sms[0].kill();
    world.with_node("S8", Simulator::power_off);
    world.restart(0);
    world.expect_up(SECOND, &[]);
    assert_eq!(world.drain("S8", 1), Err(Vec::new()));
    world.with_node("S8", Simulator::power_on);
    world.with_port("S2", 7, Simulator::plug);
    hosts.run_for(&mut world, 60 * SECOND, AT_ONCE);
    world.assert_all_reachable(&hosts);
    assert!(!world.routes_use_link("S1", 6) && !world.routes_use_link("S2", 7) && !world.routes_use_link("S8", 4));

    world.with_node("S8", Simulator::power_off);
    world.run_for(SECOND);
    assert!(world.undrain("S8", 0) && world.undrain("S10", 3));
    world.with_node("S8", Simulator::power_on);
    world.run_for(SECOND);
    assert!(world.routes_use_link("S8", 4) && world.routes_use_link("S2", 7));
    assert_eq!(Vec::from_iter(world.sms[0].runtime.drains.borrow().keys().map(|at| at.number)), [PortNum(6)]);
}

#[test]
fn a_new_master_moves_the_trees_that_it_finds_off_its_own_drains() {
    let (mut world, mut hosts) = small();
    let on_tree = |uplink: &u8| {
        let leaf = world.node("S1");
        world.fabric().mft_ports(leaf, weft_mad::Lid::MIN_MULTICAST).contains(&PortNum(*uplink))
    };
    let uplink = (5..=8).find(on_tree).unwrap();
    assert_eq!(world.drain("S1", uplink), Ok(true));
    let stored = world.kill(0).runtime.drains.take();
    world.start("H9", Settings { reassign_lids: true, ..Settings::default() });
    hosts.run_for(&mut world, 60 * SECOND, AT_ONCE);
    assert!(world.routes_use_link("S1", uplink) && world.excluded_links().drains.is_empty(), "SMs share no state");

    world.kill(0);
    world.start("H20", Settings::default());
    world.sms[0].runtime.drains.replace(stored);
    world.expect_up(SECOND, &[]);
    assert!(!world.routes_use_link("S1", uplink));
    world.assert_all_reachable(&hosts);
}

#[test]
fn every_engine_honours_a_drain() {
    for engine in Engine::ALL {
        let mut world = World::small();
        world.start_with("H0", Configuration { routing: Options::with_engine(engine), ..Configuration::default() });
        world.expect_up(SECOND, &[]);
        assert_eq!([world.drain("S8", 0), world.drain("S1", 6)], [Ok(true), Ok(true)], "{engine}");
        world.assert_up(&[]);
        assert!(!world.routes_use_link("S1", 6) && !world.routes_use_link("S8", 4), "{engine}");
        assert_eq!(
            world.excluded_links().isls.iter().filter(|it| it.reason == ExclusionReason::SwitchDrained).count(),
            8
        );
    }
}

#[test]
fn a_host_that_reboots_does_not_make_the_sm_choose_its_isls_again() {
    let (mut world, _) = small();
    assert_eq!(world.drain("S8", 0), Ok(true));
    let chosen = world.excluded_links();
    world.with_node("H9", Simulator::reboot);
    world.expect_up(SECOND, &[]);
    assert!(std::sync::Arc::ptr_eq(&chosen, &world.excluded_links()));
}
