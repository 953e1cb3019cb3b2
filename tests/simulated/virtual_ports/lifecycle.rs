//! Virtual ports come, go and move.

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::{AttributeId, Guid, Lid, PortState, VPortIndex};
use weft_routing::{Engine, Options};
use weft_sim::{Faults, VPortConfig, VPortLid};
use weft_sm::Configuration;

use super::{ENABLED, VPORTS, running, running_with, without_sm};
use crate::harness::{AT_ONCE, SECOND, World, configuration, settings};

#[test]
fn each_gets_a_lid_that_guid2lid_keeps_and_the_sm_comes_to_rest() {
    for lines in ["", "lmc 2", "m_key 0x77; m_key_protection_level 2"] {
        let mut world = running_with(lines);
        for name in VPORTS {
            let stored = world.sms[0].runtime.guid2lid.borrow().0.get(&world.vport_guid(name)).map(|it| it.base());
            assert_eq!(stored, Some(world.vport_lid(name).unwrap()));
        }
        assert_eq!(world.sets_during(|world| world.run_for(600 * SECOND)), []);
        assert_eq!(world.log().lines(), [""; 0]);
    }
}

#[test]
fn by_default_no_smp_is_about_them() {
    let mut world = without_sm();
    let smps = world.record_smps();
    world.bring_up(Configuration::default());
    world.run_for(600 * SECOND);
    assert!(smps.lock().iter().all(|smp| u64::from(smp.attribute) < 0xff00));
    assert_eq!(world.vport(("H5", 1)).state, PortState::Down);
}

#[test]
fn a_reload_turns_them_on_and_off() {
    let mut world = without_sm().brought_up(Settings::default());
    world.reload(configuration(ENABLED));
    world.expect_vports_up();
    assert!(world.vport_lid(("H9", 1)).is_some());
    world.reload(configuration("virt_enabled 1"));
    world.expect_vports_up();
    assert_eq!(VPORTS.map(|name| world.vport(name).state), [PortState::Down; 3]);
}

#[test]
fn one_more_costs_no_routing_and_one_lft_block_in_each_switch() {
    let mut world = running();
    let jobs = world.sms[0].runtime.routing_jobs.get();
    let sets = world.sets_during(|world| {
        world.add_vport(("H5", 130));
        world.expect_vports_up();
    });
    assert!(world.vport_lid(("H5", 130)).is_some());
    assert_eq!(world.sms[0].runtime.routing_jobs.get(), jobs);
    let lft_sets = sets.iter().filter(|set| set.1 == AttributeId::LinearForwardingTable);
    assert!(lft_sets.count() <= 12, "{sets:?}");
    let other_hosts = sets.iter().filter(|set| set.0 != world.port("H5", 1));
    assert!(other_hosts.clone().all(|set| world.fabric().topology().node(set.0.node).is_switch()));
}

#[test]
fn one_that_moves_keeps_its_lid_whichever_host_reports_first() {
    for (delay, trap_loss) in [(0, 0.0), (1, 0.0), (0, 1.0)] {
        let mut world = running();
        let lid = world.vport_lid(("H5", 3));
        world.fabric().set_faults(Faults { trap_loss, ..Faults::default() });
        let config = world.remove_vport(("H5", 3));
        world.run_for(delay * SECOND + AT_ONCE / 1000);
        world.fabric().set_faults(Faults::default());
        world.add_vport_with(("H9", 7), config);
        world.expect_vports_up();
        assert_eq!(world.vport_lid(("H9", 7)), lid);
    }
}

#[test]
fn a_lost_trap_is_made_up_for() {
    let mut world = running();
    world.fabric().set_faults(Faults { trap_loss: 1.0, ..Faults::default() });
    world.add_vport(("H5", 2));
    assert!(world.run_until(400 * SECOND, |world| world.vport_lid(("H5", 2)).is_some()));
    world.expect_vports_up();
}

#[test]
fn they_follow_their_host_through_a_reboot_a_new_cable_and_a_failed_spine() {
    for engine in Engine::ALL {
        let mut world = without_sm();
        world.bring_up(Configuration { routing: Options::with_engine(engine), ..configuration(ENABLED) });
        let lids = VPORTS.map(|name| world.vport_lid(name));
        world.with_node("H5", |fabric, node| fabric.reboot(node));
        world.run_for(3 * SECOND);
        world.expect_vports_up();
        let other_leaf = world.port("S3", 2);
        world.with_port("H9", 1, |fabric, port| fabric.connect(port, other_leaf));
        world.run_for(3 * SECOND);
        world.expect_vports_up();
        world.with_node("S9", |fabric, node| fabric.power_off(node));
        world.run_for(3 * SECOND);
        world.expect_vports_up();
        assert_eq!(VPORTS.map(|name| world.vport_lid(name)), lids);
    }
}

