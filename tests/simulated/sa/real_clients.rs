//! The requests that real clients make, each with its exact component mask.

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::transport::Outgoing;
use weft_mad::{CapabilityMask, Guid};

use super::fabrics::partitioned;
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;

const IPV4_ALL_HOSTS: u128 = 0xff12_401b_ffff_0000_0000_0000_0000_0001;
const DEVICE_MANAGEMENT: u32 = 0x8_0000;

/// The fields outside the mask hold values that no path has.
fn path_request(world: &SaWorld, mask: u64) -> Request {
    let request = path_between(world.gid("H1"), world.gid("H9")).with(path::SERVICE_ID, 0x0106_4e20);
    let request = request.with(path::TRAFFIC_CLASS, 0x68).with(path::QOS_CLASS, 0x68).with(path::REVERSIBLE, 1);
    let request = request.with(path::COUNT, 1).with(path::PKEY, 0xffff).with(path::DLID, 0x999).with(path::SL, 9);
    request.with(path::MTU, EXACTLY | 1).with(path::RATE, EXACTLY | 2).mask(mask)
}

/// Asserts that the reply is the PathRecord from H1 to H9, byte for byte.
#[track_caller]
fn assert_whole_path(world: &mut SaWorld, request: Request) {
    let mut expected = vec![0; 8];
    expected.extend([world.gid("H9"), world.gid("H1")].into_iter().flat_map(u128::to_be_bytes));
    expected.extend([world.lid("H9"), world.lid("H1")].into_iter().flat_map(|lid| (lid as u16).to_be_bytes()));
    // No hop limit or class; reversible; the default key; SL 0; exactly 4096 bytes, 200 Gb/s and lifetime 18.
    expected.extend([0, 0, 0, 0, 0, 0x80, 0xff, 0xff, 0, 0, 0x85, 0x91, 0x92]);
    expected.resize(200, 0);
    assert_eq!(world.query_record("H1", request), Record(expected));
}

#[track_caller]
fn assert_path_with_mask(mask: u64) {
    let mut world = SaWorld::running();
    let request = path_request(&world, mask);
    assert_whole_path(&mut world, request);
}

#[test]
fn ipoib_asks_for_a_path() {
    assert_path_with_mask(0x340c);
}

#[test]
fn rdma_cm_asks_for_a_path_for_ipv4() {
    assert_path_with_mask(0x780f);
}

#[test]
fn rdma_cm_asks_for_a_path_for_ipv6() {
    assert_path_with_mask(0x3c0f);
}

#[test]
fn srp_asks_for_a_path() {
    assert_path_with_mask(0x300f);
}

#[test]
fn the_diagnostics_ask_for_a_path() {
    assert_path_with_mask(0x000c);
}

#[test]
fn ibacm_asks_for_a_path_with_whichever_fields_are_not_zero() {
    let mut world = SaWorld::running();
    let by_lids = Request::new(GET, PATH).with(path::SLID, world.lid("H1")).with(path::DLID, world.lid("H9"));
    let by_gids = path_between(world.gid("H1"), world.gid("H9")).with(path::REVERSIBLE, 1).with(path::PKEY, 0xffff);
    let by_all = by_gids.clone().with(path::SLID, world.lid("H1")).with(path::DLID, world.lid("H9"));
    let by_all = by_all.with(path::SERVICE_ID, 5).with(path::MTU, EXACTLY | 5).with(path::RATE, EXACTLY | 17);
    let by_all = by_all.with(path::LIFETIME, EXACTLY | 18);
    for (request, mask) in [(by_lids, 0x30), (by_gids, 0x280c), (by_all, 0x3f_283f)] {
        assert_whole_path(&mut world, request.mask(mask));
    }
}

#[test]
fn srp_daemon_tries_each_of_its_keys() {
    let mut world = partitioned();
    let request = Request::new(GET, PATH).with(path::SLID, world.lid("H3")).with(path::DLID, world.lid("H1"));
    let with_key = |key| request.clone().with(path::PKEY, key).mask(0x2030);
    assert_eq!(world.query_record("H3", with_key(0x0001)).get(path::PKEY), 0x0001);
    assert_eq!(world.query("H3", with_key(0x7fff)).status(), NO_RECORDS);
}

#[test]
fn srp_daemon_finds_the_lid_of_a_gid_even_of_a_limited_member() {
    let mut world = partitioned();
    for (requester, target) in [("H6", "H7"), ("H1", "H3")] {
        let request = path_between(world.gid(target), world.gid(target)).with(path::RAW_TRAFFIC, 1);
        let found = world.query_record(requester, request.with(path::COUNT, 1).mask(0x124c));
        assert_eq!(found.get(path::DLID), world.lid(target));
    }
}

