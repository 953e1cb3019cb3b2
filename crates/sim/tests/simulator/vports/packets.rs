//! GMPs to and from virtual ports.

use weft_mad::transport::{Address, GlobalRoute, Outgoing, PortError, QueuePair};
use weft_sim::{Registration, Rmpp};

use super::*;
use crate::sa::*;

const REPORTS: Registration = Registration { methods: 1 << 6, ..SA_CLIENT };

fn gid(guid: u64) -> Gid {
    Gid::new(SubnetPrefix::LINK_LOCAL, Guid(guid))
}

fn global(lid: u16, guid: u64) -> Address {
    let route =
        GlobalRoute { remote_gid: gid(guid).0, local_gid_index: 0, hop_limit: 0xff, traffic_class: 0, flow_label: 0 };
    Address { global_route: Some(route), ..gsi(Lid(lid)) }
}

/// The client is the Active virtual port at index 1, with LID 100.
fn vport_client() -> Sa {
    let mut sa = Sa::new(Rmpp::Kernel);
    sa.harness = sa.harness.with_vports().enabled();
    sa.harness.set_vport(1, ACTIVATE, 100);
    sa.harness.route_vport(100);
    sa.address = sa.harness.sim.global_sa_address(sa.harness.port("H7", 1));
    listen_at(&mut sa, 1);
    sa
}

fn listen_at(sa: &mut Sa, index: u16) {
    sa.harness.sim.close(sa.client);
    sa.client = sa.harness.sim.open_device(sa.harness.at(index)).unwrap();
    sa.harness.sim.register(sa.client, REPORTS).unwrap();
}

fn gets_report(sa: &mut Sa, to: Address) -> bool {
    !sa.reply(&Outgoing { timeout: std::time::Duration::ZERO, ..query(to, Method::Report, 9) }).is_empty()
}

#[test]
fn a_virtual_port_asks_the_sa_with_a_grh() {
    let mut sa = vport_client();
    assert_eq!(sa.address.global_route.unwrap().remote_gid, gid(0x0200_0000_0000_0002).0);
    let table = sa.table(1, 1000);
    assert_eq!(table.to, global(100, 0xa1));
    assert_eq!(only_mad(sa.reply(&table)).1.len(), SA_HEADERS + 1000);

    let without_grh = query(gsi(sa.address.lid), Method::Get, 2);
    assert!(matches!(sa.harness.sim.send(sa.client, &without_grh), Err(PortError::Refused(_))));
    assert!(sa.harness.sim.open_client(sa.harness.at(1), QueuePair::Smi).is_err());
    assert_eq!(sa.harness.ask_lid(Lid(100), AttributeId::NodeInfo), None);
    sa.harness.sim.remove_vport(sa.harness.at(1)).unwrap();
    assert_eq!(sa.harness.sim.receive(sa.client), Err(PortError::DeviceGone));
}

#[test]
fn a_virtual_port_needs_its_gid_its_pkey_and_the_state_active() {
    let mut sa = vport_client();
    assert!(gets_report(&mut sa, global(100, 0xa1)));
    let physical = sa.harness.info("H7", 1).lid().0;
    for wrong in [gsi(Lid(100)), global(100, 0xa2), global(100, 0x0200_0000_0000_0002), global(physical, 0xa1)] {
        assert!(!gets_report(&mut sa, wrong));
    }
    sa.harness.sim.set_pkeys(sa.harness.at(1), &[PKey(0x8005)]);
    assert!(!gets_report(&mut sa, global(100, 0xa1)));
    let [notice] = sa.harness.take_traps()[..] else { panic!("not one trap") };
    assert_eq!(notice[60..], [0, 1, 0x04, 0xe9], "trap 1257 for index 1");

    sa.harness.sim.set_pkeys(sa.harness.own, &[PKey(0x8005)]);
    assert_eq!(sa.ask(&query(sa.address, Method::Get, 1)).len(), 1);
    sa.harness.sim.edit_port(sa.harness.port("S3", 2), |info| _ = info.set_enforces_inbound(true));
    assert_eq!(sa.ask(&query(sa.address, Method::Get, 2)), []);
    sa.harness.sim.set_pkeys(sa.harness.port("S3", 2), &[PKey(0x8005)]);
    assert!(gets_report(&mut sa, global(100, 0xa1)));
    assert_eq!(sa.harness.set_vport(1, 0x10, 100), Status::OK);
    assert!(!gets_report(&mut sa, global(100, 0xa1)));
    assert_eq!(sa.ask(&query(sa.address, Method::Get, 3)), []);
}

#[test]
fn the_gid_chooses_among_ports_that_share_a_lid() {
    let mut sa = vport_client();
    for (index, owner, lid) in [(2, 1, 100), (3, 0, sa.harness.info("H7", 1).lid().0)] {
        let guid = 0xb0 + u64::from(index);
        sa.harness.sim.add_vport(sa.harness.at(index), sharing(guid, owner)).unwrap();
        assert_eq!(sa.harness.set_vport(index.into(), ACTIVATE, 0), Status::OK);
        listen_at(&mut sa, index);
        let table = sa.table(index.into(), 10);
        assert_eq!((table.to, sa.reply(&table).len()), (global(lid, guid), 1));
        assert!(gets_report(&mut sa, global(lid, guid)) && !gets_report(&mut sa, global(lid, 0xa1)));
    }
}

#[test]
fn any_port_can_forge_its_source_gid() {
    let mut sa = vport_client();
    for (index, lid) in [(1, 100), (0, sa.harness.info("H7", 1).lid().0)] {
        listen_at(&mut sa, index);
        sa.harness.sim.forge_source_gid(sa.harness.at(index), Some(gid(0xbad)));
        let table = sa.table(index.into(), 10);
        assert_eq!((table.to, sa.reply(&table).len()), (global(lid, 0xbad), 1));
    }
}
