//! What the kernel knows of each management class.

use weft_mad::{HEADER_SIZE, ManagementClass};

use crate::packet::Mad;

const OUI_OFFSET: usize = 37;

/// Whether this is a vendor class that several vendors share, each with its OUI.
pub(crate) fn has_oui(class: ManagementClass) -> bool {
    (0x30..=0x4f).contains(&class.code())
}

pub(crate) fn oui_of(mad: &Mad) -> u32 {
    u32::from_be_bytes([0, mad[OUI_OFFSET], mad[OUI_OFFSET + 1], mad[OUI_OFFSET + 2]])
}

pub(crate) fn has_rmpp(class: ManagementClass) -> bool {
    data_offset(class) > HEADER_SIZE
}

/// The size of the headers, which every RMPP segment repeats.
pub(crate) fn data_offset(class: ManagementClass) -> usize {
    match class {
        ManagementClass::SubnetAdministration => 56,
        // Device management, device administration and boot information.
        _ if matches!(class.code(), 0x06 | 0x10 | 0x12) => 64,
        _ if has_oui(class) => 40,
        _ => HEADER_SIZE,
    }
}
