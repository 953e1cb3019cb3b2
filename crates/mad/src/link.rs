//! The states, widths, speeds and sizes of a link.

use std::fmt;

use serde::{Deserialize, Serialize};

wire_enum! {
    /// PortInfo:PortState, in the order in which a port passes through the states.
    PortState(u8) {
        /// Only in a Set.
        NoChange = 0,
        Down = 1,
        Init = 2,
        Armed = 3,
        Active = 4,
    }
}

impl PortState {
    /// Whether the link carries SMPs.
    pub fn is_up(self) -> bool {
        matches!(self, Self::Init | Self::Armed | Self::Active)
    }
}

wire_enum! {
    /// PortInfo:PortPhysicalState.
    PhysicalState(u8) {
        /// Only in a Set.
        NoChange = 0,
        Sleep = 1,
        Polling = 2,
        Disabled = 3,
        Training = 4,
        LinkUp = 5,
        ErrorRecovery = 6,
    }
}

wire_newtype! {
    /// Codes 1 to 5 stand for 256 to 4096 bytes.
    Mtu(u8), "{}"
}

impl Mtu {
    pub const BYTES_256: Self = Self(1);
    pub const BYTES_2048: Self = Self(4);
    pub const BYTES_4096: Self = Self(5);

    pub fn bytes(self) -> Option<u16> {
        (Self::BYTES_256..=Self::BYTES_4096).contains(&self).then(|| 128 << self.0)
    }
}

wire_newtype! {
    /// VLCap or OperationalVLs. Codes 1 to 5 stand for 1, 2, 4, 8 and 15 data VLs. In a Set, 0 changes nothing.
    VlCount(u8), "{}"
}

impl VlCount {
    pub const ONE: Self = Self(1);
    pub const FIFTEEN: Self = Self(5);

    /// A reserved code counts as the nearest valid one.
    pub fn count(self) -> u8 {
        (1 << (self.clamp(Self::ONE, Self::FIFTEEN).0 - 1)).min(15)
    }
}

wire_enum! {
    LinkWidth(u8) {
        X1 = 1,
        X4 = 2,
        X8 = 4,
        X12 = 8,
        X2 = 16,
    }
}

impl LinkWidth {
    pub const ALL: [Self; 5] = [Self::X1, Self::X2, Self::X4, Self::X8, Self::X12];

    pub fn lanes(self) -> Option<u8> {
        match self {
            Self::X1 => Some(1),
            Self::X2 => Some(2),
            Self::X4 => Some(4),
            Self::X8 => Some(8),
            Self::X12 => Some(12),
            Self::Other(_) => None,
        }
    }
}

/// The speed of one lane, slowest first. FDR10 is a vendor's extension that PortInfo shows as QDR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LinkSpeed {
    Sdr,
    Ddr,
    Qdr,
    Fdr,
    Edr,
    Hdr,
    Ndr,
    Xdr,
}

impl LinkSpeed {
    pub const ALL: [Self; 8] = [Self::Sdr, Self::Ddr, Self::Qdr, Self::Fdr, Self::Edr, Self::Hdr, Self::Ndr, Self::Xdr];

    pub fn name(self) -> &'static str {
        ["SDR", "DDR", "QDR", "FDR", "EDR", "HDR", "NDR", "XDR"][self as usize]
    }

    /// The nominal rate of one lane.
    pub fn megabits(self) -> u32 {
        [2_500, 5_000, 10_000, 14_000, 25_000, 50_000, 100_000, 200_000][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkRate {
    pub width: LinkWidth,
    pub speed: LinkSpeed,
}

impl LinkRate {
    /// The nominal rate of the link. An unknown width counts as one lane.
    pub fn megabits(self) -> u32 {
        u32::from(self.width.lanes().unwrap_or(1)) * self.speed.megabits()
    }
}

/// Takes what `Display` prints for a known width, in upper or lower case.
impl std::str::FromStr for LinkRate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut rates = LinkWidth::ALL.into_iter().flat_map(|width| LinkSpeed::ALL.map(|speed| Self { width, speed }));
        let rate = rates.find(|rate| rate.to_string().eq_ignore_ascii_case(text));
        rate.ok_or("it must be a width and a speed, such as 1xHDR or 4xEDR")
    }
}

/// Prints as `ibnetdiscover` does: `4xHDR`.
impl fmt::Display for LinkRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.width.lanes() {
            Some(lanes) => write!(f, "{lanes}x{}", self.speed.name()),
            None => write!(f, "?x{}", self.speed.name()),
        }
    }
}
