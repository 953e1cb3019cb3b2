//! Gets and Sets of SwitchInfo, LinearForwardingTable and MulticastForwardingTable.

use weft_mad::{BlockNum, CapabilityMask, LftBlock, Lid, MftBlock, MftCell, PAYLOAD_SIZE, Status, SwitchInfo};

use super::{Sma, require};

impl Sma<'_> {
    pub(super) fn switch_info(&self) -> Result<SwitchInfo, Status> {
        let node = self.hardware.topology.node(self.ingress.node);
        if node.is_switch() { Ok(node.switch_info) } else { Err(Status::UNSUPPORTED_ATTRIBUTE) }
    }

    pub(super) fn set_switch_info(&mut self, wanted: &SwitchInfo) -> Result<(), Status> {
        let mut info = self.switch_info()?;
        let top = wanted.linear_fdb_top();
        require(top.0 < info.linear_fdb_cap() || top == info.linear_fdb_top())?;
        if self.has_capability(CapabilityMask::MULTICAST_FDB_TOP) {
            let top = wanted.multicast_fdb_top();
            let fits = top > Lid::MAX_UNICAST && MftBlock::number_of(top) < mft_block_count(&info);
            require(fits || [Lid::UNASSIGNED, Lid::MAX_UNICAST, info.multicast_fdb_top()].contains(&top))?;
            info.set_multicast_fdb_top(top);
        }
        info.set_linear_fdb_top(top).set_default_port(wanted.default_port()).set_life_time(wanted.life_time());
        info.set_port_state_change(info.port_state_change() && !wanted.port_state_change());
        self.hardware.topology.node_mut(self.ingress.node).switch_info = info;
        Ok(())
    }

    pub(super) fn lft_block(&self, modifier: u32) -> Result<LftBlock, Status> {
        Ok(self.hardware.device(self.ingress.node).lft.block(self.lft_block_number(modifier)?))
    }

    pub(super) fn set_lft_block(&mut self, modifier: u32, block: LftBlock) -> Result<(), Status> {
        let number = self.lft_block_number(modifier)?;
        self.hardware.device_mut(self.ingress.node).lft.set_block(number, block);
        Ok(())
    }

    pub(super) fn mft_block(&self, modifier: u32) -> Result<MftBlock, Status> {
        Ok(self.hardware.device(self.ingress.node).mft.block(self.mft_cell(modifier)?))
    }

    pub(super) fn set_mft_block(&mut self, modifier: u32, block: MftBlock) -> Result<(), Status> {
        let cell = self.mft_cell(modifier)?;
        self.hardware.device_mut(self.ingress.node).mft.set_block(cell, block);
        Ok(())
    }

    fn mft_cell(&self, modifier: u32) -> Result<MftCell, Status> {
        let cell = MftCell::from_modifier(modifier);
        let port_count = self.hardware.topology.node(self.ingress.node).info.port_count();
        require(cell.block < mft_block_count(&self.switch_info()?))?;
        require(cell.position <= port_count / MftCell::PORTS)?;
        Ok(cell)
    }

    fn lft_block_number(&self, modifier: u32) -> Result<BlockNum, Status> {
        require(modifier < u32::from(self.switch_info()?.linear_fdb_cap()).div_ceil(PAYLOAD_SIZE as u32))?;
        Ok(BlockNum(modifier as u16))
    }
}

fn mft_block_count(info: &SwitchInfo) -> u16 {
    info.multicast_fdb_cap().div_ceil(MftBlock::MLIDS)
}
