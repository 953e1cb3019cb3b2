//! A port's SL-to-VL and VL arbitration tables. They take memory only once they are written.

use weft_fabric::PortRef;
use weft_mad::{PAYLOAD_SIZE, Payload, PortNum, Sl};

use super::Hardware;

/// An SL-to-VL table: four bits for each of the 16 SLs.
pub(crate) type SlToVlMap = [u8; 8];
/// A VL arbitration table: two low-priority blocks, then two high-priority blocks. An entry is a VL and its weight.
pub(crate) type VlArbitration = [Payload; 4];

/// A data packet whose SL maps to VL15 is dropped.
const VL15: u8 = 15;
const POWER_ON_WEIGHT: u8 = 4;

impl Hardware {
    /// `ingress` is port 0 unless the node is a switch.
    pub(crate) fn sl_to_vl(&self, ingress: PortNum, egress: PortRef) -> SlToVlMap {
        self.memory(egress)
            .sl_to_vl_tables
            .get(ingress.index())
            .copied()
            .unwrap_or_else(|| self.power_on_sl_to_vl(egress))
    }

    pub(crate) fn set_sl_to_vl(&mut self, ingress: PortNum, egress: PortRef, map: SlToVlMap) {
        if self.memory(egress).sl_to_vl_tables.is_empty() {
            let node = self.topology.node(egress.node);
            let ingress_count = if node.is_switch() { usize::from(node.info.port_count()) + 1 } else { 1 };
            self.memory_mut(egress).sl_to_vl_tables = vec![self.power_on_sl_to_vl(egress); ingress_count].into();
        }
        self.memory_mut(egress).sl_to_vl_tables[ingress.index()] = map;
    }

    pub(super) fn has_data_vl_for(&self, ingress: PortNum, egress: PortRef, sl: Sl) -> bool {
        let ingress = if self.topology.node(egress.node).is_switch() { ingress } else { PortNum::MANAGEMENT };
        let pair = self.sl_to_vl(ingress, egress)[usize::from(sl.0 / 2)];
        let vl = if sl.0.is_multiple_of(2) { pair >> 4 } else { pair & 0xf };
        vl != VL15
    }

    /// At power-on, all VLs have the same weight at low priority.
    pub(crate) fn vl_arbitration(&self, port: PortRef) -> VlArbitration {
        self.memory(port).vl_arbitration.as_deref().copied().unwrap_or_else(|| {
            let mut table = [[0; PAYLOAD_SIZE]; 4];
            let vls = 0..self.data_vl_count(port).min(self.info(port).vl_arbitration_low_cap());
            for (slot, vl) in table[0].chunks_mut(2).zip(vls) {
                slot.copy_from_slice(&[vl, POWER_ON_WEIGHT]);
            }
            table
        })
    }

    /// At power-on, the SLs are mapped to the VLs round-robin.
    fn power_on_sl_to_vl(&self, egress: PortRef) -> SlToVlMap {
        let vls = self.data_vl_count(egress);
        std::array::from_fn(|pair| (2 * pair as u8 % vls) << 4 | ((2 * pair as u8 + 1) % vls))
    }

    fn data_vl_count(&self, port: PortRef) -> u8 {
        (1 << (self.info(port).vl_cap().0.clamp(1, 5) - 1)).min(VL15)
    }
}
