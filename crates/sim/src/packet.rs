//! A MAD in flight, and the transport headers that it shares with any other datagram.

use weft_fabric::PortRef;
use weft_mad::transport::{Address, QueuePair};
use weft_mad::{AttributeId, Gid, Lid, MAD_SIZE, MadHeader, ManagementClass, Method, Moment, PKey, Sl, Smp};

use crate::VPortRef;

pub(crate) type Mad = [u8; MAD_SIZE];

/// A MAD that the kernel hands to a port.
pub(crate) struct OutboundMad {
    pub from: VPortRef,
    pub queue_pair: QueuePair,
    pub to: Address,
    pub mad: Mad,
}

#[derive(Clone, Debug)]
pub(crate) struct Packet {
    pub headers: Headers,
    pub mad: Mad,
    /// The end port that sent the packet, and when. `None` until it is sent.
    pub origin: Option<(PortRef, Moment)>,
}

/// The fields by which switches and end ports forward, admit or drop a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Headers {
    pub source: Lid,
    pub destination: Lid,
    /// The destination QP.
    pub queue_pair_number: u32,
    pub service_level: Sl,
    /// QP0 does not check the P_Key.
    pub pkey: PKey,
    pub global: Option<GlobalRouteHeader>,
    pub payload_size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GlobalRouteHeader {
    pub source: Gid,
    pub destination: Gid,
    pub traffic_class: u8,
    pub flow_label: u32,
}

pub(crate) fn queue_pair_number(queue_pair: QueuePair) -> u32 {
    match queue_pair {
        QueuePair::Smi => 0,
        QueuePair::Gsi => 1,
    }
}

pub(crate) fn queue_pair_of(class: ManagementClass) -> QueuePair {
    if class.is_subnet_management() { QueuePair::Smi } else { QueuePair::Gsi }
}

/// The first 256 bytes of `written`, padded with zeros if it is shorter.
pub(crate) fn padded(written: &[u8]) -> Mad {
    let mut mad = [0; MAD_SIZE];
    let length = written.len().min(MAD_SIZE);
    mad[..length].copy_from_slice(&written[..length]);
    mad
}

pub(crate) fn header_of(mad: &Mad) -> MadHeader {
    MadHeader(std::array::from_fn(|index| mad[index]))
}

/// The LIDs at the near and the far end of a directed route. Each is permissive unless that end is LID-routed.
pub(crate) fn lid_routed_ends(smp: &Smp) -> (Lid, Lid) {
    if smp.header().returning() { (smp.dr_dlid(), smp.dr_slid()) } else { (smp.dr_slid(), smp.dr_dlid()) }
}

/// Whether this is a directed-route SMP of zero hops, which the driver handles without sending it.
pub(crate) fn is_local(mad: &Mad) -> bool {
    let header = header_of(mad);
    header.class() == ManagementClass::DirectedRoute
        && header.hop_count() == 0
        && lid_routed_ends(&Smp(*mad)) == (Lid::PERMISSIVE, Lid::PERMISSIVE)
}

pub(crate) fn is_pma_request(mad: &Mad) -> bool {
    let header = header_of(mad);
    header.class() == ManagementClass::PerformanceManagement && matches!(header.method(), Method::Get | Method::Set)
}

impl Headers {
    /// SMPs travel on VL15. Everything else is data to a switch.
    pub(crate) fn is_smp(&self) -> bool {
        self.queue_pair_number == queue_pair_number(QueuePair::Smi)
    }
}

impl Packet {
    pub(crate) fn header(&self) -> MadHeader {
        header_of(&self.mad)
    }

    pub(crate) fn smp(&self) -> Smp {
        Smp(self.mad)
    }

    pub(crate) fn queue_pair(&self) -> QueuePair {
        queue_pair_of(self.header().class())
    }

    pub(crate) fn is_directed(&self) -> bool {
        self.header().class() == ManagementClass::DirectedRoute
    }

    pub(crate) fn is_local(&self) -> bool {
        is_local(&self.mad)
    }

    /// SMInfo and traps go to an SM, not to the SMA.
    pub(crate) fn is_sma_request(&self) -> bool {
        let header = self.header();
        let is_request = !header.method().is_response() && header.method() != Method::Trap;
        header.class().is_subnet_management() && is_request && header.attribute() != AttributeId::SmInfo
    }

    pub(crate) fn is_pma_request(&self) -> bool {
        is_pma_request(&self.mad)
    }

    /// The packet that carries the response `mad` back to this packet's sender.
    pub(crate) fn reply(&self, mad: Mad) -> Box<Self> {
        let Headers { source, destination, global, .. } = self.headers;
        let headers = Headers {
            source: destination,
            destination: source,
            queue_pair_number: queue_pair_number(self.queue_pair()),
            global: global.map(|it| GlobalRouteHeader { source: it.destination, destination: it.source, ..it }),
            ..self.headers
        };
        Box::new(Self { headers, mad, origin: self.origin })
    }
}
