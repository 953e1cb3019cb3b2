//! Gets and Sets of GUIDInfo.

use weft_mad::{Guid, GuidBlock, Status};

use super::{Sma, require};

impl Sma<'_> {
    pub(super) fn guid_block(&self, modifier: u32) -> Result<GuidBlock, Status> {
        let mut guids = self.hardware.guid_slots(self.end_port()).skip(self.first_guid_slot(modifier)?);
        Ok(GuidBlock::from_guids(std::array::from_fn(|_| guids.next().unwrap_or_default())))
    }

    /// Writes to the port GUID's slot, and to slots beyond GUIDCap, are ignored.
    pub(super) fn set_guid_block(&mut self, modifier: u32, block: &GuidBlock) -> Result<(), Status> {
        let port = self.end_port();
        let first_slot = self.first_guid_slot(modifier)?;
        let mut guids: Vec<Guid> = self.hardware.guid_slots(port).collect();
        guids.resize(guids.len().max(first_slot + GuidBlock::SLOTS), Guid::default());
        guids[first_slot..][..GuidBlock::SLOTS].copy_from_slice(&block.guids());
        guids.truncate(self.hardware.info(port).guid_cap().into());
        self.hardware.memory_mut(port).aliases = guids[1..].into();
        Ok(())
    }

    fn first_guid_slot(&self, modifier: u32) -> Result<usize, Status> {
        let first_slot = (modifier as usize).saturating_mul(GuidBlock::SLOTS);
        require(first_slot < self.hardware.info(self.end_port()).guid_cap().into())?;
        Ok(first_slot)
    }
}
