//! Checks LFTs by following them. It shares no code with the engines.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::{Isl, Lfts, SwitchId};
use weft_mad::{Lid, PortNum};
use weft_routing::{Engine, Routes};

use crate::subnet::{Cable, Subnet};

/// An ISL in one direction.
pub(crate) type Channel = (SwitchId, PortNum);

/// The ISLs from `from` to `lid`. Panics unless the route arrives.
pub(crate) fn path(subnet: &Subnet, tables: &Lfts, from: SwitchId, lid: Lid) -> Vec<(SwitchId, Isl)> {
    let destination = subnet.destinations.iter().find(|destination| destination.lids.contains(lid)).unwrap();
    let mut at = from;
    let mut path = Vec::new();
    while at != destination.switch {
        let isl = subnet.graph.isls(at).iter().find(|isl| isl.port == tables.port(at, lid));
        let isl = *isl.unwrap_or_else(|| panic!("LID {lid} is lost at {at:?}"));
        path.push((at, isl));
        assert!(path.len() < subnet.graph.switch_count(), "LID {lid} loops from {from:?}");
        at = isl.to;
    }
    assert_eq!(tables.port(at, lid), destination.egress, "the last entry for LID {lid}");
    path
}

pub(crate) fn all_paths(subnet: &Subnet, tables: &Lfts) -> Vec<Vec<(SwitchId, Isl)>> {
    let paths_to = |(lid, _)| subnet.graph.switches().map(move |from| path(subnet, tables, from, lid));
    subnet.lids().flat_map(paths_to).collect()
}

pub(crate) fn crosses(subnet: &Subnet, tables: &Lfts, (from, lid): (SwitchId, Lid), cable: Cable) -> bool {
    let mut egresses =
        path(subnet, tables, from, lid).into_iter().map(|(at, isl)| subnet.graph.node(at).port(isl.port));
    egresses.any(|egress| egress == cable.0 || egress == cable.1)
}

pub(crate) fn distances(subnet: &Subnet, from: SwitchId) -> BTreeMap<SwitchId, usize> {
    let mut distances = BTreeMap::new();
    let mut ring = BTreeSet::from([from]);
    let mut distance = 0;
    while !ring.is_empty() {
        distances.extend(ring.iter().map(|&switch| (switch, distance)));
        let neighbours = ring.iter().flat_map(|&switch| subnet.graph.isls(switch)).map(|isl| isl.to);
        ring = neighbours.filter(|switch| !distances.contains_key(switch)).collect();
        distance += 1;
    }
    distances
}

/// Whether channels wait for each other in a cycle, with multicast on all of the tree.
pub(crate) fn has_credit_loop(subnet: &Subnet, routes: &Routes) -> bool {
    let mut waits: BTreeSet<(Channel, Channel)> = BTreeSet::new();
    let tree = routes.tree.ports();
    for (switch, ports) in subnet.graph.switches().zip(&tree) {
        for isl in subnet.graph.isls(switch).iter().filter(|isl| ports.contains(isl.port)) {
            let onward = tree[isl.to.index()].iter().filter(|&port| port != isl.to_port);
            waits.extend(onward.map(|port| ((switch, isl.port), (isl.to, port))));
        }
    }
    for path in all_paths(subnet, &routes.tables) {
        waits.extend(path.windows(2).map(|pair| ((pair[0].0, pair[0].1.port), (pair[1].0, pair[1].1.port))));
    }
    loop {
        let (waiting, count): (BTreeSet<_>, _) = (waits.iter().map(|&(channel, _)| channel).collect(), waits.len());
        waits.retain(|(_, awaited)| waiting.contains(awaited));
        if waits.len() == count {
            return count > 0;
        }
    }
}

/// The number of routes from a host to a host's LID on each channel, including the channels without any.
pub(crate) fn host_loads(subnet: &Subnet, tables: &Lfts) -> BTreeMap<Channel, usize> {
    let idle = |switch| subnet.graph.isls(switch).iter().map(move |isl| ((switch, isl.port), 0));
    let mut loads: BTreeMap<_, _> = subnet.graph.switches().flat_map(idle).collect();
    for switch in subnet.graph.switches() {
        let senders = subnet.hosts().filter(|host| host.switch == switch).count();
        for lid in subnet.hosts().flat_map(|host| host.lids.lids()) {
            for (at, isl) in path(subnet, tables, switch, lid) {
                *loads.entry((at, isl.port)).or_default() += senders;
            }
        }
    }
    loads
}

pub(crate) fn busiest(subnet: &Subnet, tables: &Lfts) -> usize {
    host_loads(subnet, tables).into_values().max().unwrap()
}

/// Everything that the engine promises of a single set of tables.
pub(crate) fn assert_sound(subnet: &Subnet, engine: Engine, routes: &Routes) {
    let tables = &routes.tables;
    let tree_ports = routes.tree.ports().iter().map(|ports| ports.iter().count()).sum::<usize>();
    assert_eq!(tree_ports / 2 + 1, subnet.graph.switch_count());
    let lids: BTreeSet<_> = subnet.lids().map(|(lid, _)| lid).collect();
    for block in tables.blocks() {
        for lid in (0..64).map(|offset| Lid(block.0 * 64 + offset)).filter(|lid| !lids.contains(lid)) {
            assert!(tables.row(block).iter().all(|cell| cell.port(lid) == PortNum::NONE), "unused LID {lid}");
        }
    }
    match engine {
        Engine::Auto | Engine::UpDown | Engine::DownUp | Engine::FatTree | Engine::Nue => {
            assert!(!has_credit_loop(subnet, routes), "{engine}")
        }
        Engine::MinHop | Engine::DimensionOrder | Engine::Sssp | Engine::Dfsssp | Engine::Lash => {
            for (lid, destination) in subnet.lids() {
                for (from, distance) in distances(subnet, destination.switch) {
                    assert_eq!(path(subnet, tables, from, lid).len(), distance, "from {from:?} to LID {lid}");
                }
            }
        }
        Engine::File => unreachable!("it promises nothing of its own"),
    }
}

#[test]
fn shortest_paths_around_a_ring_form_a_credit_loop() {
    let ring = Subnet::new(weft_fabric::shapes::torus(&[6], 1), 0);
    assert!(has_credit_loop(&ring, &ring.fresh(Engine::MinHop)));
    assert!(!has_credit_loop(&ring, &ring.fresh(Engine::UpDown)));
}
