//! A port's SL-to-VL and VL arbitration tables. They take memory only once they are written.

use weft_fabric::PortRef;
use weft_mad::{PAYLOAD_SIZE, Payload, PortNum, Sl};

use super::Hardware;

/// Four bits for each of the 16 service levels.
pub type LaneMap = [u8; 8];
/// Low priority in two blocks, then high priority in two. Each entry is a lane and its weight.
pub type Arbitration = [Payload; 4];

/// A data packet that is mapped to it is dropped.
const MANAGEMENT_LANE: u8 = 15;
const POWER_ON_WEIGHT: u8 = 4;

impl Hardware {
    /// For packets that come in by `entry`, which is port 0 unless the node is a switch.
    pub fn lane_map(&self, entry: PortNum, exit: PortRef) -> LaneMap {
        self.memory(exit).lane_maps.get(entry.index()).copied().unwrap_or_else(|| self.power_on_lane_map(exit))
    }

    pub fn set_lane_map(&mut self, entry: PortNum, exit: PortRef, map: LaneMap) {
        if self.memory(exit).lane_maps.is_empty() {
            let node = self.topology.node(exit.node);
            let entries = if node.is_switch() { usize::from(node.info.port_count()) + 1 } else { 1 };
            self.memory_mut(exit).lane_maps = vec![self.power_on_lane_map(exit); entries].into();
        }
        self.memory_mut(exit).lane_maps[entry.index()] = map;
    }

    pub(super) fn has_lane_for(&self, entry: PortNum, exit: PortRef, level: Sl) -> bool {
        let entry = if self.topology.node(exit.node).is_switch() { entry } else { PortNum::MANAGEMENT };
        let pair = self.lane_map(entry, exit)[usize::from(level.0 / 2)];
        (if level.0.is_multiple_of(2) { pair >> 4 } else { pair & 0xf }) != MANAGEMENT_LANE
    }

    /// At power-on, the lanes take turns at low priority.
    pub fn arbitration(&self, port: PortRef) -> Arbitration {
        self.memory(port).arbitration.as_deref().copied().unwrap_or_else(|| {
            let mut table = [[0; PAYLOAD_SIZE]; 4];
            let lanes = 0..self.lane_count(port).min(self.info(port).vl_arbitration_low_cap());
            for (entry, lane) in table[0].chunks_mut(2).zip(lanes) {
                entry.copy_from_slice(&[lane, POWER_ON_WEIGHT]);
            }
            table
        })
    }

    /// The levels are dealt out over the lanes.
    fn power_on_lane_map(&self, exit: PortRef) -> LaneMap {
        let lanes = self.lane_count(exit);
        std::array::from_fn(|pair| (2 * pair as u8 % lanes) << 4 | ((2 * pair as u8 + 1) % lanes))
    }

    fn lane_count(&self, port: PortRef) -> u8 {
        (1 << (self.info(port).vl_cap().0.clamp(1, 5) - 1)).min(MANAGEMENT_LANE)
    }
}
