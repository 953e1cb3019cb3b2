//! SLtoVLMappingTable and VLArbitrationTable.

use weft_fabric::PortRef;
use weft_mad::{CapabilityMask, PAYLOAD_SIZE, Payload, PortNum, Status};

use super::{Sma, require};

const ALL_EXITS: u32 = 1 << 16;
const ALL_ENTRIES: u32 = 1 << 17;
const ENTRIES_PER_BLOCK: usize = PAYLOAD_SIZE / 2;

impl Sma<'_> {
    /// A modifier with wildcards reads the pair of ports that it names.
    pub(super) fn lane_map(&self, modifier: u32) -> Result<Payload, Status> {
        let (entry, exit) = self.mapped_ports(modifier)?;
        let map = self.hardware.lane_map(entry, exit);
        Ok(std::array::from_fn(|byte| map.get(byte).copied().unwrap_or(0)))
    }

    pub(super) fn set_lane_map(&mut self, modifier: u32, payload: &Payload) -> Result<(), Status> {
        let (entry, exit) = self.mapped_ports(modifier)?;
        let wildcards = if self.is_switch() { modifier } else { 0 };
        let port_count = self.hardware.topology.node(exit.node).info.port_count();
        let ports = |wildcard: u32, named: PortNum| {
            (if wildcards & wildcard == 0 { named.0..=named.0 } else { 0..=port_count }).map(PortNum)
        };
        for number in ports(ALL_EXITS, exit.number) {
            for entry in ports(ALL_ENTRIES, entry) {
                self.hardware.set_lane_map(entry, exit.node.port(number), std::array::from_fn(|byte| payload[byte]));
            }
        }
        Ok(())
    }

    pub(super) fn arbitration_block(&self, modifier: u32) -> Result<Payload, Status> {
        let (port, block, _) = self.arbitration_entries(modifier)?;
        Ok(self.hardware.arbitration(port)[block])
    }

    /// Entries beyond the table's capacity are dropped.
    pub(super) fn set_arbitration_block(&mut self, modifier: u32, payload: &Payload) -> Result<(), Status> {
        let (port, block, entries) = self.arbitration_entries(modifier)?;
        let mut table = self.hardware.arbitration(port);
        for (slot, entry) in table[block].chunks_mut(2).zip(payload.chunks(2)).take(entries) {
            slot.copy_from_slice(&[entry[0] & 0xf, entry[1]]);
        }
        self.hardware.memory_mut(port).arbitration = Some(Box::new(table));
        Ok(())
    }

    /// The entry and the exit that a modifier names.
    fn mapped_ports(&self, modifier: u32) -> Result<(PortNum, PortRef), Status> {
        if !self.has_capability(CapabilityMask::SL_MAPPING) {
            return Err(Status::UNSUPPORTED_ATTRIBUTE);
        }
        if !self.is_switch() {
            return Ok((PortNum::MANAGEMENT, self.entry));
        }
        require(modifier & (ALL_EXITS | ALL_ENTRIES) == 0 || self.switch_info()?.optimized_sl_to_vl())?;
        Ok((self.table_owner((modifier >> 8) as u8)?.number, self.table_owner(modifier as u8)?))
    }

    /// The port that a modifier names, the index of its block, and how many entries the table has from there on.
    fn arbitration_entries(&self, modifier: u32) -> Result<(PortRef, usize, usize), Status> {
        let port = self.table_owner(modifier as u8)?;
        let (info, number) = (self.hardware.info(port), (modifier >> 16) as usize);
        require((1..=4).contains(&number) && !self.hardware.is_base_port0(port))?;
        let capacity = if number <= 2 { info.vl_arbitration_low_cap() } else { info.vl_arbitration_high_cap() };
        let entries = usize::from(capacity).saturating_sub((number - 1) % 2 * ENTRIES_PER_BLOCK);
        require(entries > 0)?;
        Ok((port, number - 1, entries))
    }
}
