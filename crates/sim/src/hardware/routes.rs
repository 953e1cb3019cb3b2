//! Follows a unicast packet to its destination, by its directed route or by the LFTs.

use weft_fabric::PortRef;
use weft_mad::{DirectedPath, Lid, PKey, PortNum, PortState};

use super::Hardware;
use crate::Behaviour;
use crate::packet::{Headers, Packet, lid_routed_ends};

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
        if packet.is_directed() { self.route_directed(from, packet) } else { self.route_by_lid(from, &packet.headers) }
    }

    /// A directed route may begin and end with a LID-routed part.
    fn route_directed(&self, from: PortRef, packet: &mut Packet) -> Option<Route> {
        let mut smp = packet.smp();
        let header = smp.header();
        let (near_end, far_end) = lid_routed_ends(&smp);
        let has_hops = header.hop_count() > 0;
        let first = match (near_end, packet.headers.destination) {
            (Lid::PERMISSIVE, lid) if has_hops && lid != Lid::PERMISSIVE => return None,
            (Lid::PERMISSIVE, _) => Route { ingress: from, hops: 0 },
            _ => {
                self.route_by_lid(from, &packet.headers).filter(|to| !has_hops || self.forwards_directed(to.ingress))?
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
            packet.headers.source = Lid::PERMISSIVE;
            packet.headers.destination = Lid::PERMISSIVE;
        }
        if far_end == Lid::PERMISSIVE {
            return Some(Route { ingress, hops });
        }
        if hops > 0 && !self.forwards_directed(ingress) {
            return None;
        }
        let relay = self.topology.end_port_of(ingress);
        packet.headers.source = self.info(relay).lid();
        packet.headers.destination = far_end;
        self.route_by_lid(relay, &packet.headers).map(|last| Route { hops: hops + last.hops, ..last })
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
            at = self.cross(at.node.port(egress), PortState::is_up)?;
            return_path = return_path.then(at.number)?;
        }
        Some((at, return_path))
    }

    pub(crate) fn route_by_lid(&self, from: PortRef, headers: &Headers) -> Option<Route> {
        let lid = headers.destination;
        // SMPs cross any link that is up, and others need Active.
        let is_open = |state: PortState| if headers.is_smp() { state.is_up() } else { state == PortState::Active };
        if self.is_destination(from, headers) {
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
                return self
                    .is_destination(self.topology.end_port_of(at), headers)
                    .then_some(Route { ingress: at, hops });
            };
            let next = self.cross(at.node.port(egress), is_open)?;
            if !headers.is_smp() && !self.passes_data_checks(at, egress, next, headers) {
                return None;
            }
            at = next;
        }
        None
    }

    /// The MTU, SL-to-VL and P_Key checks on one hop, from `ingress` through `egress` into `next`. VL15 is exempt.
    pub(crate) fn passes_data_checks(
        &self,
        ingress: PortRef,
        egress: PortNum,
        next: PortRef,
        headers: &Headers,
    ) -> bool {
        let egress = ingress.node.port(egress);
        let key = headers.pkey;
        // Inbound enforcement also stops a limited member that poses as a full member.
        let covers = |own: &PKey| own.admits(key.as_full()) && (own.is_full() || !key.is_full());
        self.info(egress).neighbor_mtu().bytes().is_none_or(|mtu| headers.payload_size <= mtu as usize)
            && self.has_data_vl_for(ingress.number, egress, headers.service_level)
            && (!self.info(egress).enforces_outbound() || self.pkeys(egress).iter().any(|own| own.admits(key)))
            && (!self.info(next).enforces_inbound() || self.pkeys(next).iter().any(covers))
    }

    /// The far end of the link, if the port's state lets a packet cross it.
    fn cross(&self, egress: PortRef, is_open: impl Fn(PortState) -> bool) -> Option<PortRef> {
        let passes = self.topology.node(egress.node).has_port(egress.number) && is_open(self.info(egress).state());
        if passes { self.topology.peer(egress) } else { None }
    }
}
