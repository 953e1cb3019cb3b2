//! The Notice attribute (IBA 13.4.8): the payload of a trap.

use crate::{AttributeId, CapabilityMask, Gid, Key, Lid, Method, PAYLOAD_SIZE, PortNum, Sl};

wire_enum! {
    TrapNumber(u16) {
        GidInService = 64,
        GidOutOfService = 65,
        GroupCreated = 66,
        GroupDeleted = 67,
        LinkStateChange = 128,
        LinkIntegrity = 129,
        BufferOverrun = 130,
        FlowControlWatchdog = 131,
        LocalChange = 144,
        SystemImageGuidChange = 145,
        BadMKey = 256,
        BadPKey = 257,
        BadQKey = 258,
        BadSwitchPKey = 259,
        VPortLocalChange = 1144,
        VPortStateChange = 1146,
        VPortBadPKey = 1257,
        VPortBadQKey = 1258,
    }
}

impl TrapNumber {
    /// These traps can reveal a key, so only trusted subscribers get them.
    pub fn is_key_violation(self) -> bool {
        matches!(self, Self::BadMKey | Self::BadPKey | Self::BadQKey | Self::BadSwitchPKey)
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::GidInService => "GID in service",
            Self::GidOutOfService => "GID out of service",
            Self::GroupCreated => "New mcast group created",
            Self::GroupDeleted => "Mcast group deleted",
            Self::LinkStateChange => "Link state change",
            Self::LinkIntegrity => "Local Link integrity threshold reached",
            Self::BufferOverrun => "Excessive Buffer Overrun Threshold reached",
            Self::FlowControlWatchdog => "Flow Control Update watchdog timer expired",
            Self::LocalChange => "Capabilities, description, link settings or SM priority changed",
            Self::SystemImageGuidChange => "System Image GUID changed",
            Self::BadMKey => "Bad M_Key",
            Self::BadPKey => "Bad P_Key",
            Self::BadQKey => "Bad Q_Key",
            Self::BadSwitchPKey => "Bad P_Key (switch external port)",
            Self::VPortLocalChange => "Capabilities or description of a virtual port changed",
            Self::VPortStateChange => "Virtual port state change",
            Self::VPortBadPKey => "Bad P_Key (virtual port)",
            Self::VPortBadQKey => "Bad Q_Key (virtual port)",
            Self::Other(_) => "Unknown",
        }
    }
}

wire_enum! {
    NoticeType(u8) {
        Fatal = 0,
        Urgent = 1,
        Security = 2,
        SubnetManagement = 3,
        Informational = 4,
    }
}

wire_enum! {
    Producer(u32) {
        ChannelAdapter = 1,
        Switch = 2,
        Router = 3,
        ClassManager = 4,
    }
}

wire_flags! {
    /// What trap 144 reports besides the capability mask.
    LocalChanges(u16) {
        NODE_DESCRIPTION = 0x01,
        LINK_WIDTH_ENABLED = 0x02,
        LINK_SPEED_ENABLED = 0x04,
        SM_PRIORITY = 0x08,
    }
}

wire_struct! {
    /// DataDetails, from byte 10 on, differs by trap, so the fields there overlap.
    Notice[PAYLOAD_SIZE] {
        /// Clear in a vendor's notice, where the producer and the trap number mean other things.
        is_generic, set_is_generic: bool = [0, 0], 1;
        notice_type, set_notice_type: NoticeType = [0, 1], 7;
        producer, set_producer: Producer = [1, 0], 24;
        trap_number, set_trap_number: TrapNumber = [4, 0], 16;
        issuer_lid, set_issuer_lid: Lid = [6, 0], 16;
        /// Traps 64 to 67.
        gid, set_gid: Gid = [16, 0], 128;
        /// Trap 128.
        switch_lid, set_switch_lid: Lid = [10, 0], 16;
        /// Traps 129 to 131, 144 and 145.
        port_lid, set_port_lid: Lid = [12, 0], 16;
        /// Traps 129 to 131.
        port_number, set_port_number: PortNum = [14, 0], 8;
        /// Trap 144: whether `local_changes` is valid.
        has_local_changes, set_has_local_changes: bool = [15, 7], 1;
        /// Trap 144.
        capabilities, set_capabilities: CapabilityMask = [16, 0], 32;
        /// Trap 144.
        local_changes, set_local_changes: LocalChanges = [20, 0], 16;
        /// Traps 256 to 258: who sent the packet.
        offender_lid, set_offender_lid: Lid = [12, 0], 16;
        /// The fields from here to `return_path` belong to trap 256.
        dr_slid, set_dr_slid: Lid = [14, 0], 16;
        offending_method, set_offending_method: Method = [16, 0], 8;
        offending_attribute, set_offending_attribute: AttributeId = [18, 0], 16;
        offending_modifier, set_offending_modifier: u32 = [20, 0], 32;
        offending_m_key, set_offending_m_key: Key = [24, 0], 64;
        is_directed, set_is_directed: bool = [33, 0], 1;
        is_path_truncated, set_is_path_truncated: bool = [33, 1], 1;
        hop_count, set_hop_count: u8 = [33, 2], 6;
        return_path, set_return_path: [u8; 30] = [34, 0], 240;
        /// Traps 257 and 258, as are the fields down to `target_gid`.
        target_lid, set_target_lid: Lid = [14, 0], 16;
        offending_key, set_offending_key: u32 = [16, 0], 32;
        service_level, set_service_level: Sl = [20, 0], 4;
        offender_queue_pair, set_offender_queue_pair: u32 = [21, 0], 24;
        target_queue_pair, set_target_queue_pair: u32 = [25, 0], 24;
        offender_gid, set_offender_gid: Gid = [28, 0], 128;
        target_gid, set_target_gid: Gid = [44, 0], 128;
        /// NVIDIA's notices about virtual ports, which name the physical port in `port_lid`.
        vendor_trap_number, set_vendor_trap_number: TrapNumber = [62, 0], 16;
    }
}

impl Notice {
    /// See [`TrapNumber::is_key_violation`].
    pub fn is_key_violation(&self) -> bool {
        if self.is_generic() {
            self.trap_number().is_key_violation()
        } else {
            matches!(self.vendor_trap_number(), TrapNumber::VPortBadPKey | TrapNumber::VPortBadQKey)
        }
    }
}
