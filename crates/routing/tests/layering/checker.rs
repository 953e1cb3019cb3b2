//! Follows every pair of LIDs through the LFTs, and looks for a cycle on each VL. It shares no code with the engines.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::SwitchId;
use weft_mad::{Lid, PortNum};
use weft_routing::{Destination, Engine, Problem, Routes, RoutingError, route};

use crate::subnet::Subnet;

pub(crate) const ENGINES: [Engine; 2] = [Engine::Dfsssp, Engine::Lash];

/// A switch and the port by which a packet leaves it.
pub(crate) type Hop = (SwitchId, PortNum);

pub(crate) fn layer(subnet: &Subnet, engine: Engine, vl_count: u8, previous: &Routes) -> Result<Routes, RoutingError> {
    route(engine, &Problem { vl_count, ..subnet.problem(previous) })
}

pub(crate) fn path(
    subnet: &Subnet,
    routes: &Routes,
    mut at: SwitchId,
    lid: Lid,
    destination: &Destination,
) -> Vec<Hop> {
    let mut hops = Vec::new();
    while at != destination.switch {
        let port = routes.tables.port(at, lid);
        hops.push((at, port));
        at = subnet.graph.isls(at).iter().find(|isl| isl.port == port).expect("a route ends early").to;
        assert!(hops.len() < subnet.graph.switch_count(), "LID {lid} loops");
    }
    assert_eq!(routes.tables.port(at, lid), destination.egress);
    hops
}

pub(crate) fn distances(subnet: &Subnet, start: SwitchId) -> BTreeMap<SwitchId, usize> {
    let mut distances = BTreeMap::new();
    let mut ring = BTreeSet::from([start]);
    for distance in 0..subnet.graph.switch_count() {
        distances.extend(ring.iter().map(|&switch| (switch, distance)));
        let next = ring.iter().flat_map(|&switch| subnet.graph.isls(switch)).map(|isl| isl.to);
        ring = next.filter(|switch| !distances.contains_key(switch)).collect();
    }
    distances
}

/// Puts each pair on the VL that `vl_of` gives, and the multicast tree on VL 0.
pub(crate) fn has_credit_loop(subnet: &Subnet, routes: &Routes, vl_of: impl Fn(Lid, Lid) -> u8) -> bool {
    let mut turns: BTreeSet<(u8, Hop, Hop)> = BTreeSet::new();
    for (dlid, destination) in subnet.lids() {
        let starts = BTreeSet::from_iter(subnet.lids().map(|(slid, source)| (source.switch, vl_of(slid, dlid))));
        for (switch, vl) in starts {
            turns.extend(path(subnet, routes, switch, dlid, destination).windows(2).map(|two| (vl, two[0], two[1])));
        }
    }
    let ports = routes.tree.ports();
    assert_eq!(ports.iter().map(|ports| ports.iter().count()).sum::<usize>(), 2 * (ports.len() - 1));
    for switch in subnet.graph.switches() {
        for isl in subnet.graph.isls(switch).iter().filter(|isl| ports[switch.index()].contains(isl.port)) {
            let onwards = ports[isl.to.index()].iter().filter(|&port| port != isl.to_port);
            turns.extend(onwards.map(|port| (0, (switch, isl.port), (isl.to, port))));
        }
    }
    // A turn into a channel that waits for nothing is on no cycle.
    loop {
        let waiting = BTreeSet::from_iter(turns.iter().map(|&(vl, from, _)| (vl, from)));
        let before = turns.len();
        turns.retain(|&(vl, _, to)| waiting.contains(&(vl, to)));
        if turns.len() == before {
            return before > 0;
        }
    }
}

/// Asserts shortest paths, one SL for both directions, only VLs that exist, correct masks, and no credit loop.
pub(crate) fn assert_sound(subnet: &Subnet, routes: &Routes, vl_count: u8) {
    let path_sls = &routes.path_sls;
    let mut used = 0;
    for (dlid, destination) in subnet.lids() {
        for (switch, distance) in distances(subnet, destination.switch) {
            assert_eq!(path(subnet, routes, switch, dlid, destination).len(), distance);
        }
        let mut expected = vec![0_u16; subnet.graph.switch_count()];
        for (slid, source) in subnet.lids() {
            let sl = path_sls.chosen(slid, dlid).unwrap();
            assert!(sl.0 < vl_count && sl == path_sls.sl(dlid, slid));
            expected[source.switch.index()] |= 1 << sl.0;
            used |= 1 << sl.0;
        }
        let mut masks = vec![u16::MAX; expected.len()];
        path_sls.vls_towards(dlid, &mut masks);
        assert_eq!(masks, expected);
    }
    assert_eq!((path_sls.vl_mask(), path_sls.is_sl0_only(), path_sls.is_layered()), (used, used == 1, true));
    assert!(!has_credit_loop(subnet, routes, |slid, dlid| path_sls.sl(slid, dlid).0));
}

/// The pairs of this subnet's LIDs whose SL differs.
pub(crate) fn changed(subnet: &Subnet, old: &Routes, new: &Routes) -> Vec<(Lid, Lid)> {
    let pairs = subnet.lids().flat_map(|(one, _)| subnet.lids().map(move |(other, _)| (one, other)));
    pairs.filter(|&(one, other)| old.path_sls.sl(one, other) != new.path_sls.sl(one, other)).collect()
}
