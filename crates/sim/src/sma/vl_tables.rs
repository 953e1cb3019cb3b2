//! Gets and Sets of SLtoVLMappingTable and VLArbitrationTable.

use weft_fabric::PortRef;
use weft_mad::{CapabilityMask, PAYLOAD_SIZE, Payload, PortNum, Status};

use super::{Sma, require};

const ALL_EGRESS_PORTS: u32 = 1 << 16;
const ALL_INGRESS_PORTS: u32 = 1 << 17;
const ENTRIES_PER_BLOCK: usize = PAYLOAD_SIZE / 2;

impl Sma<'_> {
    /// A Get ignores the modifier's wildcard bits, and reads the pair of ports that the modifier names.
    pub(super) fn sl_to_vl(&self, modifier: u32) -> Result<Payload, Status> {
        let (ingress, egress) = self.mapped_ports(modifier)?;
        let map = self.hardware.sl_to_vl(ingress, egress);
        Ok(std::array::from_fn(|byte| map.get(byte).copied().unwrap_or(0)))
    }

    pub(super) fn set_sl_to_vl(&mut self, modifier: u32, payload: &Payload) -> Result<(), Status> {
        let (ingress, egress) = self.mapped_ports(modifier)?;
        let wildcards = if self.is_switch() { modifier } else { 0 };
        let port_count = self.hardware.topology.node(egress.node).info.port_count();
        let ports = |wildcard: u32, named: PortNum| {
            (if wildcards & wildcard == 0 { named.0..=named.0 } else { 0..=port_count }).map(PortNum)
        };
        for number in ports(ALL_EGRESS_PORTS, egress.number) {
            for ingress in ports(ALL_INGRESS_PORTS, ingress) {
                self.hardware.set_sl_to_vl(
                    ingress,
                    egress.node.port(number),
                    std::array::from_fn(|byte| payload[byte]),
                );
            }
        }
        Ok(())
    }

    pub(super) fn vl_arbitration_block(&self, modifier: u32) -> Result<Payload, Status> {
        let (port, block, _) = self.vl_arbitration_entries(modifier)?;
        Ok(self.hardware.vl_arbitration(port)[block])
    }

    /// Entries beyond the table's capacity are dropped.
    pub(super) fn set_vl_arbitration_block(&mut self, modifier: u32, payload: &Payload) -> Result<(), Status> {
        let (port, block, entries) = self.vl_arbitration_entries(modifier)?;
        let mut table = self.hardware.vl_arbitration(port);
        for (slot, written) in table[block].chunks_mut(2).zip(payload.chunks(2)).take(entries) {
            slot.copy_from_slice(&[written[0] & 0xf, written[1]]);
        }
        self.hardware.memory_mut(port).vl_arbitration = Some(Box::new(table));
        Ok(())
    }

    /// The ingress and egress ports that a modifier names.
    fn mapped_ports(&self, modifier: u32) -> Result<(PortNum, PortRef), Status> {
        if !self.has_capability(CapabilityMask::SL_MAPPING) {
            return Err(Status::UNSUPPORTED_ATTRIBUTE);
        }
        if !self.is_switch() {
            return Ok((PortNum::MANAGEMENT, self.ingress));
        }
        require(modifier & (ALL_EGRESS_PORTS | ALL_INGRESS_PORTS) == 0 || self.switch_info()?.optimized_sl_to_vl())?;
        Ok((self.table_owner((modifier >> 8) as u8)?.number, self.table_owner(modifier as u8)?))
    }

    /// The port that a modifier names, the index of its block, and how many entries the table has from there on.
    fn vl_arbitration_entries(&self, modifier: u32) -> Result<(PortRef, usize, usize), Status> {
        let port = self.table_owner(modifier as u8)?;
        let info = self.hardware.info(port);
        let number = (modifier >> 16) as usize;
        require((1..=4).contains(&number) && !self.hardware.is_base_port0(port))?;
        let capacity = if number <= 2 { info.vl_arbitration_low_cap() } else { info.vl_arbitration_high_cap() };
        let entries = usize::from(capacity).saturating_sub((number - 1) % 2 * ENTRIES_PER_BLOCK);
        require(entries > 0)?;
        Ok((port, number - 1, entries))
    }
}
