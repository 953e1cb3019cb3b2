//! The PMA's ClassPortInfo attribute (IBA 13.4.8): its capabilities or, with the status REDIRECT, its other address.

use crate::{Lid, PKey, QKey, Sl};

wire_flags! {
    PmCapabilities(u16) {
        ALL_PORT_SELECT = 0x100,
        EXTENDED_WIDTH = 0x200,
        EXTENDED_WIDTH_NO_IETF = 0x400,
        XMIT_WAIT = 0x1000,
    }
}

wire_flags! {
    PmCapabilities2(u32) {
        ADDITIONAL_EXTENDED = 0x2,
    }
}

wire_struct! {
    PmClassPortInfo[72] {
        base_version, set_base_version: u8 = [0, 0], 8;
        class_version, set_class_version: u8 = [1, 0], 8;
        capabilities, set_capabilities: PmCapabilities = [2, 0], 16;
        capabilities2, set_capabilities2: PmCapabilities2 = [4, 0], 27;
        redirect_service_level, set_redirect_service_level: Sl = [25, 0], 4;
        /// Zero if only a GID is given.
        redirect_lid, set_redirect_lid: Lid = [28, 0], 16;
        redirect_pkey, set_redirect_pkey: PKey = [30, 0], 16;
        redirect_queue_pair, set_redirect_queue_pair: u32 = [33, 0], 24;
        redirect_q_key, set_redirect_q_key: QKey = [36, 0], 32;
    }
}

wire_bytes!(PmClassPortInfo);