#[test]
fn srp_daemon_lists_the_ports_that_have_device_management() {
    let world = SaWorld::without_sm(shapes::fat_tree2(8));
    for target in ["H5", "H20"] {
        let add = CapabilityMask::from_bits_retain(DEVICE_MANAGEMENT);
        world.edit_port(target, 1, |info| _ = info.set_capabilities(info.capabilities() | add));
    }
    let mut world = world.brought_up(Settings::default());
    let request = get_table(PORT_INFO).with(field(0x80, 24, 0, 32), DEVICE_MANAGEMENT.into());
    assert_eq!(
        world.query_table("H1", request.clone()),
        [],
        "without the modifier's bit, the whole mask must be equal"
    );

    // srp_daemon fills in the RMPP version and type, but leaves the Active flag clear.
    let mut mad = Request { modifier: 1 << 31, ..request }.bytes(7);
    mad[24..26].copy_from_slice(&[1, 1]);
    let unreassembled = world.inject(world.address_of("H1"), mad.clone()).unwrap().records();
    let client = world.client("H1");
    world
        .fabric()
        .send(client.descriptor, &Outgoing { to: client.to, mad, timeout: client.timeout, retries: 0 })
        .unwrap();
    let targets = world.wait(client).unwrap().records();
    assert_eq!(Vec::from_iter(targets.iter().map(|port| port.get(LID))), [world.lid("H5"), world.lid("H20")]);
    assert_eq!(unreassembled, targets);
}

#[test]
fn srp_daemon_asks_for_a_node_and_a_port_by_lid_and_for_all_nodes() {
    let mut world = SaWorld::running();
    let lid = world.lid("H5");
    let guid = world.guid("H5");
    assert_eq!(world.query_record("H1", Request::new(GET, NODE).with(LID, lid)).get(field(0, 24, 0, 64)), guid);
    let port = world.query_record("H1", Request::new(GET, PORT_INFO).with(LID, lid));
    assert_eq!(port.get_all([field(0, 12, 0, 64), field(0, 20, 0, 16)]), [LINK_LOCAL >> 64, lid]);
    assert_eq!(world.query_table("H1", get_table(NODE)).len(), 32 + 12);
}

fn join_broadcast(world: &mut SaWorld, host: &str) -> Record {
    let request = join(BROADCAST, world.gid(host), 1).mask(0x1_0083);
    world.query_record(host, request)
}

/// The clients copy the broadcast group's reply, and change its MGID and JoinState.
fn like_broadcast(world: &mut SaWorld, host: &str, mgid: u128, state: u128, mask: u64) -> Request {
    let request = Request { record: join_broadcast(world, host), ..Request::new(SET, MC_MEMBER) };
    request.with(member::MGID, mgid).with(member::JOIN_STATE, state).mask(mask)
}

/// H1 creates the group and H9 joins it, and both get the broadcast group's values.
#[track_caller]
fn assert_creates_and_joins(mgid: u128, state: u128, mask: u64) {
    let mut world = SaWorld::running();
    for host in ["H1", "H9"] {
        let request = like_broadcast(&mut world, host, mgid, state, mask);
        assert_eq!(world.query_record(host, request.clone()), request.with(member::MLID, 0xc001).record);
    }
    world.assert_multicast_reach("H1", 0xc001, if state == 8 { &[] } else { &["H9"] });
}

#[test]
fn ipoib_joins_the_broadcast_group() {
    let mut world = SaWorld::running();
    let mut expected = Vec::from_iter([BROADCAST, world.gid("H1")].into_iter().flat_map(u128::to_be_bytes));
    // Q_Key; MLID; exactly 2048 bytes; class; key; exactly 10 Gb/s; lifetime; SL, flow and hops; scope and state.
    expected.extend([0, 0, 0x0b, 0x1b, 0xc0, 0, 0x84, 0, 0xff, 0xff, 0x83, 0x92, 0, 0, 0, 0, 0x21]);
    expected.resize(200, 0);
    assert_eq!(join_broadcast(&mut world, "H1"), Record(expected));
    join_broadcast(&mut world, "H30");
    world.assert_multicast_reach("H30", 0xc000, &["H1"]);
}

#[test]
fn ipoib_joins_another_group() {
    assert_creates_and_joins(IPV4_ALL_HOSTS, 1, 0x1_73f7);
}

