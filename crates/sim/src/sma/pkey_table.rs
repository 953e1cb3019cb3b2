//! Gets and Sets of P_KeyTable.

use weft_fabric::PortRef;
use weft_mad::{PKey, PKeyBlock, Status};

use super::{Sma, require};

impl Sma<'_> {
    pub(super) fn pkey_block(&self, modifier: u32) -> Result<PKeyBlock, Status> {
        let (port, first_slot) = self.pkey_slots(modifier)?;
        let keys = self.hardware.pkeys(port);
        Ok(PKeyBlock::from_keys(std::array::from_fn(|slot| keys.get(first_slot + slot).copied().unwrap_or_default())))
    }

    /// Slots beyond the table's capacity are dropped.
    pub(super) fn set_pkey_block(&mut self, modifier: u32, block: &PKeyBlock) -> Result<(), Status> {
        let (port, first_slot) = self.pkey_slots(modifier)?;
        let slots = first_slot..first_slot + PKeyBlock::SLOTS;
        let mut keys = self.hardware.pkeys(port).to_vec();
        keys.resize(keys.len().max(slots.end), PKey::default());
        keys[slots].copy_from_slice(&block.keys());
        keys.truncate(self.hardware.pkey_capacity(port));
        self.hardware.memory_mut(port).pkeys = Some(keys.into());
        Ok(())
    }

    /// The port that a modifier names, and the first slot of its block.
    fn pkey_slots(&self, modifier: u32) -> Result<(PortRef, usize), Status> {
        let port = self.table_owner((modifier >> 16) as u8)?;
        let first_slot = usize::from(modifier as u16) * PKeyBlock::SLOTS;
        require(first_slot < self.hardware.pkey_capacity(port))?;
        Ok((port, first_slot))
    }
}
