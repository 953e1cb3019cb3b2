//! P_KeyTable. The modifier is the block number, with a switch's external port in its upper half.

use crate::{PAYLOAD_SIZE, PKey, Payload};

/// 32 slots of a port's partition table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PKeyBlock(pub Payload);

impl PKeyBlock {
    pub const SLOTS: usize = PAYLOAD_SIZE / 2;

    pub fn from_keys(keys: [PKey; Self::SLOTS]) -> Self {
        Self(std::array::from_fn(|byte| keys[byte / 2].0.to_be_bytes()[byte % 2]))
    }

    pub fn keys(&self) -> [PKey; Self::SLOTS] {
        std::array::from_fn(|slot| PKey(u16::from_be_bytes([self.0[2 * slot], self.0[2 * slot + 1]])))
    }
}
