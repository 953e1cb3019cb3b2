//! What virtual ports ask of the SA, and what others learn of them.

use weft_mad::transport::QueuePair;
use weft_mad::{Gid, Guid, VPortIndex};
use weft_sim::{VPortConfig, VPortLid};

use super::{running, running_with};
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::sa::reports::{open_listener, prompt_notices};
use crate::harness::sa::{Client, SaWorld};
use crate::harness::{SECOND, VPortName};

impl SaWorld {
    pub(super) fn vport_gid(&self, name: VPortName<'_>) -> u128 {
        LINK_LOCAL | u128::from(self.vport(name).config.guid.0)
    }

    /// The simulated kernel sends and accepts nothing without a GRH here.
    pub(super) fn ask_from(&mut self, name: VPortName<'_>, request: Request) -> Option<Reply> {
        let at = self.vport_ref(name);
        let to = self.fabric().global_sa_address(at.port);
        let descriptor = self.fabric().open_client(at, QueuePair::Gsi).unwrap();
        self.exchange(Client { descriptor, to, timeout: SECOND, retries: 0 }, &request)
    }

    fn lid_number(&self, name: VPortName<'_>) -> u128 {
        self.vport(name).lid.0.into()
    }
}

const RED: VPortName<'_> = ("H5", 1);
const BLUE: VPortName<'_> = ("H5", 3);
const FAR: VPortName<'_> = ("H9", 1);

#[test]
fn a_path_has_the_virtual_lids_and_a_hop_limit() {
    for (lines, hop_limit) in [("", 2), ("virt_default_hop_limit 1", 1)] {
        let mut world = running_with(lines);
        let ends = [FAR, BLUE].map(|name| (world.vport_gid(name), world.lid_number(name)));
        for (dgid, dlid) in ends.into_iter().chain([(world.gid("H1"), world.lid("H1"))]) {
            let path = world.ask_from(RED, path_between(world.vport_gid(RED), dgid)).unwrap().record();
            assert_eq!(
                path.get_all([path::SLID, path::DLID, path::HOP_LIMIT]),
                [world.lid_number(RED), dlid, hop_limit]
            );
        }
        let physical = path_between(world.gid("H1"), world.gid("H5"));
        assert_eq!(world.query_record("H1", physical).get(path::HOP_LIMIT), 0);
    }
}

#[test]
fn each_is_in_its_own_partitions_also_where_a_lid_is_shared() {
    let mut world = running();
    let shared = ("H5", 4);
    let lid = VPortLid::SharedWith(VPortIndex::PHYSICAL);
    world.add_vport_with(shared, VPortConfig { lid, ..VPortConfig::new(Guid(4), "shared") });
    world.expect_vports_up();
    let members = [world.vport_guid(RED), Guid(4), world.vport_guid(FAR)];
    world.add_to_tenant(0x100, &members);
    let far = world.vport_gid(FAR);
    for (name, status) in [(RED, 0), (shared, 0), (BLUE, NO_RECORDS)] {
        let request = path_between(world.vport_gid(name), far).with(path::PKEY, 0x8100);
        assert_eq!(world.ask_from(name, request).unwrap().status(), status, "{name:?}");
    }
    let of_host = path_between(world.gid("H5"), far).with(path::PKEY, 0x8100);
    assert_eq!(world.query("H5", of_host).status(), NO_RECORDS);
}

#[test]
fn a_tree_reaches_the_host_while_one_of_its_virtual_ports_is_a_member() {
    let mut world = running();
    let group = test_mgid(1);
    let mlid = world.query_record("H1", create_group(group, world.gid("H1"), 1)).get(member::MLID);
    for name in [RED, BLUE] {
        world.ask_from(name, join(group, world.vport_gid(name), 1)).unwrap().record();
    }
    assert_eq!(world.ask_from(BLUE, leave(group, world.vport_gid(RED), 1)).unwrap().status(), INVALID);
    world.ask_from(RED, leave(group, world.vport_gid(RED), 1)).unwrap().record();
    world.assert_multicast_reach("H1", mlid, &["H5"]);
    world.remove_vport(BLUE);
    world.assert_multicast_reach("H1", mlid, &[]);
}

#[test]
fn subscribers_hear_of_them_and_what_one_has_registered_ends_with_it() {
    let mut world = running();
    let before = world.registrations();
    for trap in [64, 65] {
        world.ask_from(FAR, subscribe(trap)).unwrap().record();
    }
    let listener = open_listener(&world, world.vport_ref(FAR));
    world.add_vport(("H5", 2));
    let gid = world.vport_gid(("H5", 2));
    assert_eq!(prompt_notices(&mut world, listener), [[64, gid]]);
    for request in [join(BROADCAST, gid, 1), register_service(7, gid), subscribe(66)] {
        world.ask_from(("H5", 2), request).unwrap().record();
    }
    world.remove_vport(("H5", 2));
    assert_eq!(prompt_notices(&mut world, listener), [[65, gid]]);
    world.remove_vport(FAR);
    world.settle();
    assert_eq!(world.registrations(), before);
}

#[test]
fn node_records_list_them_only_on_request() {
    for (lines, count) in [("", 44), ("enable_virt_rec_ext TRUE", 47)] {
        assert_eq!(running_with(lines).query_table("H1", get_table(NODE)).len(), count);
    }
}

#[test]
fn a_request_with_the_gid_of_a_port_that_has_another_lid_gets_no_answer() {
    let mut world = running();
    let at = world.vport_ref(RED);
    for gid in [world.vport_gid(BLUE), world.vport_gid(FAR), world.gid("H5"), LINK_LOCAL | 0x77] {
        world.fabric().forge_source_gid(at, Some(Gid(gid.to_be_bytes())));
        assert!(world.ask_from(RED, join(BROADCAST, gid, 1)).is_none(), "{gid:x}");
    }
    assert_eq!(world.members(BROADCAST), [[0; 2]; 0]);
    assert!(world.log().count("is not its own") > 0, "{:#?}", world.log().lines());
}

#[test]
fn without_the_check_a_false_gid_still_gives_no_rights() {
    let mut world = running_with("sa_check_sgid_spoofing FALSE");
    let (at, gid) = (world.vport_ref(RED), world.vport_gid(FAR));
    world.fabric().forge_source_gid(at, Some(Gid(gid.to_be_bytes())));
    assert_eq!(world.ask_from(RED, join(BROADCAST, gid, 1)).unwrap().status(), INVALID);
}
