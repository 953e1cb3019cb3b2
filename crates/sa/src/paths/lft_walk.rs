//! Follows a packet through the LFTs.

use weft_fabric::PortRef;
use weft_mad::{Lid, PortNum};

use super::dropped_sls::{DroppedSls, SlSet};
use crate::subnet::{Capacity, EndPort, Subnet};

/// Twice the depth that a sweep can reach. The bound is needed because half-written LFTs may hold a loop.
const MAX_HOPS: usize = 128;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Route {
    /// The lowest MTU and rate among the route's links.
    pub capacity: Capacity,
    pub dropped: SlSet,
}

/// `None` if a packet for `dlid` would not reach `destination`.
///
/// A route that is about to be repaired still counts, as far as it is known: the kernel takes "no path" as final.
pub(crate) fn walk(
    subnet: &Subnet,
    dropped_sls: &DroppedSls,
    source: EndPort,
    destination: EndPort,
    dlid: Lid,
) -> Option<Route> {
    follow(subnet, dropped_sls, source, destination, dlid, drop).or_else(|| {
        let mut capacity = subnet.snapshot.awaits_repair.then(|| subnet.capacity(destination.at))?;
        capacity = capacity.within(subnet.capacity(source.at));
        follow(subnet, dropped_sls, source, destination, dlid, |egress| {
            capacity = capacity.within(subnet.capacity(egress))
        });
        Some(Route { capacity, dropped: dropped_sls.at(subnet, source.at.number, source.at) })
    })
}

/// Like [`walk`], and calls `on_egress` with each port that puts the packet on a link.
pub(crate) fn follow(
    subnet: &Subnet,
    dropped_sls: &DroppedSls,
    source: EndPort,
    destination: EndPort,
    dlid: Lid,
    mut on_egress: impl FnMut(PortRef),
) -> Option<Route> {
    let topology = subnet.topology();
    let lfts = &subnet.snapshot.lfts;
    let mut route =
        Route { capacity: subnet.capacity(source.at), dropped: dropped_sls.at(subnet, source.at.number, source.at) };
    if source.at == destination.at {
        return Some(route);
    }
    let mut ingress = source.at;
    if subnet.node(source).is_switch() {
        // Port 0's own SL-to-VL table applies only to the packets that it sends to itself.
        route.dropped = SlSet::default();
    } else {
        ingress = topology.peer(source.at)?;
        on_egress(source.at);
    }
    for _ in 0..MAX_HOPS {
        let node = topology.node(ingress.node);
        if !node.is_switch() {
            return (ingress == destination.at).then_some(route);
        }
        let egress = ingress.node.port(lfts.port(lfts.find(node.guid())?, dlid));
        if !node.has_port(egress.number) {
            return None;
        }
        route.capacity = route.capacity.within(subnet.capacity(egress));
        route.dropped |= dropped_sls.at(subnet, ingress.number, egress);
        if egress.number == PortNum::MANAGEMENT {
            return (egress == destination.at).then_some(route);
        }
        ingress = topology.peer(egress)?;
        on_egress(egress);
    }
    None
}
