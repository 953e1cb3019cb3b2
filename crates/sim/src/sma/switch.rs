//! SwitchInfo and LinearForwardingTable.

use weft_mad::{BlockNum, ForwardingBlock, PAYLOAD_SIZE, Status, SwitchInfo};

use super::{Sma, require};

impl Sma<'_> {
    pub(super) fn switch_info(&self) -> Result<SwitchInfo, Status> {
        let node = self.hardware.topology.node(self.entry.node);
        if node.is_switch() { Ok(node.switch_info) } else { Err(Status::UNSUPPORTED_ATTRIBUTE) }
    }

    pub(super) fn set_switch_info(&mut self, wanted: &SwitchInfo) -> Result<(), Status> {
        let mut info = self.switch_info()?;
        let top = wanted.linear_fdb_top();
        require(top.0 < info.linear_fdb_cap() || top == info.linear_fdb_top())?;
        info.set_linear_fdb_top(top).set_default_port(wanted.default_port()).set_life_time(wanted.life_time());
        info.set_port_state_change(info.port_state_change() && !wanted.port_state_change());
        self.hardware.topology.node_mut(self.entry.node).switch_info = info;
        Ok(())
    }

    pub(super) fn forwarding_block(&self, modifier: u32) -> Result<ForwardingBlock, Status> {
        Ok(self.hardware.device(self.entry.node).forwarding.block(self.block_number(modifier)?))
    }

    pub(super) fn set_forwarding_block(&mut self, modifier: u32, block: ForwardingBlock) -> Result<(), Status> {
        let number = self.block_number(modifier)?;
        self.hardware.device_mut(self.entry.node).forwarding.set_block(number, block);
        Ok(())
    }

    fn block_number(&self, modifier: u32) -> Result<BlockNum, Status> {
        require(modifier < u32::from(self.switch_info()?.linear_fdb_cap()).div_ceil(PAYLOAD_SIZE as u32))?;
        Ok(BlockNum(modifier as u16))
    }
}
