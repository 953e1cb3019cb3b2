//! The common MAD header: the 24 bytes that every MAD starts with.

use std::fmt;

pub const MAD_SIZE: usize = 256;
pub const HEADER_SIZE: usize = 24;
pub const BASE_VERSION: u8 = 1;

wire_enum! {
    /// MgmtClass (IBA 13.4.4).
    ManagementClass(u8) {
        LidRouted = 0x01,
        SubnetAdministration = 0x03,
        PerformanceManagement = 0x04,
        DirectedRoute = 0x81,
    }
}

impl ManagementClass {
    /// Whether the class travels on QP0.
    pub fn is_subnet_management(self) -> bool {
        matches!(self, Self::LidRouted | Self::DirectedRoute)
    }
}

wire_enum! {
    /// The common methods (IBA 13.4.5), and those of the SA (IBA 15.2.2).
    Method(u8) {
        Get = 0x01,
        Set = 0x02,
        Trap = 0x05,
        Report = 0x06,
        TrapRepress = 0x07,
        GetTable = 0x12,
        GetTraceTable = 0x13,
        GetMulti = 0x14,
        Delete = 0x15,
        GetResp = 0x81,
        ReportResp = 0x86,
        GetTableResp = 0x92,
        GetMultiResp = 0x94,
        DeleteResp = 0x95,
    }
}

impl Method {
    /// The kernel counts TrapRepress as a response, though it lacks the response bit.
    pub fn is_response(self) -> bool {
        self.code() & 0x80 != 0 || self == Self::TrapRepress
    }
}

wire_enum! {
    /// The attributes of the subnet management classes (IBA 14.2.5).
    AttributeId(u16) {
        Notice = 0x02,
        NodeDescription = 0x10,
        NodeInfo = 0x11,
        SwitchInfo = 0x12,
        GuidInfo = 0x14,
        PortInfo = 0x15,
        PKeyTable = 0x16,
        SlToVlTable = 0x17,
        VlArbitrationTable = 0x18,
        LinearForwardingTable = 0x19,
        MulticastForwardingTable = 0x1b,
        SmInfo = 0x20,
        GeneralInfo = 0xff17,
        ExtendedPortInfo = 0xff90,
        VirtualizationInfo = 0xffb0,
        VPortInfo = 0xffb1,
        VNodeInfo = 0xffb2,
        VPortState = 0xffb3,
        VNodeDescription = 0xffb4,
        VPortPKeyTable = 0xffb6,
    }
}

wire_newtype! {
    /// The status of a response (IBA 13.4.7), without the direction bit of a directed route.
    Status(u16), "{:#06x}"
}

impl Status {
    pub const OK: Self = Self(0);
    pub const BUSY: Self = Self(0x01);
    pub const REDIRECT: Self = Self(0x02);
    pub const BAD_VERSION: Self = Self(0x04);
    pub const UNSUPPORTED_METHOD: Self = Self(0x08);
    pub const UNSUPPORTED_ATTRIBUTE: Self = Self(0x0c);
    pub const INVALID_FIELD: Self = Self(0x1c);

    pub fn meaning(self) -> &'static str {
        match self {
            Self::OK => "success",
            Self::BUSY => "busy",
            Self::REDIRECT => "redirected",
            Self::BAD_VERSION => "unsupported version",
            Self::UNSUPPORTED_METHOD => "unsupported method",
            Self::UNSUPPORTED_ATTRIBUTE => "unsupported attribute",
            Self::INVALID_FIELD => "invalid value in a field",
            _ => "unknown status",
        }
    }
}

wire_newtype! {
    TransactionId(u64), "{:#018x}"
}

impl TransactionId {
    /// The half that the sender chose. The kernel overwrites the other in every request.
    pub fn sender_half(self) -> u32 {
        self.0 as u32
    }
}

wire_struct! {
    MadHeader[HEADER_SIZE] {
        base_version, set_base_version: u8 = [0, 0], 8;
        class, set_class: ManagementClass = [1, 0], 8;
        class_version, set_class_version: u8 = [2, 0], 8;
        method, set_method: Method = [3, 0], 8;
        /// The D bit of a directed route, which is set in a response.
        returning, set_returning: bool = [4, 0], 1;
        status, set_status: Status = [4, 1], 15;
        hop_pointer, set_hop_pointer: u8 = [6, 0], 8;
        hop_count, set_hop_count: u8 = [7, 0], 8;
        transaction, set_transaction: TransactionId = [8, 0], 64;
        attribute, set_attribute: AttributeId = [16, 0], 16;
        modifier, set_modifier: u32 = [20, 0], 32;
    }
}

impl MadHeader {
    pub fn decode(mad: &[u8]) -> Result<Self, DecodeError> {
        mad.first_chunk().copied().map(Self).ok_or(DecodeError::Truncated { length: mad.len(), needed: HEADER_SIZE })
    }
}

impl fmt::Display for MadHeader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}({}) modifier {:#x}", self.class(), self.method(), self.attribute(), self.modifier())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it has {length} bytes where {needed} are needed")]
    Truncated { length: usize, needed: usize },
    #[error("class {0} is not subnet management")]
    Class(ManagementClass),
    #[error("base version {base} with class version {class} is not supported")]
    Version { base: u8, class: u8 },
    #[error("its hop count of {0} is beyond the limit of 63")]
    HopCount(u8),
}
