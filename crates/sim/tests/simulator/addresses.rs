//! LID, GID and P_Key addressing of MADs.

use weft_mad::transport::{Address, GlobalRoute, Outgoing, PortError, QueuePair};
use weft_mad::*;
use weft_sim::Rmpp;

use crate::harness::*;
use crate::sa::*;

const TO_H7: &[u8] = &[1, 3, 4, 2];
const ALIAS: Guid = Guid(0xa11a5);
const SA_WELL_KNOWN: Guid = Guid(0x0200_0000_0000_0002);

fn global(address: Address, guid: Guid, local_gid_index: u8) -> Address {
    let remote_gid = Gid::new(SubnetPrefix::LINK_LOCAL, guid).0;
    let route = GlobalRoute { remote_gid, local_gid_index, hop_limit: 0xff, traffic_class: 3, flow_label: 0x12345 };
    Address { global_route: Some(route), ..address }
}

#[test]
fn a_reply_must_go_to_the_gid_that_asked() {
    let mut sa = Sa::new(Rmpp::Kernel);
    sa.harness.write(TO_H7, 0, &GuidBlock::from_guids([0, 0, ALIAS.0, 0, 0, 0, 0, 0].map(Guid)));
    let [own_guid, client_guid] = ["H0", "H7"].map(|name| sa.harness.sim.guids(sa.harness.port(name, 1))[0]);
    let client = gsi(sa.harness.info("H7", 1).lid());
    let (from, mad) = only_mad(sa.ask(&query(global(sa.address, SA_WELL_KNOWN, 2), Method::GetTable, 1)));
    assert_eq!(from, global(client, ALIAS, 0));
    for wrong in [client, global(client, client_guid, 0), global(client, Guid(9), 0)] {
        assert_eq!(sa.reply(&answer(wrong, &mad)), []);
    }
    let (replier, table) = only_mad(sa.reply(&with_data(answer(from, &mad), 1000)));
    assert_eq!((replier, table.len()), (global(sa.address, own_guid, 2), SA_HEADERS + 1000));
    assert_eq!(sa.harness.sim.next_event_at(), None);

    assert_eq!(sa.ask(&query(global(sa.address, ALIAS, 0), Method::Get, 2)), []);
    let from_empty_slot = query(global(sa.address, own_guid, 1), Method::Get, 3);
    assert!(matches!(sa.harness.sim.send(sa.client, &from_empty_slot), Err(PortError::Refused(_))));
}

#[test]
fn a_reply_must_go_to_the_lid_that_asked() {
    let mut harness = Harness::tree_up();
    let [server, client] =
        [harness.own, harness.port("H1", 1)].map(|port| harness.sim.open(port, QueuePair::Gsi).unwrap());
    harness.change_port(&[1, 2], 1, |info| info.set_lid(Lid(32)).set_lmc(Lmc(1)));
    let mut info: SwitchInfo = harness.read(&[1], 0);
    harness.write(&[1], 0, info.set_linear_fdb_top(Lid(33)));
    for lid in [32, 33] {
        harness.set_lft_entry(&[1], Lid(lid), PortNum(2));
    }
    let address = Address { path_bits: 1, service_level: Sl(5), ..gsi(harness.info("H0", 1).lid()) };
    let mut sa = Sa { harness, server, client, address };

    let (from, mad) = only_mad(sa.ask(&query(address, Method::Get, 1)));
    assert_eq!(from, Address { service_level: Sl(5), ..gsi(Lid(33)) });
    assert_eq!(sa.reply(&answer(Address { lid: Lid(32), ..from }, &mad)), []);
    assert_eq!(sa.reply(&answer(Address { queue_pair_number: 2, ..from }, &mad)), []);
    assert_eq!(only_mad(sa.reply(&answer(from, &mad))).0, address);
}

