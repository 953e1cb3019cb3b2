//! Paths to other subnets, through the routers that the prefix routes name.

use std::sync::Arc;

use weft_config::{Partitions, Policy, PrefixRoutes};
use weft_fabric::shapes;
use weft_mad::NodeType;
use weft_sim::Simulator;
use weft_sm::Configuration;

use super::path_records::multi_path;
use super::qos_policy::{reload, start};
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::{SECOND, source};

/// H6 and H7 are routers. In both files, `H5`, `H6` and `H7` stand for those ports' GUIDs.
fn with_routes(routes: &str, partitions: &str) -> SaWorld {
    let mut topology = shapes::fat_tree2(4);
    let is_router = |name: &[u8]| name == b"H6" || name == b"H7";
    let routers = topology.nodes().filter(|(_, node)| is_router(node.description.bytes()));
    for router in Vec::from_iter(routers.map(|(id, _)| id)) {
        topology.node_mut(router).info.set_node_type(NodeType::Router);
    }
    let mut world = start(topology, Configuration::default());
    let fill = |text: &str| {
        ["H5", "H6", "H7"].iter().fold(text.to_owned(), |text, &it| text.replace(it, &format!("{:#x}", world.guid(it))))
    };
    let prefix_routes = PrefixRoutes::parse(source(&fill(routes))).unwrap();
    let partitions = Partitions::parse(source(&fill(partitions)), &mut Vec::new()).unwrap();
    let policy = Arc::new(Policy { prefix_routes, partitions, ..Policy::default() });
    reload(&mut world, Configuration { policy, ..Configuration::default() });
    world
}

const OPEN: &str = "Default=0x7fff : ALL=full ;";

fn to_subnet(world: &SaWorld, prefix: u128) -> Request {
    path_between(world.gid("H1"), prefix << 64 | 0x77)
}

fn router(world: &mut SaWorld, prefix: u128) -> Option<&'static str> {
    let request = to_subnet(world, prefix);
    let reply = world.query("H1", request);
    let dlid = (reply.status() != NO_RECORDS).then(|| reply.record().get(path::DLID))?;
    Some(["H6", "H7"].into_iter().find(|&name| world.lid(name) == dlid).unwrap())
}

#[test]
fn a_path_to_another_subnet_ends_at_the_router_and_keeps_its_dgid() {
    let mut world = with_routes("1 H7\n* H6", OPEN);
    let request = to_subnet(&world, 1);
    let found = world.query_record("H1", request.clone());
    assert_eq!(found.get_all([path::DGID, path::DLID, path::HOP_LIMIT]), [1 << 64 | 0x77, world.lid("H7"), 255]);
    assert_eq!(router(&mut world, 2), Some("H6"));
    world.assert_refused("H1", request.with(path::DLID, world.lid("H6")), INVALID);

    // The wildcard does not apply to this subnet's GIDs, to sources, or to the lists of a MultiPathRecord.
    let [own, foreign] = [world.gid("H2"), 1 << 64 | 0x77];
    assert_eq!(
        world.query_record("H1", path_between(own, own)).get_all([path::DLID, path::HOP_LIMIT]),
        [world.lid("H2"), 0]
    );
    world.assert_refused("H1", path_between(own, LINK_LOCAL | 0x77), NO_RECORDS);
    world.assert_refused("H1", path_between(foreign, own), NO_RECORDS);
    assert_eq!(world.query("H1", multi_path(&[own], &[foreign])).status(), INVALID_GID);
}

#[test]
fn a_route_whose_router_is_gone_or_is_no_router_gives_way_to_the_next() {
    let mut world = with_routes("1 H5\n1 H7\n1 H6\n2 *\n3 H7", OPEN);
    assert_eq!([1, 2, 3, 4].map(|prefix| router(&mut world, prefix)), [Some("H7"), Some("H6"), Some("H7"), None]);
    assert_eq!(world.log().count("it has the prefix of another subnet"), 1);
    world.with_port("H7", 1, Simulator::unplug);
    world.run_for(SECOND);
    assert_eq!([1, 2, 3].map(|prefix| router(&mut world, prefix)), [Some("H6"), Some("H6"), None]);
    assert_eq!(world.log().count("another subnet, and no router that its prefix routes name can be reached"), 1);
}

#[test]
fn a_router_outside_the_hosts_partitions_is_skipped() {
    let mut world = with_routes("1 *\n2 H6", "Default=0x7fff : ALL=limited, SELF=full, H7=full ;");
    assert_eq!([1, 2].map(|prefix| router(&mut world, prefix)), [Some("H7"), None]);
}
