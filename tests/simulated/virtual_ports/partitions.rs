//! The P_Keys of virtual ports, and of the switch ports in front of them.

use weft_config::tenants::{NewMember, TenantAction, TenantOrder};
use weft_mad::{Guid, PKey};
use weft_sim::VPortConfig;

use super::{ENABLED, running, without_sm};
use crate::harness::{SECOND, World, settings};

fn keys_at(world: &World, node: &str, number: u8) -> Vec<u16> {
    let port = world.port(node, number);
    let mut keys = Vec::from_iter(world.fabric().pkeys(port).iter().map(|key| key.0).filter(|&key| key != 0));
    keys.sort_unstable();
    keys
}

#[test]
fn the_file_names_them_by_guid_or_keyword_and_the_switch_port_has_all_their_keys() {
    let mut world = without_sm();
    let guid = world.vport_guid(("H5", 3));
    let rules = format!(
        "Default=0x7fff : ALL=limited, SELF=full; hosts=1 : ALL_CAS=full; guests=2 : ALL_VCAS=limited;
         own=3, indx0 : {guid}=full;"
    );
    let partitioned = world.partitioned(settings(ENABLED), &rules);
    world.bring_up(partitioned);
    world.expect_vports_up();
    assert_eq!(world.vport_pkeys(("H5", 1)), [0x7fff, 0x0002]);
    assert_eq!(world.vport_pkeys(("H5", 3))[0], 0x8003);
    assert_eq!(keys_at(&world, "H5", 1), [0x7fff, 0x8001]);
    assert_eq!(keys_at(&world, "S1", 2), [0x0002, 0x7fff, 0x8001, 0x8003]);

    world.remove_vport(("H5", 3));
    world.expect_vports_up();
    assert_eq!(keys_at(&world, "S1", 2), [0x0002, 0x7fff, 0x8001]);
}

#[test]
fn a_member_that_comes_later_has_its_tenants_key_before_it_is_active() {
    let mut world = running();
    let guid = world.vport_guid(("H5", 2));
    let action = TenantAction::CreateOrChange { name: "red".into(), pkey: PKey(0x100) };
    let add = vec![NewMember { guid, index0: Some(true), ..NewMember::default() }];
    world.change_tenant(&TenantOrder { add, ..TenantOrder::new(action) });
    world.add_vport(("H5", 2));
    assert!(world.run_until(SECOND, |world| world.vport_lid(("H5", 2)).is_some()));
    assert_eq!(world.vport_pkeys(("H5", 2)), [0x8100, 0xffff]);
    assert_eq!(keys_at(&world, "S1", 2), [0x8100, 0xffff]);
}

#[test]
fn a_command_returns_when_the_virtual_port_has_the_change() {
    let mut world = running();
    let guid = world.vport_guid(("H5", 3));
    let smps = world.count_smps(|world| assert_eq!(world.add_to_tenant(0x100, &[guid]), []));
    assert!(smps <= 4, "{smps}");
    assert_eq!((world.vport_pkeys(("H5", 3)), world.vport_pkeys(("H5", 1))), (vec![0xffff, 0x8100], vec![0xffff]));
    assert_eq!(keys_at(&world, "S1", 2), [0x8100, 0xffff]);
    world.remove_from_tenant(0x100, guid);
    assert_eq!((world.vport_pkeys(("H5", 3)), keys_at(&world, "S1", 2)), (vec![0xffff], vec![0xffff]));
}

#[test]
fn the_next_guest_at_an_index_has_none_of_the_last_ones_keys() {
    let mut world = running();
    let guid = world.vport_guid(("H5", 3));
    world.add_to_tenant(0x100, &[guid]);
    world.remove_vport(("H5", 3));
    world.add_vport_with(("H5", 3), VPortConfig::new(Guid(0x77), "next"));
    world.expect_vports_up();
    assert_eq!((world.vport_pkeys(("H5", 3)), keys_at(&world, "S1", 2)), (vec![0xffff], vec![0xffff]));
}

#[test]
fn keys_that_do_not_fit_the_switch_port_do_not_end_its_enforcement() {
    let mut world = running();
    for index in 10..50 {
        let guid = world.vport_guid(("H5", index));
        world.add_to_tenant(index, &[guid]);
    }
    (10..50).for_each(|index| _ = world.add_vport(("H5", index)));
    world.expect_vports_up();
    let allowed = keys_at(&world, "S1", 2);
    assert_eq!((allowed.len(), world.port_info("S1", 2).enforces_inbound()), (32, true));
    assert!((10..50).flat_map(|index| world.vport_pkeys(("H5", index))).all(|key| allowed.contains(&key)));
}
