//! Follows a unicast packet to its destination, by its directed route or by the LFTs.

use weft_fabric::PortRef;
use weft_mad::transport::QueuePair;
use weft_mad::{DirectedPath, Lid, PKey, PortNum, PortState};

use super::Hardware;
use crate::Behaviour;
use crate::packet::{Packet, lid_routed_ends};

/// A packet that has made this many hops is in a loop, where its lifetime would run out.
const MAX_LID_ROUTED_HOPS: u32 = 256;

pub(crate) struct Route {
    /// The port by which the packet enters its last node.
    pub ingress: PortRef,
    pub hops: u32,
}

impl Hardware {
    /// `None` if the packet is dropped. A directed-route SMP is updated to what its receiver would see.
    pub(crate) fn route(&self, from: PortRef, packet: &mut Packet) -> Option<Route> {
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
            (Lid::PERMISSIVE, _) => Route { ingress: from, hops: 0 },
            (_, lid) => {
                self.route_by_lid(from, lid, packet).filter(|to| !has_hops || self.forwards_directed(to.ingress))?
            }
        };

        let (ingress, hop_pointer) = if header.returning() {
            (self.follow(first.ingress, smp.return_path().egress_ports().iter().rev())?.0, 0)
        } else {
            let (ingress, return_path) = self.follow(first.ingress, smp.initial_path().egress_ports().iter())?;
            smp.set_return_path(&return_path);
            (ingress, header.hop_count() + 1)
        };
        smp.edit_header(|header| {
            header.set_hop_pointer(hop_pointer);
        });
        packet.mad = smp.0;
        let hops = first.hops + u32::from(header.hop_count());
        if has_hops {
            packet.source = Lid::PERMISSIVE;
            packet.destination = Lid::PERMISSIVE;
        }
        if far_end == Lid::PERMISSIVE {
            return Some(Route { ingress, hops });
        }
        if hops > 0 && !self.forwards_directed(ingress) {
            return None;
        }
        let relay = self.topology.end_port_of(ingress);
        packet.source = self.info(relay).lid();
        packet.destination = far_end;
        self.route_by_lid(relay, far_end, packet).map(|last| Route { hops: hops + last.hops, ..last })
    }

    /// Whether the node forwards directed-route SMPs. Only a switch with working firmware does.
    fn forwards_directed(&self, at: PortRef) -> bool {
        self.topology.node(at.node).is_switch() && self.device(at.node).behaviour != Behaviour::Silent
    }

    /// Follows a directed route. Returns the last ingress port and the return path.
    fn follow<'a>(&self, from: PortRef, exits: impl Iterator<Item = &'a PortNum>) -> Option<(PortRef, DirectedPath)> {
        let mut at = from;
        let mut return_path = DirectedPath::LOCAL;
        for &egress in exits {
            if return_path.hop_count() > 0 && !self.forwards_directed(at) {
                return None;
            }
            at = self.cross(at.node.port(egress), QueuePair::Smi)?;
            return_path = return_path.then(at.number)?;
        }
        Some((at, return_path))
    }

    fn route_by_lid(&self, from: PortRef, lid: Lid, packet: &Packet) -> Option<Route> {
        if self.has_lid(from, lid) {
            return Some(Route { ingress: from, hops: 0 });
        }
        let mut at = from;
        for hops in 0..MAX_LID_ROUTED_HOPS {
            let egress = match (self.topology.node(at.node).is_switch(), hops) {
                (true, _) => Some(self.lft_entry(at.node, lid)).filter(|&egress| egress != PortNum::MANAGEMENT),
                (false, 0) => Some(at.number),
                (false, _) => None,
            };
            let Some(egress) = egress else {
                return self.has_lid(self.topology.end_port_of(at), lid).then_some(Route { ingress: at, hops });
            };
            let next = self.cross(at.node.port(egress), packet.queue_pair())?;
            if packet.queue_pair() == QueuePair::Gsi && !self.passes_data_checks(at, egress, next, packet) {
                return None;
            }
            at = next;
        }
        None
    }

    /// The SL-to-VL and P_Key checks on one hop, from `ingress` through `egress` into `next`. VL15 is exempt from them.
    fn passes_data_checks(&self, ingress: PortRef, egress: PortNum, next: PortRef, packet: &Packet) -> bool {
        let egress = ingress.node.port(egress);
        let key = packet.pkey;
        // Inbound enforcement also stops a limited member that poses as a full member.
        let covers = |own: &PKey| own.admits(key.as_full()) && (own.is_full() || !key.is_full());
        self.has_data_vl_for(ingress.number, egress, packet.service_level)
            && (!self.info(egress).enforces_outbound() || self.pkeys(egress).iter().any(|own| own.admits(key)))
            && (!self.info(next).enforces_inbound() || self.pkeys(next).iter().any(covers))
    }

    /// The far end of the link, if the packet may cross it. SMPs cross any link that is up, and others need Active.
    fn cross(&self, egress: PortRef, queue_pair: QueuePair) -> Option<PortRef> {
        if !self.topology.node(egress.node).has_port(egress.number) {
            return None;
        }
        let state = self.info(egress).state();
        let passes = if queue_pair == QueuePair::Smi { state.is_up() } else { state == PortState::Active };
        if passes { self.topology.peer(egress) } else { None }
    }
}
