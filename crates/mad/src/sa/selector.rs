//! The MTU, rate and packet lifetime of a path or group, and how a request chooses among them.

use std::cmp::Ordering;
use std::fmt;

use crate::{CapabilityMask, CapabilityMask2, LinkRate, Mtu, PortInfo};
use serde::{Deserialize, Serialize};

wire_enum! {
    Selector(u8) {
        GreaterThan = 0,
        LessThan = 1,
        Exactly = 2,
        /// The largest MTU or rate, or the shortest lifetime.
        Best = 3,
    }
}

impl Selector {
    pub fn accepts<T: Ord>(self, given: T, value: T) -> bool {
        match self {
            Self::GreaterThan => value > given,
            Self::LessThan => value < given,
            Self::Exactly => value == given,
            Self::Best | Self::Other(_) => true,
        }
    }
}

wire_newtype! {
    /// PacketLifeTime: a packet may be in transit for 4.096 us * 2^N.
    Lifetime(u8), "{}"
}

impl Lifetime {
    pub const MAX: Self = Self(63);
}

impl Mtu {
    /// All valid MTUs, smallest first.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        (Self::BYTES_256.0..=Self::BYTES_4096.0).map(Self)
    }
}

/// A rate code. The codes are in no order, so rates compare by their data rate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rate(pub u8);

/// Each code with its nominal megabits, sorted by data rate. The speeds up to QDR lose a fifth to line coding.
const RATES: [(u8, u32); 24] = [
    (2, 2_500),
    (5, 5_000),
    (3, 10_000),
    (11, 14_000),
    (6, 20_000),
    (4, 30_000),
    (15, 25_000),
    (19, 28_000),
    (7, 40_000),
    (8, 60_000),
    (20, 50_000),
    (12, 56_000),
    (9, 80_000),
    (10, 120_000),
    (16, 100_000),
    (13, 112_000),
    (14, 168_000),
    (17, 200_000),
    (18, 300_000),
    (21, 400_000),
    (22, 600_000),
    (23, 800_000),
    (24, 1_200_000),
    (25, 1_600_000),
];

impl Rate {
    pub const GBPS_10: Self = Self(3);
    /// The last code that was defined with EDR.
    pub const GBPS_300: Self = Self(18);
    pub const GBPS_1600: Self = Self(25);

    /// All valid rates, slowest first.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        RATES.iter().map(|&(code, _)| Self(code))
    }

    pub fn of(link: LinkRate) -> Self {
        let megabits = link.megabits();
        RATES.iter().find(|&&(_, nominal)| nominal == megabits).map_or(Self::GBPS_1600, |&(code, _)| Self(code))
    }

    /// `None` for a reserved code.
    pub fn megabits(self) -> Option<u32> {
        self.rank().map(|rank| RATES[rank].1)
    }

    /// Whether the end port's driver can be assumed to know this code. A driver refuses a path with an unknown rate.
    pub fn is_known_to(self, end_port: &PortInfo) -> bool {
        use CapabilityMask2 as Has;
        let first = end_port.capabilities();
        let has = |bits| first.contains(CapabilityMask::CAPABILITY_MASK2) && end_port.capabilities2().intersects(bits);
        match self.0 {
            2..=10 => true,
            11..=18 => first.contains(CapabilityMask::EXTENDED_SPEEDS),
            19 => has(Has::WIDTH_2X),
            20 => has(Has::WIDTH_2X | Has::SPEED_HDR),
            21 | 22 => has(Has::SPEED_HDR | Has::SPEED_NDR),
            23 => has(Has::SPEED_NDR | Has::SPEED_XDR),
            // No capability bit announces the remaining codes, and Linux 6.12 refuses them.
            _ => false,
        }
    }

    /// This rate if it is acceptable. Otherwise the fastest acceptable rate that is lower, in data and in nominal rate.
    pub fn lowered_to(self, is_acceptable: impl Fn(Self) -> bool) -> Self {
        if is_acceptable(self) {
            return self;
        }
        let mut slower = Self::all().rev().filter(|&rate| rate < self && rate.megabits() < self.megabits());
        slower.find(|&rate| is_acceptable(rate)).unwrap_or(Self(RATES[0].0))
    }

    fn rank(self) -> Option<usize> {
        RATES.iter().position(|&(code, _)| code == self.0)
    }
}

impl Ord for Rate {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other { Ordering::Equal } else { (self.rank(), self.0).cmp(&(other.rank(), other.0)) }
    }
}

impl PartialOrd for Rate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl crate::wire::WireValue for Rate {
    fn from_wire(bits: u64) -> Self {
        Self(bits as u8)
    }
    fn to_wire(self) -> u64 {
        self.0.into()
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.megabits() {
            Some(megabits) => write!(f, "{} Gb/s", f64::from(megabits) / 1000.0),
            None => write!(f, "the reserved code {}", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{LinkSpeed, LinkWidth};

    fn port(width: LinkWidth, speed: LinkSpeed) -> PortInfo {
        *PortInfo::default().declare_rate(LinkRate { width, speed })
    }

    #[test]
    fn every_link_up_to_1600_has_the_code_of_its_nominal_rate() {
        for (width, speed) in LinkWidth::ALL.into_iter().flat_map(|width| LinkSpeed::ALL.map(|speed| (width, speed))) {
            let link = LinkRate { width, speed };
            assert_eq!(Rate::of(link).megabits(), Some(link.megabits().min(1_600_000)), "{link}");
        }
    }

    #[test]
    fn a_rate_is_lowered_to_one_that_the_port_knows() {
        let qdr = port(LinkWidth::X4, LinkSpeed::Qdr);
        let edr = port(LinkWidth::X4, LinkSpeed::Edr);
        let hdr = port(LinkWidth::X4, LinkSpeed::Hdr);
        let xdr = port(LinkWidth::X4, LinkSpeed::Xdr);
        for (code, port, gigabits) in
            [(19, qdr, 20), (19, edr, 25), (20, edr, 40), (20, hdr, 50), (21, edr, 300), (23, hdr, 600), (25, xdr, 800)]
        {
            assert_eq!(Rate(code).lowered_to(|rate| rate.is_known_to(&port)).megabits(), Some(gigabits * 1000));
        }
    }
}
