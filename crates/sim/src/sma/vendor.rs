//! Mellanox's ExtendedPortInfo, which SMs and diagnostic tools read from devices that are known to have it.

use weft_mad::{ExtendedPortInfo, Status};

use super::{Sma, require};

/// The vendor IDs of Mellanox, and of Bull, which uses the same chips.
const VENDORS: [u32; 2] = [0x02c9, 0x119f];

impl Sma<'_> {
    pub(super) fn extended_port_info(&self, modifier: u32) -> Result<ExtendedPortInfo, Status> {
        if !VENDORS.contains(&self.hardware.topology.node(self.ingress.node).info.vendor_id()) {
            return Err(Status::UNSUPPORTED_ATTRIBUTE);
        }
        let fdr10 = self.hardware.memory(self.table_owner(modifier as u8)?).enables_fdr10;
        Ok(*ExtendedPortInfo::default().set_supports_fdr10(fdr10.is_some()).set_enables_fdr10(fdr10 == Some(true)))
    }

    pub(super) fn set_extended_port_info(&mut self, modifier: u32, wanted: &ExtendedPortInfo) -> Result<(), Status> {
        require(self.extended_port_info(modifier)?.supports_fdr10() || !wanted.enables_fdr10())?;
        let port = self.table_owner(modifier as u8)?;
        if wanted.state_change_enable()
            && let Some(enabled) = &mut self.hardware.memory_mut(port).enables_fdr10
        {
            *enabled = wanted.enables_fdr10();
        }
        Ok(())
    }
}
