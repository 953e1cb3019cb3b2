//! One MAD on its way, with what its transport headers would say.

use weft_mad::transport::QueuePair;
use weft_mad::{AttributeId, Lid, MAD_SIZE, MadHeader, ManagementClass, Method, ServiceLevel, Smp};

#[derive(Clone, Debug)]
pub struct Packet {
    pub mad: [u8; MAD_SIZE],
    pub source: Lid,
    pub destination: Lid,
    pub destination_queue_pair: u32,
    pub service_level: ServiceLevel,
}

pub fn queue_pair_number(queue_pair: QueuePair) -> u32 {
    match queue_pair {
        QueuePair::Smi => 0,
        QueuePair::Gsi => 1,
    }
}

impl Packet {
    pub fn header(&self) -> MadHeader {
        self.smp().header()
    }

    pub fn smp(&self) -> Smp {
        Smp(self.mad)
    }

    pub fn queue_pair(&self) -> QueuePair {
        if self.header().class().is_subnet_management() { QueuePair::Smi } else { QueuePair::Gsi }
    }

    pub fn is_directed(&self) -> bool {
        self.header().class() == ManagementClass::DirectedRoute
    }

    /// A directed route without hops, which the driver handles without the wire.
    pub fn is_local(&self) -> bool {
        self.is_directed() && self.header().hop_count() == 0
    }

    /// SMInfo and traps are for a manager.
    pub fn is_sma_request(&self) -> bool {
        let header = self.header();
        let is_request = !header.method().is_response() && header.method() != Method::Trap;
        header.class().is_subnet_management() && is_request && header.attribute() != AttributeId::SmInfo
    }

    /// Carries `mad` back to the sender.
    pub fn reply(&self, mad: [u8; MAD_SIZE]) -> Box<Self> {
        Box::new(Self { mad, source: self.destination, destination: self.source, ..*self })
    }
}
