//! Where a packet ends up, by its directed route or by the programmed tables.

use weft_fabric::PortRef;
use weft_mad::transport::QueuePair;
use weft_mad::{DirectedPath, Lid, PKey, PortNum, PortState};

use super::Hardware;
use crate::Behaviour;
use crate::packet::{Packet, lid_routed_ends};

/// A packet that has come this far is in a loop, where its lifetime would run out.
const MAX_LID_ROUTED_HOPS: u32 = 256;

pub struct Route {
    /// The port by which the packet enters its last node.
    pub entry: PortRef,
    pub hops: u32,
}

impl Hardware {
    /// `None` if the packet is dropped on the way. A directed one is left as its receiver sees it.
    pub fn route(&self, from: PortRef, packet: &mut Packet) -> Option<Route> {
        if packet.is_directed() {
            self.route_directed(from, packet)
        } else {
            self.route_by_lid(from, packet.destination, packet)
        }
    }

    /// A directed route may begin and end with a LID-routed part.
    fn route_directed(&self, from: PortRef, packet: &mut Packet) -> Option<Route> {
        let mut smp = packet.smp();
        let header = smp.header();
        let (near_end, far_end) = lid_routed_ends(&smp);
        let has_hops = header.hop_count() > 0;
        let first = match (near_end, packet.destination) {
            (Lid::PERMISSIVE, lid) if has_hops && lid != Lid::PERMISSIVE => return None,
            (Lid::PERMISSIVE, _) => Route { entry: from, hops: 0 },
            (_, lid) => self.route_by_lid(from, lid, packet).filter(|to| !has_hops || self.relays(to.entry))?,
        };

        let (entry, hop_pointer) = if header.returning() {
            (self.follow(first.entry, smp.return_path().egress_ports().iter().rev())?.0, 0)
        } else {
            let (entry, entries) = self.follow(first.entry, smp.initial_path().egress_ports().iter())?;
            smp.set_return_path(&entries);
            (entry, header.hop_count() + 1)
        };
        smp.edit_header(|header| {
            header.set_hop_pointer(hop_pointer);
        });
        packet.mad = smp.0;
        let hops = first.hops + u32::from(header.hop_count());
        if has_hops {
            (packet.source, packet.destination) = (Lid::PERMISSIVE, Lid::PERMISSIVE);
        }
        if far_end == Lid::PERMISSIVE {
            return Some(Route { entry, hops });
        }
        if hops > 0 && !self.relays(entry) {
            return None;
        }
        let relay = self.topology.end_port_of(entry);
        (packet.source, packet.destination) = (self.info(relay).lid(), far_end);
        self.route_by_lid(relay, far_end, packet).map(|last| Route { hops: hops + last.hops, ..last })
    }

    /// Whether the node passes directed routes on, which takes a switch's firmware.
    fn relays(&self, at: PortRef) -> bool {
        self.topology.node(at.node).is_switch() && self.device(at.node).behaviour != Behaviour::Silent
    }

    /// The last entry port, and the numbers of all of them.
    fn follow<'a>(&self, from: PortRef, exits: impl Iterator<Item = &'a PortNum>) -> Option<(PortRef, DirectedPath)> {
        let (mut at, mut entries) = (from, DirectedPath::LOCAL);
        for &exit in exits {
            if entries.hop_count() > 0 && !self.relays(at) {
                return None;
            }
            at = self.cross(at.node.port(exit), QueuePair::Smi)?;
            entries = entries.then(at.number)?;
        }
        Some((at, entries))
    }

    fn route_by_lid(&self, from: PortRef, lid: Lid, packet: &Packet) -> Option<Route> {
        if self.answers_to(from, lid) {
            return Some(Route { entry: from, hops: 0 });
        }
        let mut at = from;
        for hops in 0..MAX_LID_ROUTED_HOPS {
            let exit = match (self.topology.node(at.node).is_switch(), hops) {
                (true, _) => Some(self.forwarding_entry(at.node, lid)).filter(|&exit| exit != PortNum::MANAGEMENT),
                (false, 0) => Some(at.number),
                (false, _) => None,
            };
            let Some(exit) = exit else {
                return self.answers_to(self.topology.end_port_of(at), lid).then_some(Route { entry: at, hops });
            };
            let next = self.cross(at.node.port(exit), packet.queue_pair())?;
            if packet.queue_pair() == QueuePair::Gsi && !self.lets_pass(at, exit, next, packet) {
                return None;
            }
            at = next;
        }
        None
    }

    /// What only data lanes are subject to, from `entry` out by `exit` and into `next`.
    fn lets_pass(&self, entry: PortRef, exit: PortNum, next: PortRef, packet: &Packet) -> bool {
        let (exit, key) = (entry.node.port(exit), packet.pkey);
        // On the way in, a limited member must not pose as a full one.
        let covers = |own: &PKey| own.admits(key.as_full()) && (own.is_full() || !key.is_full());
        self.has_lane_for(entry.number, exit, packet.service_level)
            && (!self.info(exit).enforces_outbound() || self.pkeys(exit).iter().any(|own| own.admits(key)))
            && (!self.info(next).enforces_inbound() || self.pkeys(next).iter().any(covers))
    }

    /// SMPs pass any link that is up. Other packets leave only an Active port.
    fn cross(&self, exit: PortRef, queue_pair: QueuePair) -> Option<PortRef> {
        if !self.topology.node(exit.node).has_port(exit.number) {
            return None;
        }
        let state = self.info(exit).state();
        let passes = if queue_pair == QueuePair::Smi { state.is_up() } else { state == PortState::Active };
        self.topology.peer(exit).filter(|_| passes)
    }
}
