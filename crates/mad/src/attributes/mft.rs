//! The MulticastForwardingTable attribute: one block of an MFT. The modifier is an [`MftCell`].

use crate::{Lid, PAYLOAD_SIZE, Payload, PortNum};

/// The part of a switch's MFT that one SMP carries: 32 MLIDs by 16 ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MftCell {
    /// Which 32 MLIDs, from 0 to 511.
    pub block: u16,
    /// The index of the group of 16 ports, from 0 to 15.
    pub position: u8,
}

impl MftCell {
    pub const PORTS: u8 = 16;

    pub fn of(mlid: Lid, port: PortNum) -> Self {
        Self { block: MftBlock::number_of(mlid), position: port.0 / Self::PORTS }
    }

    /// The cells of one block, on a switch with this many external ports.
    pub fn across(block: u16, port_count: u8) -> impl Iterator<Item = Self> + Clone {
        (0..=port_count / Self::PORTS).map(move |position| Self { block, position })
    }

    pub fn from_modifier(modifier: u32) -> Self {
        Self { block: modifier as u16 & 0x1ff, position: (modifier >> 28) as u8 }
    }

    pub fn modifier(self) -> u32 {
        u32::from(self.position) << 28 | u32::from(self.block)
    }

    pub fn first_mlid(self) -> Lid {
        Lid(Lid::MIN_MULTICAST.0 + (self.block & 0x1ff) * MftBlock::MLIDS)
    }

    pub fn last_mlid(self) -> Lid {
        Lid(self.first_mlid().0 + (MftBlock::MLIDS - 1)).min(Lid::MAX_MULTICAST)
    }
}

/// For each of 32 MLIDs, a mask of 16 ports whose least significant bit is the lowest port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MftBlock(pub Payload);

impl MftBlock {
    pub const MLIDS: u16 = PAYLOAD_SIZE as u16 / 2;
    pub const EMPTY: Self = Self([0; PAYLOAD_SIZE]);

    pub fn number_of(mlid: Lid) -> u16 {
        mlid.0.saturating_sub(Lid::MIN_MULTICAST.0) / Self::MLIDS
    }

    pub fn mask(&self, mlid: Lid) -> u16 {
        let at = 2 * usize::from(mlid.0 % Self::MLIDS);
        u16::from_be_bytes([self.0[at], self.0[at + 1]])
    }

    pub fn set_mask(&mut self, mlid: Lid, mask: u16) {
        self.0[2 * usize::from(mlid.0 % Self::MLIDS)..][..2].copy_from_slice(&mask.to_be_bytes());
    }
}
