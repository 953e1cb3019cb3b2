//! Mellanox's ExtendedPortInfo, a vendor attribute that holds the speed FDR10. The modifier is the port.

use crate::{NodeInfo, PAYLOAD_SIZE};

const BULL: u32 = 0x119f;

wire_struct! {
    ExtendedPortInfo[PAYLOAD_SIZE] {
        /// A Set changes nothing unless this bit is set.
        state_change_enable, set_state_change_enable: bool = [3, 7], 1;
        supports_fdr10, set_supports_fdr10: bool = [7, 7], 1;
        enables_fdr10, set_enables_fdr10: bool = [11, 7], 1;
    }
}

impl ExtendedPortInfo {
    /// Goes by the device ID: no capability bit announces the attribute, and other vendors may reuse its number.
    pub fn exists_on(node: &NodeInfo) -> bool {
        match node.device_id() {
            // SwitchX to Quantum.
            0xc738..=0xc73b | 0xc839 | 0xcb20 | 0xcf08 | 0xcf09 | 0xd2f0 => true,
            // ConnectX-3 to ConnectX-6, and BlueField.
            0x1003..=0x101b | 0xa2d2 => true,
            // The same chips in Bull's devices.
            0x1b02..=0x1bf0 => node.vendor_id() == BULL,
            _ => false,
        }
    }
}
