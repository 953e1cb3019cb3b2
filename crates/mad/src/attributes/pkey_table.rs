//! The P_KeyTable attribute (IBA 14.2.5.7). The modifier is the block number, and a switch's port in its upper half.

use crate::{PAYLOAD_SIZE, PKey, Payload, PortNum};

/// 32 slots of a port's P_Key table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PKeyBlock(pub Payload);

impl PKeyBlock {
    pub const SLOTS: usize = PAYLOAD_SIZE / 2;

    pub fn from_keys(keys: [PKey; Self::SLOTS]) -> Self {
        Self(std::array::from_fn(|byte| keys[byte / 2].0.to_be_bytes()[byte % 2]))
    }

    /// One block of the table `keys`. Slots beyond the end of `keys` are empty.
    pub fn of_table(keys: &[PKey], block: usize) -> Self {
        Self::from_keys(std::array::from_fn(|slot| keys.get(block * Self::SLOTS + slot).copied().unwrap_or_default()))
    }

    pub fn modifier(external_port: PortNum, block: u16) -> u32 {
        u32::from(external_port.0) << 16 | u32::from(block)
    }

    pub fn keys(&self) -> [PKey; Self::SLOTS] {
        std::array::from_fn(|slot| PKey(u16::from_be_bytes([self.0[2 * slot], self.0[2 * slot + 1]])))
    }
}
