//! Paths to other subnets.

use std::sync::Arc;

use weft_config::{Partitions, Policy, PrefixRoutes};
use weft_fabric::shapes;
use weft_mad::NodeType;
use weft_sim::Simulator;
use weft_sm::Configuration;

use super::bench::Bench;
use super::layout::*;
use super::messages::*;
use super::paths::multi_path;
use super::qos_policy::{reload, source, start};
use crate::world::SECOND;

/// H6 and H7 are routers. In the texts, their names and H5's stand for their GUIDs.
fn with_routes(routes: &str, partitions: &str) -> Bench {
    let mut topology = shapes::fat_tree2(4);
    let is_router = |name: &[u8]| name == b"H6" || name == b"H7";
    let routers = topology.nodes().filter(|(_, node)| is_router(node.description.bytes()));
    for router in Vec::from_iter(routers.map(|(id, _)| id)) {
        topology.node_mut(router).info.set_node_type(NodeType::Router);
    }
    let mut bench = start(topology, Configuration::default());
    let fill = |text: &str| {
        ["H5", "H6", "H7"].iter().fold(text.to_owned(), |text, &it| text.replace(it, &format!("{:#x}", bench.guid(it))))
    };
    let prefix_routes = PrefixRoutes::parse(source(&fill(routes))).unwrap();
    let partitions = Partitions::parse(source(&fill(partitions)), &mut Vec::new()).unwrap();
    let policy = Arc::new(Policy { prefix_routes, partitions, ..Policy::default() });
    reload(&mut bench, Configuration { policy, ..Configuration::default() });
    bench
}

const OPEN: &str = "Default=0x7fff : ALL=full ;";

fn to_subnet(bench: &Bench, prefix: u128) -> Request {
    path_between(bench.gid("H1"), prefix << 64 | 0x77)
}

fn router(bench: &mut Bench, prefix: u128) -> Option<&'static str> {
    let request = to_subnet(bench, prefix);
    let reply = bench.ask("H1", request);
    let dlid = (reply.status() != NO_RECORDS).then(|| reply.record().get(path::DLID))?;
    Some(["H6", "H7"].into_iter().find(|&name| bench.lid(name) == dlid).unwrap())
}

#[test]
fn a_path_to_another_subnet_ends_at_the_router_and_keeps_its_dgid() {
    let mut bench = with_routes("1 H7\n* H6", OPEN);
    let request = to_subnet(&bench, 1);
    let found = bench.one("H1", request.clone());
    assert_eq!(found.all([path::DGID, path::DLID, path::HOP_LIMIT]), [1 << 64 | 0x77, bench.lid("H7"), 255]);
    assert_eq!(router(&mut bench, 2), Some("H6"));
    bench.assert_refused("H1", request.with(path::DLID, bench.lid("H6")), INVALID);

    // The wildcard takes neither this subnet's GIDs, nor sources, nor the lists of a MultiPathRecord.
    let [own, foreign] = [bench.gid("H2"), 1 << 64 | 0x77];
    assert_eq!(bench.one("H1", path_between(own, own)).all([path::DLID, path::HOP_LIMIT]), [bench.lid("H2"), 0]);
    bench.assert_refused("H1", path_between(own, LINK_LOCAL | 0x77), NO_RECORDS);
    bench.assert_refused("H1", path_between(foreign, own), NO_RECORDS);
    assert_eq!(bench.ask("H1", multi_path(&[own], &[foreign])).status(), INVALID_GID);
}

#[test]
fn a_route_whose_router_is_gone_or_is_no_router_gives_way_to_the_next() {
    let mut bench = with_routes("1 H5\n1 H7\n1 H6\n2 *\n3 H7", OPEN);
    assert_eq!([1, 2, 3, 4].map(|prefix| router(&mut bench, prefix)), [Some("H7"), Some("H6"), Some("H7"), None]);
    assert_eq!(bench.log().count("it has the prefix of another subnet"), 1);
    bench.with_port("H7", 1, Simulator::unplug);
    bench.run_for(SECOND);
    assert_eq!([1, 2, 3].map(|prefix| router(&mut bench, prefix)), [Some("H6"), Some("H6"), None]);
    assert_eq!(bench.log().count("another subnet, and no router that its prefix routes name can be reached"), 1);
}

#[test]
fn a_router_outside_the_hosts_partitions_is_passed_over() {
    let mut bench = with_routes("1 *\n2 H6", "Default=0x7fff : ALL=limited, SELF=full, H7=full ;");
    assert_eq!([1, 2].map(|prefix| router(&mut bench, prefix)), [Some("H7"), None]);
}
