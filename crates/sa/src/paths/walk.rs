//! Follows a packet through the forwarding tables.

use weft_fabric::PortRef;
use weft_mad::{Lid, PortNum};

use super::drops::{Drops, LevelSet};
use crate::subnet::{Capacity, EndPort, Subnet};

/// Twice the depth that a sweep can reach. Tables that are half written may hold a loop.
const MAX_HOPS: usize = 128;

#[derive(Clone, Copy, Debug)]
pub struct Way {
    /// The least that its links can carry.
    pub capacity: Capacity,
    pub dropped: LevelSet,
}

/// `None` if a packet for `dlid` would not reach `destination`.
pub fn walk(subnet: &Subnet, drops: &Drops, source: EndPort, destination: EndPort, dlid: Lid) -> Option<Way> {
    follow(subnet, drops, source, destination, dlid, drop)
}

/// [`walk`], which tells `leave_by` of each port that puts the packet on a cable.
pub fn follow(
    subnet: &Subnet,
    drops: &Drops,
    source: EndPort,
    destination: EndPort,
    dlid: Lid,
    mut leave_by: impl FnMut(PortRef),
) -> Option<Way> {
    let (topology, tables) = (subnet.topology(), &subnet.snapshot.tables);
    let mut way = Way { capacity: subnet.capacity(source.at), dropped: drops.at(subnet, source.at.number, source.at) };
    if source == destination {
        return Some(way);
    }
    let mut entry = source.at;
    if subnet.node(source).is_switch() {
        // Port 0's own table is only for the packets that it sends to itself.
        way.dropped = LevelSet::default();
    } else {
        entry = topology.peer(source.at)?;
        leave_by(source.at);
    }
    for _ in 0..MAX_HOPS {
        let node = topology.node(entry.node);
        if !node.is_switch() {
            return (entry == destination.at).then_some(way);
        }
        let exit = entry.node.port(tables.port(tables.find(node.guid())?, dlid));
        if !node.has_port(exit.number) {
            return None;
        }
        way.capacity = way.capacity.within(subnet.capacity(exit));
        way.dropped |= drops.at(subnet, entry.number, exit);
        if exit.number == PortNum::MANAGEMENT {
            return (exit == destination.at).then_some(way);
        }
        entry = topology.peer(exit)?;
        leave_by(exit);
    }
    None
}