#[test]
fn a_packet_needs_a_partition_with_one_full_member() {
    let mut sa = Sa::new(Rmpp::Kernel);
    let own = sa.harness.own;
    let client = sa.harness.port("H7", 1);
    sa.harness.sim.set_pkeys(own, &[0x0001, 0x0002, 0xffff].map(PKey));
    sa.harness.sim.set_pkeys(client, &[0x7fff, 0x8001, 0x0002, 0x8003].map(PKey));
    let seen = [0, 1, 2, 3, 200].map(|pkey_index| {
        let got = sa.ask(&query(Address { pkey_index, ..sa.address }, Method::Get, pkey_index.into()));
        (!got.is_empty()).then(|| only_mad(got).0.pkey_index)
    });
    assert_eq!((seen, sa.harness.info("H0", 1).p_key_violations()), ([Some(2), Some(0), None, None, None], 2));
    let notice: Notice = Smp::decode(&only_mad(sa.harness.wait(SHORT_WAIT)).1).unwrap().attribute();
    assert_eq!((notice.trap_number(), notice.offending_key()), (TrapNumber::BadPKey, 2));
    assert_eq!((notice.offender_lid(), notice.target_lid()), (sa.harness.info("H7", 1).lid(), sa.address.lid));
}

#[test]
fn a_switch_port_enforces_its_partitions_once_it_is_told_to() {
    let mut sa = Sa::new(Rmpp::Kernel);
    let ingress = sa.harness.port("S3", 2);
    let egress = sa.harness.port("S0", 1);
    let cases = [(ingress, 0x8001, false, true), (ingress, 0x7fff, true, false), (ingress, 0xffff, true, true)];
    let cases = cases.into_iter().chain([(egress, 0x8001, true, false), (egress, 0x7fff, true, true)]);
    for (transaction, (port, key, enforces, passes)) in (1..).zip(cases) {
        sa.harness.sim.set_pkeys(port, &[PKey(key)]);
        sa.harness.sim.edit_port(port, |info| _ = info.set_enforces_inbound(enforces).set_enforces_outbound(enforces));
        assert_eq!(sa.ask(&query(sa.address, Method::Get, transaction)).len(), passes.into(), "case {transaction}");
    }
}

#[test]
fn a_port_reaches_its_own_lid_without_a_route() {
    let mut sa = Sa::new(Rmpp::Kernel);
    sa.harness.set_lft_entry(&[1], sa.address.lid, PortNum::NONE);
    sa.client = sa.harness.sim.open_client(sa.harness.own, QueuePair::Gsi).unwrap();
    let table = sa.table(1, 1000);
    assert_eq!((table.to, only_mad(sa.reply(&table)).0), (sa.address, sa.address));
}

#[test]
fn a_directed_route_may_begin_and_end_with_a_lid_routed_part() {
    let mut harness = Harness::tree_up();
    let [own, h2, h7] = ["H0", "H2", "H7"].map(|name| harness.info(name, 1).lid());
    let s1 = harness.info("S1", 0).lid();
    let none = Lid::PERMISSIVE;
    for (first, exits, last, reached) in [
        (s1, &[2][..], none, Some("H3")),
        (h2, &[], none, Some("H2")),
        (none, &[1, 3], h7, Some("H7")),
        (s1, &[4], h7, Some("H7")),
        (h2, &[1], none, None),
        (none, &[1, 2], h7, None),
    ] {
        let mut smp = get(exits, AttributeId::NodeDescription, 0);
        smp.set_dr_slid(if first == none { none } else { own }).set_dr_dlid(last);
        let reply = harness.exchange(&Outgoing { to: Address::smi(first), ..request(&smp) });
        assert_eq!(reply.map(|reply| reply.attribute::<NodeDescription>().to_string()).as_deref(), reached);
    }
}

#[test]
fn trap_256_tells_who_tried_what() {
    let mut harness = Harness::tree_up();
    harness.change_port(TO_H7, 1, |info| info.set_m_key(Key(7)).set_m_key_protection(2));
    harness.send(&request(get(TO_H7, AttributeId::PKeyTable, 3).set_m_key(Key(8)))).unwrap();
    let notice: Notice = Smp::decode(&only_mad(harness.wait(SHORT_WAIT)).1).unwrap().attribute();
    assert_eq!((notice.trap_number(), notice.issuer_lid()), (TrapNumber::BadMKey, harness.info("H7", 1).lid()));
    assert_eq!((notice.offending_method(), notice.offending_attribute()), (Method::Get, AttributeId::PKeyTable));
    assert_eq!((notice.offending_modifier(), notice.offending_m_key()), (3, Key(8)));
    assert_eq!((notice.is_directed(), notice.hop_count(), &notice.return_path()[1..5]), (true, 4, &[1, 1, 3, 1][..]));
}
