//! Follows a packet through the forwarding tables.

use weft_mad::{Lid, PortNum};

use crate::subnet::{Capacity, EndPort, Subnet};

/// Twice the depth that a sweep can reach. Tables that are half written may hold a loop.
const MAX_HOPS: usize = 128;

/// The least that the links on the way can carry. `None` if a packet for `dlid` would not reach `destination`.
pub fn walk(subnet: &Subnet, source: EndPort, destination: EndPort, dlid: Lid) -> Option<Capacity> {
    let (topology, tables) = (subnet.topology(), &subnet.snapshot.tables);
    let mut capacity = subnet.capacity(source.at);
    if source == destination {
        return Some(capacity);
    }
    let mut entry = if subnet.node(source).is_switch() { source.at } else { topology.peer(source.at)? };
    for _ in 0..MAX_HOPS {
        let node = topology.node(entry.node);
        if !node.is_switch() {
            return (entry == destination.at).then_some(capacity);
        }
        let exit = entry.node.port(tables.port(tables.find(node.guid())?, dlid));
        if !node.has_port(exit.number) {
            return None;
        }
        capacity = capacity.within(subnet.capacity(exit));
        if exit.number == PortNum::MANAGEMENT {
            return (exit == destination.at).then_some(capacity);
        }
        entry = topology.peer(exit)?;
    }
    None
}
