//! The identifiers and keys of a subnet.

use std::fmt;

use crate::wire::WireValue;

wire_newtype! {
    /// The globally unique identifier of a node or port.
    Guid(u64), "{:#018x}"
}
wire_newtype! {
    /// A local identifier: a port's address inside the subnet.
    Lid(u16), "{}"
}
wire_newtype! {
    /// LID mask control: a port answers to 2^LMC consecutive LIDs. From 0 to 7.
    Lmc(u8), "{}"
}
wire_newtype! {
    /// A port of a node. Port 0 is a switch's own.
    PortNum(u8), "{}"
}
wire_newtype! {
    /// A partition key. The top bit marks full membership.
    PKey(u16), "{:#06x}"
}
wire_newtype! {
    /// The key that a datagram must carry to reach a queue pair.
    QKey(u32), "{:#010x}"
}
wire_newtype! {
    /// The upper half of a GID.
    SubnetPrefix(u64), "{:#018x}"
}
wire_newtype! {
    /// A service level, from 0 to 15.
    Sl(u8), "{}"
}
wire_newtype! {
    /// An SM's priority in an election, from 0 to 15. The highest wins.
    Priority(u8), "{}"
}

impl Lid {
    pub const UNASSIGNED: Self = Self(0);
    pub const MAX_UNICAST: Self = Self(0xbfff);
    pub const MIN_MULTICAST: Self = Self(0xc000);
    pub const MAX_MULTICAST: Self = Self(0xfffe);
    pub const PERMISSIVE: Self = Self(0xffff);

    pub fn is_unicast(self) -> bool {
        self != Self::UNASSIGNED && self <= Self::MAX_UNICAST
    }

    pub fn is_multicast(self) -> bool {
        (Self::MIN_MULTICAST..=Self::MAX_MULTICAST).contains(&self)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl Lmc {
    pub const MAX: Self = Self(7);

    pub fn lid_count(self) -> u16 {
        1 << self.0.min(Self::MAX.0)
    }
}

impl PortNum {
    pub const MANAGEMENT: Self = Self(0);
    /// In an LFT, this port drops the packet.
    pub const NONE: Self = Self(0xff);

    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl PKey {
    pub const DEFAULT_FULL: Self = Self(0xffff);
    pub const DEFAULT_LIMITED: Self = Self(0x7fff);

    /// The key without its membership bit. Zero marks an empty slot.
    pub fn partition(self) -> u16 {
        self.0 & 0x7fff
    }

    pub fn is_full(self) -> bool {
        self.0 & 0x8000 != 0
    }

    pub fn as_full(self) -> Self {
        Self(self.0 | 0x8000)
    }

    /// Whether ports that hold these two keys can exchange packets. Two limited members cannot.
    pub fn admits(self, other: Self) -> bool {
        self.partition() != 0 && self.partition() == other.partition() && (self.is_full() || other.is_full())
    }
}

impl QKey {
    /// The well-known Q_Key of QP1 (IBA 15.4.2).
    pub const GSI: Self = Self(0x8001_0000);
}

impl SubnetPrefix {
    pub const LINK_LOCAL: Self = Self(0xfe80 << 48);
}

/// The LIDs of one port: unicast, and aligned to their count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LidRange {
    base: Lid,
    lmc: Lmc,
}

impl LidRange {
    pub fn new(base: Lid, lmc: Lmc) -> Option<Self> {
        let valid = base.is_unicast() && lmc <= Lmc::MAX && base.0.is_multiple_of(lmc.lid_count());
        valid.then_some(Self { base, lmc })
    }

    pub fn base(self) -> Lid {
        self.base
    }

    pub fn lmc(self) -> Lmc {
        self.lmc
    }

    pub fn last(self) -> Lid {
        Lid(self.base.0 + (self.lmc.lid_count() - 1))
    }

    pub fn contains(self, lid: Lid) -> bool {
        (self.base..=self.last()).contains(&lid)
    }

    pub fn lids(self) -> impl Iterator<Item = Lid> + Clone {
        (self.base.0..=self.last().0).map(Lid)
    }
}

/// An M_Key, SM_Key or SA_Key. It never prints its value, so it cannot reach a log.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub u64);

impl Key {
    pub const NONE: Self = Self(0);
}

impl WireValue for Key {
    fn from_wire(bits: u64) -> Self {
        Self(bits)
    }
    fn to_wire(self) -> u64 {
        self.0
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::NONE { "Key(none)" } else { "Key(set)" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lid_range_is_aligned_and_unicast() {
        assert_eq!(LidRange::new(Lid(0xbf80), Lmc(7)).map(LidRange::last), Some(Lid::MAX_UNICAST));
        for (base, lmc) in [(0, 0), (6, 2), (0xc000, 0), (256, 8)] {
            assert_eq!(LidRange::new(Lid(base), Lmc(lmc)), None);
        }
    }
}
