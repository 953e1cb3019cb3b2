//! How an end port turns an address into a packet's headers, and back.

use weft_fabric::PortRef;
use weft_mad::transport::{Address, GlobalRoute, QueuePair};
use weft_mad::{Gid, Guid, Lid, MAD_SIZE, PKey, PortState, Sl};

use super::Hardware;
use crate::VPortRef;
use crate::packet::{
    GlobalRouteHeader, Headers, OutboundMad, Packet, header_of, is_pma_request, queue_pair_number, queue_pair_of,
};

/// The well-known GUID that addresses whichever port runs the SA.
pub(crate) const SA_WELL_KNOWN_GUID: Guid = Guid(0x0200_0000_0000_0002);
/// The kernel reports this hop limit for every received packet, so that a reply can always get back.
const REPLY_HOP_LIMIT: u8 = 0xff;

impl Hardware {
    /// `None` for an empty slot.
    pub(crate) fn gid(&self, at: impl Into<VPortRef>, index: u8) -> Option<Gid> {
        let at = at.into();
        let guid = if at.is_physical() {
            self.guid_slots(at.port).nth(index.into())?
        } else {
            self.vport(at).filter(|_| index == 0)?.config.guid
        };
        (guid.0 != 0).then(|| Gid::new(self.info(at.port).subnet_prefix(), guid))
    }

    /// `None` if the packet is lost at once: a wrong queue pair for its class, an index beyond a table, or a virtual
    /// port that is not Active.
    pub(crate) fn packet_for(&self, &OutboundMad { from, queue_pair, to, mad }: &OutboundMad) -> Option<Box<Packet>> {
        // Only a PMA may listen on another queue pair.
        let may_be_heard = to.queue_pair_number == queue_pair_number(queue_pair) || is_pma_request(&mad);
        if queue_pair != queue_pair_of(header_of(&mad).class()) || !may_be_heard {
            return None;
        }
        let info = self.info(from.port);
        let source = match to.lid {
            _ if !from.is_physical() => {
                self.lid_of(from.port, self.vport(from).filter(|vport| vport.state == PortState::Active)?)
            }
            Lid::PERMISSIVE => Lid::PERMISSIVE,
            _ => Lid(info.lid().0 | u16::from(to.path_bits) & (info.lmc().lid_count() - 1)),
        };
        let pkey = match queue_pair {
            QueuePair::Smi => PKey::DEFAULT_FULL,
            QueuePair::Gsi => *self.pkeys(from).get(usize::from(to.pkey_index))?,
        };
        let global = match to.global_route {
            None => None,
            Some(route) => Some(GlobalRouteHeader {
                source: self.forged_gids.get(&from).copied().or(self.gid(from, route.local_gid_index))?,
                destination: Gid(route.remote_gid),
                traffic_class: route.traffic_class,
                flow_label: route.flow_label & 0xf_ffff,
            }),
        };
        let service_level = Sl(to.service_level.0 & 0xf);
        let Address { lid: destination, queue_pair_number, .. } = to;
        let headers =
            Headers { source, destination, queue_pair_number, service_level, pkey, global, payload_size: MAD_SIZE };
        Some(Box::new(Packet { headers, mad, origin: None }))
    }

    /// Whether the packet's destination LID is that of the end port, or of one of its Active virtual ports.
    pub(super) fn is_destination(&self, port: PortRef, headers: &Headers) -> bool {
        self.has_lid(port, headers.destination)
            || !headers.is_smp() && self.vports_with_lid(port, headers.destination).next().is_some()
    }

    /// The physical or virtual port that gets a packet which has reached the end port `port`.
    ///
    /// Where ports share the LID, the GRH decides. A virtual port gets no packet without one.
    pub(crate) fn receiver(&self, port: PortRef, headers: &Headers) -> Option<VPortRef> {
        let lid = headers.destination;
        if self.vport_table(port).is_none() || headers.is_smp() || !lid.is_unicast() {
            return Some(port.into());
        }
        let physical = self.has_lid(port, lid).then(|| port.into());
        let Some(GlobalRouteHeader { destination: gid, .. }) = headers.global else { return physical };
        let candidates = || physical.into_iter().chain(self.vports_with_lid(port, lid));
        let owner = candidates().find(|&at| self.gid_index(at, gid).is_some());
        owner.or_else(|| candidates().find(|&at| self.forges(at, gid))).or(physical)
    }

    /// Like [`Self::admit`], for what only a physical port has: its PMA, or a real kernel.
    pub(crate) fn admit_to_physical(&mut self, port: PortRef, headers: &Headers) -> Option<Address> {
        let at = self.receiver(port, headers).filter(|at| at.is_physical())?;
        self.admit(at, headers)
    }

    /// The sender's address as the receiver `at` reports it. `None` if the P_Key or the GID check drops the packet.
    pub(crate) fn admit(&mut self, at: VPortRef, headers: &Headers) -> Option<Address> {
        let pkey_index =
            if headers.is_smp() { Some(0) } else { self.pkeys(at).iter().position(|own| own.admits(headers.pkey)) };
        let Some(pkey_index) = pkey_index else {
            if at.is_physical() {
                let info = self.info_mut(at.port);
                info.set_p_key_violations(info.p_key_violations().saturating_add(1));
            }
            self.report_bad_p_key(at, headers);
            return None;
        };
        let global_route = match headers.global {
            None => None,
            Some(header) => Some(GlobalRoute {
                remote_gid: header.source.0,
                local_gid_index: self
                    .gid_index(at, header.destination)
                    .or(self.forges(at, header.destination).then_some(0))?,
                hop_limit: REPLY_HOP_LIMIT,
                traffic_class: header.traffic_class,
                flow_label: header.flow_label,
            }),
        };
        let has_path_bits = at.is_physical() && headers.destination != Lid::PERMISSIVE;
        let path_mask = if has_path_bits { self.info(at.port).lmc().lid_count() - 1 } else { 0 };
        Some(Address {
            lid: headers.source,
            queue_pair_number: queue_pair_number(if headers.is_smp() { QueuePair::Smi } else { QueuePair::Gsi }),
            service_level: headers.service_level,
            path_bits: (headers.destination.0 & path_mask) as u8,
            pkey_index: pkey_index as u16,
            global_route,
        })
    }

    fn forges(&self, at: VPortRef, gid: Gid) -> bool {
        self.forged_gids.get(&at) == Some(&gid)
    }

    fn gid_index(&self, at: VPortRef, gid: Gid) -> Option<u8> {
        let port = at.port;
        match gid.guid() {
            _ if gid.is_multicast() => Some(0),
            _ if !at.is_physical() => (self.gid(at, 0) == Some(gid)).then_some(0),
            SA_WELL_KNOWN_GUID => Some(0),
            guid if guid.0 == 0 || gid.prefix() != self.info(port).subnet_prefix() => None,
            guid => self.guid_slots(port).position(|own| own == guid).map(|index| index as u8),
        }
    }
}
