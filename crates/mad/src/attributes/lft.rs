//! The LinearForwardingTable attribute: one block of an LFT. The modifier is the block number.

use crate::{Lid, PAYLOAD_SIZE, Payload, PortNum};
use serde::{Deserialize, Serialize};

wire_newtype! {
    /// Which 64 LIDs a [`LftBlock`] is for.
    BlockNum(u16), "{}"
}

impl BlockNum {
    pub fn of(lid: Lid) -> Self {
        Self(lid.0 / PAYLOAD_SIZE as u16)
    }

    pub fn lids(self) -> impl Iterator<Item = Lid> {
        let size = PAYLOAD_SIZE as u16;
        (0..size).map(move |offset| Lid(self.0.wrapping_mul(size) | offset))
    }

    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A switch's egress ports for 64 consecutive LIDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LftBlock(#[serde(with = "serde_bytes")] pub Payload);

impl LftBlock {
    pub const EMPTY: Self = Self([PortNum::NONE.0; PAYLOAD_SIZE]);

    #[inline]
    pub fn port(&self, lid: Lid) -> PortNum {
        PortNum(self.0[lid.index() % PAYLOAD_SIZE])
    }

    #[inline]
    pub fn set_port(&mut self, lid: Lid, port: PortNum) {
        self.0[lid.index() % PAYLOAD_SIZE] = port.0;
    }
}
