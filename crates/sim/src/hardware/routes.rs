//! Where a packet ends up, by its directed route or by the programmed tables.

use weft_fabric::PortRef;
use weft_mad::transport::QueuePair;
use weft_mad::{DirectedPath, Lid, PortNum, PortState};

use super::Hardware;
use crate::Behaviour;
use crate::packet::{Packet, queue_pair_number};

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
        let queue_pair = packet.queue_pair();
        if packet.destination_queue_pair != queue_pair_number(queue_pair) {
            None
        } else if packet.is_directed() {
            self.route_directed(from, packet)
        } else {
            self.route_by_lid(from, packet.destination, queue_pair)
        }
    }

    fn route_directed(&self, from: PortRef, packet: &mut Packet) -> Option<Route> {
        let mut smp = packet.smp();
        // Routes with a LID-routed part are not simulated.
        if !packet.is_local() && [packet.destination, smp.dr_slid(), smp.dr_dlid()] != [Lid::PERMISSIVE; 3] {
            return None;
        }
        let header = smp.header();
        let (entry, hop_pointer) = if header.returning() {
            (self.follow(from, smp.return_path().exits().iter().rev())?.0, 0)
        } else {
            let (entry, entries) = self.follow(from, smp.initial_path().exits().iter())?;
            smp.set_return_path(&entries);
            (entry, header.hop_count() + 1)
        };
        smp.edit_header(|header| {
            header.set_hop_pointer(hop_pointer);
        });
        packet.mad = smp.0;
        Some(Route { entry, hops: header.hop_count().into() })
    }

    /// The last entry port, and the numbers of all of them.
    fn follow<'a>(&self, from: PortRef, exits: impl Iterator<Item = &'a PortNum>) -> Option<(PortRef, DirectedPath)> {
        let (mut at, mut entries) = (from, DirectedPath::LOCAL);
        for &exit in exits {
            let forwards =
                self.topology.node(at.node).is_switch() && self.device(at.node).behaviour != Behaviour::Silent;
            if !forwards && entries.hop_count() > 0 {
                return None;
            }
            at = self.cross(at.node.port(exit), QueuePair::Smi)?;
            entries = entries.then(at.number)?;
        }
        Some((at, entries))
    }

    fn route_by_lid(&self, from: PortRef, lid: Lid, queue_pair: QueuePair) -> Option<Route> {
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
            at = self.cross(at.node.port(exit), queue_pair)?;
        }
        None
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