#[test]
fn ipoib_joins_a_group_only_to_send() {
    assert_creates_and_joins(IPV4_ALL_HOSTS, 8, 0x1_73f7);
}

#[test]
fn rdma_cm_joins_in_the_ipoib_port_space() {
    assert_creates_and_joins(0xff12_601b_ffff_0000_0000_0000_0000_00fb, 1, 0x1_73f7);
}

#[test]
fn rdma_cm_joins_in_the_udp_port_space() {
    let mut world = SaWorld::running();
    // A group in the UDP port space has its own signature and Q_Key.
    let mgid = 0xff12_4001_ffff_0000_0000_0000_0000_0005;
    for host in ["H1", "H9"] {
        let request = like_broadcast(&mut world, host, mgid, 1, 0).with(member::Q_KEY, 0x0123_4567).mask(0x1_30c7);
        let reply = world.query_record(host, request);
        assert_eq!(reply.get_all([member::MGID, member::Q_KEY, member::MLID]), [mgid, 0x0123_4567, 0xc001]);
    }
    world.assert_multicast_reach("H1", 0xc001, &["H9"]);
}

#[test]
fn ibacm_joins_its_group() {
    let mut world = SaWorld::running();
    let mgid = 0xff15_4001_ffff_0003_0400_0000_0000_0000;
    for host in ["H1", "H9"] {
        let request = join(mgid, world.gid(host), 1).with(member::Q_KEY, 0x8001_0000).with(member::SCOPE, 5);
        let request = request.with(member::MTU, EXACTLY | 4).with(member::RATE, EXACTLY | 3).mask(0x1_b3f7);
        let mut expected = request.clone().with(member::MLID, 0xc001).with(member::LIFETIME, EXACTLY | 18).record;
        expected.0.resize(200, 0);
        assert_eq!(world.query_record(host, request), expected);
    }
    world.assert_multicast_reach("H9", 0xc001, &["H1"]);
}

#[test]
fn the_kernel_leaves_a_group() {
    let mut world = SaWorld::running();
    join_broadcast(&mut world, "H30");
    let joined = Request { record: join_broadcast(&mut world, "H1"), ..Request::new(DELETE, MC_MEMBER) };
    let reply = world.query("H1", joined.clone().mask(0x1_0003));
    assert_eq!((reply.method(), reply.record().get(member::MGID)), (0x95, BROADCAST));
    world.assert_multicast_reach("H30", 0xc000, &[]);
    // After ClientReregister, the kernel leaves groups that the new SM has no record of it joining.
    world.assert_refused("H1", joined.mask(0x1_0003), INVALID);
    assert_eq!(world.log().lines(), [""; 0]);
}

#[test]
fn mlx4_sets_and_deletes_the_guids_of_its_virtual_functions() {
    let mut world = SaWorld::running();
    let port = world.end_port("H1");
    let own = world.guid("H1");
    let chosen = spare_guid(1);
    // mlx4 fills the slots outside the mask with all ones, its mark for a deleted GUID.
    let request = set_alias(world.lid("H1"), 1, chosen).with(guid_info::slot(3), u64::MAX.into());
    let reply = world.query_record("H1", request.clone().mask(0x3 | 1 << 5 | 1 << 6));
    let [first, second, assigned, unnamed] = reply.get_all([0, 1, 2, 3].map(guid_info::slot));
    assert_eq!([first, second, assigned >> 40, unnamed], [own, chosen, 0x00_1405, 0]);
    world.settle();
    assert_eq!(world.fabric().guids(port), [own, chosen, assigned].map(|guid| Guid(guid as u64)));

    let request = request.with(guid_info::slot(1), u64::MAX.into()).method(DELETE).mask(0x3 | 1 << 5);
    assert_eq!(world.query_record("H1", request).get_all([0, 1, 2].map(guid_info::slot)), [own, 0, assigned]);
    world.settle();
    assert_eq!(world.fabric().guids(port), [own, 0, assigned].map(|guid| Guid(guid as u64)));
}

#[test]
fn the_kernel_asks_for_class_port_info() {
    let info = SaWorld::running().query_record("H1", Request::new(GET, CLASS_PORT_INFO));
    assert_eq!(info.0[..4], [1, 2, 0x26, 0x02]);
    // CapabilityMask2, and the shortest RespTimeValue that covers 200 ms.
    assert_eq!(info.get_all([field(0, 4, 0, 27), field(0, 7, 3, 5)]), [0xb5e8, 16]);
}
