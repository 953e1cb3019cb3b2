//! Another SM takes over the virtual ports.

use weft_mad::AttributeId;

use super::{ENABLED, VPORTS, running_with, without_sm};
use crate::harness::sa::layout::BROADCAST;
use crate::harness::sa::messages::join;
use crate::harness::{SECOND, Standbys, configuration, settings, with_and_without_replica};

with_and_without_replica!(a_failover_keeps_their_lids_routes_and_tenants);

fn a_failover_keeps_their_lids_routes_and_tenants(standbys: Standbys) {
    let mut world = without_sm();
    world.standbys = standbys;
    let rules = format!("Default=0x7fff, ipoib : ALL=full; red=0x100 : {}=full;", world.vport_guid(("H5", 3)));
    let partitioned = world.partitioned(settings(&format!("{ENABLED}; sm_priority 9")), &rules);
    world.bring_up(partitioned);
    let standby = world.partitioned(settings(ENABLED), &rules);
    world.start_with("H30", standby);
    world.run_for(2 * SECOND);
    world.add_vport(("H9", 2));
    world.expect_vports_up();
    let gid = world.vport_gid(("H9", 2));
    world.ask_from(("H9", 2), join(BROADCAST, gid, 1)).unwrap().record();
    world.run_for(SECOND);

    let before = VPORTS.map(|name| world.vport(name));
    let sets = world.sets_during(|world| {
        world.kill(0);
        world.expect_up_under(0, 10 * SECOND);
        world.run_for(2 * SECOND);
    });
    world.expect_vports_up();
    let is_disruptive = |attribute| {
        use AttributeId::{LinearForwardingTable, PKeyTable, VPortInfo, VPortPKeyTable};
        [LinearForwardingTable, PKeyTable, VPortInfo, VPortPKeyTable].contains(&attribute)
    };
    assert_eq!(Vec::from_iter(sets.into_iter().filter(|set| is_disruptive(set.1))), []);
    for (name, before) in VPORTS.into_iter().zip(before) {
        let after = world.vport(name);
        assert_eq!((after.lid, after.pkeys), (before.lid, before.pkeys));
        assert!(standbys == Standbys::WithReplica || after.reregistrations > before.reregistrations);
    }
    if standbys == Standbys::WithReplica {
        assert_eq!(world.members(BROADCAST), [[gid, 1]]);
    }
    world.add_vport(("H5", 2));
    world.expect_vports_up();
}

#[test]
fn a_standby_without_the_setting_goes_on_serving_those_in_use() {
    let mut world = running_with("sm_priority 9");
    world.start_with("H30", configuration(""));
    world.run_for(2 * SECOND);
    world.kill(0);
    world.expect_up_under(0, 10 * SECOND);
    world.with_node("S9", |fabric, node| fabric.power_off(node));
    world.run_for(2 * SECOND);
    world.expect_vports_up();
}

#[test]
fn a_new_host_does_not_get_the_lid_of_a_virtual_port_that_a_new_sm_has_not_read_yet() {
    let mut world = without_sm();
    world.with_node("H7", |fabric, node| fabric.power_off(node));
    world.bring_up(configuration(ENABLED));
    let lids = VPORTS.map(|name| world.vport_lid(name));
    world.kill(0);
    world.with_node("H7", |fabric, node| fabric.reboot(node));
    world.bring_up(configuration(ENABLED));
    world.expect_vports_up();
    assert_eq!(VPORTS.map(|name| world.vport_lid(name)), lids);
}

#[test]
fn an_sm_that_has_missed_changes_of_a_tenant_keeps_the_virtual_members_that_it_finds() {
    for is_restarted in [true, false] {
        let mut world = running_with("sm_priority 9");
        world.start_with("H30", configuration(ENABLED));
        world.run_for(2 * SECOND);
        let [leaving, staying, joining] = VPORTS.map(|name| world.vport_guid(name));
        world.add_to_tenant(0x100, &[leaving, staying]);
        world.run_for(SECOND);
        if is_restarted {
            world.sms[1].kill();
        } else {
            world.sms[1].runtime.lose_rmpp();
        }
        world.remove_from_tenant(0x100, leaving);
        world.add_to_tenant(0x100, &[joining]);
        world.run_for(60 * SECOND);
        world.kill(0);
        if is_restarted {
            world.restart(0);
        }
        world.expect_up_under(0, 30 * SECOND);
        world.expect_vports_up();
        assert_eq!(VPORTS.map(|name| world.vport_pkeys(name).contains(&0x8100)), [false, true, true], "{is_restarted}");
    }
}
