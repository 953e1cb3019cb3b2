//! Gets and Sets of P_Key tables.

use weft_mad::{PKey, PKeyBlock, Status};

use super::{Sma, require};
use crate::VPortRef;

impl Sma<'_> {
    pub(super) fn pkey_block(&self, modifier: u32) -> Result<PKeyBlock, Status> {
        self.read_pkey_block(self.table_owner((modifier >> 16) as u8)?.into(), modifier as u16)
    }

    pub(super) fn set_pkey_block(&mut self, modifier: u32, keys: &PKeyBlock) -> Result<(), Status> {
        self.write_pkey_block(self.table_owner((modifier >> 16) as u8)?.into(), modifier as u16, keys)
    }

    pub(super) fn read_pkey_block(&self, at: VPortRef, block: u16) -> Result<PKeyBlock, Status> {
        let first_slot = self.first_pkey_slot(at, block)?;
        let keys = self.hardware.pkeys(at);
        Ok(PKeyBlock::from_keys(std::array::from_fn(|slot| keys.get(first_slot + slot).copied().unwrap_or_default())))
    }

    /// Slots beyond the table's capacity are dropped.
    pub(super) fn write_pkey_block(&mut self, at: VPortRef, block: u16, written: &PKeyBlock) -> Result<(), Status> {
        let first_slot = self.first_pkey_slot(at, block)?;
        let slots = first_slot..first_slot + PKeyBlock::SLOTS;
        let mut keys = self.hardware.pkeys(at).to_vec();
        keys.resize(keys.len().max(slots.end), PKey::default());
        keys[slots].copy_from_slice(&written.keys());
        keys.truncate(self.hardware.pkey_capacity(at));
        self.hardware.set_pkeys(at, keys.into());
        Ok(())
    }

    fn first_pkey_slot(&self, at: VPortRef, block: u16) -> Result<usize, Status> {
        let first_slot = usize::from(block) * PKeyBlock::SLOTS;
        require(first_slot < self.hardware.pkey_capacity(at))?;
        Ok(first_slot)
    }
}