#[test]
fn one_that_needs_no_lid_uses_the_one_that_it_names() {
    let mut world = running();
    for (index, owner) in [(4, 0), (5, 3)] {
        let lid = VPortLid::SharedWith(VPortIndex(owner));
        world.add_vport_with(("H5", index), VPortConfig { lid, ..VPortConfig::new(Guid(index.into()), "shared") });
    }
    world.expect_vports_up();
    assert_eq!(world.vport_lid(("H5", 4)), Some(world.port_info("H5", 1).lid()));
    assert_eq!(world.vport_lid(("H5", 5)), world.vport_lid(("H5", 3)));
    assert!(world.sms[0].runtime.guid2lid.borrow().0.keys().all(|&guid| guid != Guid(4)));
}

#[test]
fn a_guid_that_another_port_holds_is_refused_until_it_is_free() {
    let mut world = running();
    let taken = [world.vport_guid(("H5", 1)), world.hca_guid("H7")];
    for (index, guid) in [2, 3].into_iter().zip(taken) {
        world.add_vport_with(("H9", index), VPortConfig::new(guid, "copy"));
        world.expect_vports_up();
        assert_eq!(world.vport_lid(("H9", index)), None);
        assert_eq!(world.log().count(&format!("is refused, since another port has its GUID {guid}")), 1);
    }
    let lid = world.vport_lid(("H5", 1)).unwrap();
    world.remove_vport(("H5", 1));
    world.expect_vports_up();
    assert_eq!(world.vport_lid(("H9", 2)), Some(lid));
}

#[test]
fn a_physical_port_takes_its_guid_back() {
    let mut world = running();
    let lid = world.port_info("H7", 1).lid();
    world.with_node("H7", |fabric, node| fabric.power_off(node));
    world.run_for(SECOND);
    world.add_vport_with(("H9", 2), VPortConfig::new(world.hca_guid("H7"), "copy"));
    world.run_for(SECOND);
    world.with_node("H7", |fabric, node| fabric.reboot(node));
    world.run_for(3 * SECOND);
    world.expect_vports_up();
    assert_eq!((world.port_info("H7", 1).lid(), world.vport_lid(("H9", 2))), (lid, None));
}

#[test]
fn they_leave_lids_for_physical_ports() {
    let mut world = World::small();
    world.edit_node("S9", |node| _ = node.switch_info.set_linear_fdb_cap(128));
    for index in 1..=120 {
        world.add_vport(("H5", index));
    }
    world.with_node("H7", |fabric, node| fabric.power_off(node));
    world.bring_up(configuration(ENABLED));
    let lids = Vec::from_iter((1..=120).filter_map(|index| world.vport_lid(("H5", index))));
    assert!(lids.len() > 64 && lids.iter().all(|&lid| lid < Lid(128)), "{lids:?}");
    world.with_node("H7", |fabric, node| fabric.reboot(node));
    world.expect_up(3 * SECOND, &[]);
}

#[test]
#[ignore = "slow"]
fn sixteen_on_each_of_two_thousand_hosts_come_up_and_one_more_costs_no_routing() {
    let mut world = World::new(shapes::fat_tree2(64), 1);
    for host in 0..2048 {
        let host = format!("H{host}");
        (1..=16).for_each(|index| _ = world.add_vport((&host, index)));
    }
    world.start("H0", settings(ENABLED));
    world.run_for(60 * SECOND);
    world.expect_vports_up();
    assert!(world.vport_lid(("H2047", 16)).is_some());
    let jobs = world.sms[0].runtime.routing_jobs.get();
    let smps = world.count_smps(|world| {
        world.add_vport(("H77", 17));
        assert!(world.run_until(AT_ONCE, |world| world.vport_lid(("H77", 17)).is_some()));
    });
    world.expect_vports_up();
    assert_eq!(world.sms[0].runtime.routing_jobs.get(), jobs);
    assert!(smps < 96 * 3 + 50, "{smps} SMPs for 96 switches");
}
