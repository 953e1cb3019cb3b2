//! Follows every pair of LIDs through the tables, and looks for a cycle on each lane. It shares no code with the engines.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::SwitchId;
use weft_mad::{Lid, PortNum};
use weft_routing::{Destination, Engine, Problem, Routes, RoutingError, route};

use crate::subnet::Subnet;

pub const ENGINES: [Engine; 2] = [Engine::Dfsssp, Engine::Lash];

/// A switch and the port by which a packet leaves it.
pub type Hop = (SwitchId, PortNum);

pub fn layer(subnet: &Subnet, engine: Engine, lanes: u8, previous: &Routes) -> Result<Routes, RoutingError> {
    route(engine, &Problem { lanes, ..subnet.problem(previous) })
}

pub fn path(subnet: &Subnet, routes: &Routes, mut at: SwitchId, lid: Lid, destination: &Destination) -> Vec<Hop> {
    let mut hops = Vec::new();
    while at != destination.switch {
        let port = routes.tables.port(at, lid);
        hops.push((at, port));
        at = subnet.graph.trunks(at).iter().find(|trunk| trunk.port == port).expect("a route ends early").to;
        assert!(hops.len() < subnet.graph.switch_count(), "LID {lid} loops");
    }
    assert_eq!(routes.tables.port(at, lid), destination.exit);
    hops
}

pub fn distances(subnet: &Subnet, start: SwitchId) -> BTreeMap<SwitchId, usize> {
    let (mut distances, mut ring) = (BTreeMap::new(), BTreeSet::from([start]));
    for distance in 0..subnet.graph.switch_count() {
        distances.extend(ring.iter().map(|&switch| (switch, distance)));
        let next = ring.iter().flat_map(|&switch| subnet.graph.trunks(switch)).map(|trunk| trunk.to);
        ring = next.filter(|switch| !distances.contains_key(switch)).collect();
    }
    distances
}

/// With each pair on the lane that `lane_of` gives, and the multicast tree on lane 0.
pub fn has_credit_loop(subnet: &Subnet, routes: &Routes, lane_of: impl Fn(Lid, Lid) -> u8) -> bool {
    let mut turns: BTreeSet<(u8, Hop, Hop)> = BTreeSet::new();
    for (dlid, destination) in subnet.lids() {
        let starts = BTreeSet::from_iter(subnet.lids().map(|(slid, source)| (source.switch, lane_of(slid, dlid))));
        for (switch, lane) in starts {
            turns.extend(path(subnet, routes, switch, dlid, destination).windows(2).map(|two| (lane, two[0], two[1])));
        }
    }
    let ports = routes.tree.ports();
    assert_eq!(ports.iter().map(|ports| ports.iter().count()).sum::<usize>(), 2 * (ports.len() - 1));
    for switch in subnet.graph.switches() {
        for trunk in subnet.graph.trunks(switch).iter().filter(|trunk| ports[switch.index()].contains(trunk.port)) {
            let onwards = ports[trunk.to.index()].iter().filter(|&port| port != trunk.to_port);
            turns.extend(onwards.map(|port| (0, (switch, trunk.port), (trunk.to, port))));
        }
    }
    // A turn into a channel that waits for nothing is on no cycle.
    loop {
        let (waiting, before) = (BTreeSet::from_iter(turns.iter().map(|&(lane, from, _)| (lane, from))), turns.len());
        turns.retain(|&(lane, _, to)| waiting.contains(&(lane, to)));
        if turns.len() == before {
            return before > 0;
        }
    }
}

/// Shortest paths, one level for both directions, only lanes that exist, true masks, and no credit loop.
pub fn assert_sound(subnet: &Subnet, routes: &Routes, lanes: u8) {
    let (levels, mut used) = (&routes.levels, 0);
    for (dlid, destination) in subnet.lids() {
        for (switch, distance) in distances(subnet, destination.switch) {
            assert_eq!(path(subnet, routes, switch, dlid, destination).len(), distance);
        }
        let mut expected = vec![0_u16; subnet.graph.switch_count()];
        for (slid, source) in subnet.lids() {
            let level = levels.chosen(slid, dlid).unwrap();
            assert!(level.0 < lanes && level == levels.level(dlid, slid));
            expected[source.switch.index()] |= 1 << level.0;
            used |= 1 << level.0;
        }
        let mut masks = vec![u16::MAX; expected.len()];
        levels.lanes_towards(dlid, &mut masks);
        assert_eq!(masks, expected);
    }
    assert_eq!((levels.lanes(), levels.is_plain(), levels.is_layered()), (used, used == 1, true));
    assert!(!has_credit_loop(subnet, routes, |slid, dlid| levels.level(slid, dlid).0));
}

/// The pairs of this subnet's LIDs whose level differs.
pub fn changed(subnet: &Subnet, old: &Routes, new: &Routes) -> Vec<(Lid, Lid)> {
    let pairs = subnet.lids().flat_map(|(one, _)| subnet.lids().map(move |(other, _)| (one, other)));
    pairs.filter(|&(one, other)| old.levels.level(one, other) != new.levels.level(one, other)).collect()
}
