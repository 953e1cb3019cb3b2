//! Mellanox's ExtendedPortInfo, which managers and diagnostic tools read from the devices that they know to have it.

use weft_mad::{AttributeId, PAYLOAD_SIZE, Payload, Status};

use super::{Sma, require};

pub const EXTENDED_PORT_INFO: AttributeId = AttributeId::Other(0xff90);
/// Mellanox, and Bull with its devices of the same make.
const VENDORS: [u32; 2] = [0x02c9, 0x119f];
const SPEEDS_ENABLED: usize = 11;

impl Sma<'_> {
    /// It tells only of FDR10, which no simulated port supports.
    pub(super) fn extended_port_info(&self, modifier: u32) -> Result<Payload, Status> {
        if !VENDORS.contains(&self.hardware.topology.node(self.entry.node).info.vendor_id()) {
            return Err(Status::UNSUPPORTED_ATTRIBUTE);
        }
        self.table_owner(modifier as u8).map(|_| [0; PAYLOAD_SIZE])
    }

    pub(super) fn set_extended_port_info(&self, modifier: u32, wanted: &Payload) -> Result<(), Status> {
        self.extended_port_info(modifier)?;
        require(wanted[SPEEDS_ENABLED] == 0)
    }
}
