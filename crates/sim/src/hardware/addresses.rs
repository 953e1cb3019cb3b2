//! How an end port turns an address into a packet's headers, and back.

use weft_fabric::PortRef;
use weft_mad::transport::{Address, GlobalRoute, QueuePair};
use weft_mad::{Gid, Guid, Lid, MAD_SIZE, PKey, Sl};

use super::Hardware;
use crate::packet::{
    GlobalRouteHeader, Headers, OutboundMad, Packet, header_of, is_pma_request, queue_pair_number, queue_pair_of,
};

/// The well-known GUID that addresses whichever port runs the SA.
const SA_WELL_KNOWN_GUID: Guid = Guid(0x0200_0000_0000_0002);
/// The kernel reports this hop limit for every received packet, so that a reply can always get back.
const REPLY_HOP_LIMIT: u8 = 0xff;

impl Hardware {
    /// `None` for an empty slot.
    pub(crate) fn gid(&self, port: PortRef, index: u8) -> Option<Gid> {
        let guid = self.guid_slots(port).nth(index.into()).filter(|guid| guid.0 != 0)?;
        Some(Gid::new(self.info(port).subnet_prefix(), guid))
    }

    /// `None` if the packet is lost at once: a wrong queue pair for its class, or an index beyond a table.
    pub(crate) fn packet_for(&self, &OutboundMad { port, queue_pair, to, mad }: &OutboundMad) -> Option<Box<Packet>> {
        // Only a PMA may listen on another queue pair.
        let may_be_heard = to.queue_pair_number == queue_pair_number(queue_pair) || is_pma_request(&mad);
        if queue_pair != queue_pair_of(header_of(&mad).class()) || !may_be_heard {
            return None;
        }
        let info = self.info(port);
        let source = match to.lid {
            Lid::PERMISSIVE => Lid::PERMISSIVE,
            _ => Lid(info.lid().0 | u16::from(to.path_bits) & (info.lmc().lid_count() - 1)),
        };
        let pkey = match queue_pair {
            QueuePair::Smi => PKey::DEFAULT_FULL,
            QueuePair::Gsi => *self.pkeys(port).get(usize::from(to.pkey_index))?,
        };
        let global = match to.global_route {
            None => None,
            Some(route) => Some(GlobalRouteHeader {
                source: self.gid(port, route.local_gid_index)?,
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

    /// The sender's address as the end port `port` reports it. `None` if the P_Key or the GID check drops the packet.
    pub(crate) fn admit(&mut self, port: PortRef, headers: &Headers) -> Option<Address> {
        let pkey_index =
            if headers.is_smp() { Some(0) } else { self.pkeys(port).iter().position(|own| own.admits(headers.pkey)) };
        let Some(pkey_index) = pkey_index else {
            let info = self.info_mut(port);
            info.set_p_key_violations(info.p_key_violations().saturating_add(1));
            self.report_bad_p_key(port, headers);
            return None;
        };
        let global_route = match headers.global {
            None => None,
            Some(header) => Some(GlobalRoute {
                remote_gid: header.source.0,
                local_gid_index: self.gid_index(port, header.destination)?,
                hop_limit: REPLY_HOP_LIMIT,
                traffic_class: header.traffic_class,
                flow_label: header.flow_label,
            }),
        };
        let path_mask = if headers.destination == Lid::PERMISSIVE { 0 } else { self.info(port).lmc().lid_count() - 1 };
        Some(Address {
            lid: headers.source,
            queue_pair_number: queue_pair_number(if headers.is_smp() { QueuePair::Smi } else { QueuePair::Gsi }),
            service_level: headers.service_level,
            path_bits: (headers.destination.0 & path_mask) as u8,
            pkey_index: pkey_index as u16,
            global_route,
        })
    }

    fn gid_index(&self, port: PortRef, gid: Gid) -> Option<u8> {
        match gid.guid() {
            SA_WELL_KNOWN_GUID => Some(0),
            _ if gid.is_multicast() => Some(0),
            guid if guid.0 == 0 || gid.prefix() != self.info(port).subnet_prefix() => None,
            guid => self.guid_slots(port).position(|own| own == guid).map(|index| index as u8),
        }
    }
}
