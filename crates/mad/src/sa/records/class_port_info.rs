//! The SA's ClassPortInfo attribute (IBA 13.4.8): what the SA supports.

wire_flags! {
    SaCapabilities(u16) {
        NOTICES = 0x2,
        MULTICAST = 0x200,
        MULTI_PATH = 0x400,
        CAPABILITY_MATCH = 0x2000,
    }
}

wire_flags! {
    SaCapabilities2(u32) {
        QOS = 0x2,
        MULTICAST_FDB_TOP = 0x8,
        ALIAS_GUIDS = 0x20,
        FULL_PORT_INFO = 0x40,
        EXTENDED_SPEEDS = 0x80,
        MULTICAST_SERVICES = 0x100,
        CAPABILITY2_MATCH = 0x400,
        SEND_ONLY_FULL_MEMBER = 0x1000,
        WIDTH_2X = 0x2000,
        SPEED_HDR = 0x8000,
    }
}

sa_record! {
    ClassPortInfo[72] of ClassPortInfoComponent {
        BaseVersion: 8 => base_version, set_base_version: u8;
        ClassVersion: 8 => class_version, set_class_version: u8;
        Capabilities: 16 => capabilities, set_capabilities: SaCapabilities;
        Capabilities2: 27 => capabilities2, set_capabilities2: SaCapabilities2;
        /// 4.096 us * 2^N.
        ResponseTime: 5 => response_time, set_response_time: u8;
        RedirectAddress: 200;
        RedirectQueuePair: 24 => redirect_queue_pair, set_redirect_queue_pair: u32;
        RedirectQKey: 32 => redirect_q_key, set_redirect_q_key: crate::QKey;
        TrapAddress: 224;
        TrapQKey: 32 => trap_q_key, set_trap_q_key: crate::QKey;
    }
}
