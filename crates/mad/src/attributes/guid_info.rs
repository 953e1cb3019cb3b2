//! The GUIDInfo attribute (IBA 14.2.5). The modifier is the block number.

use crate::{Guid, PAYLOAD_SIZE, Payload};

/// 8 slots of a port's GUID table. The first slot of block 0 is the port GUID, and the others hold aliases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GuidBlock(pub Payload);

impl GuidBlock {
    pub const SLOTS: usize = PAYLOAD_SIZE / 8;

    pub fn from_guids(guids: [Guid; Self::SLOTS]) -> Self {
        Self(std::array::from_fn(|byte| guids[byte / 8].0.to_be_bytes()[byte % 8]))
    }

    pub fn guids(&self) -> [Guid; Self::SLOTS] {
        std::array::from_fn(|slot| Guid(u64::from_be_bytes(std::array::from_fn(|byte| self.0[8 * slot + byte]))))
    }
}
