//! The kinds of traffic that are balanced separately, and how much of each kind the ports send and receive.

use std::ops::AddAssign;

/// The kinds of traffic whose loads are counted separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LoadKind {
    /// From hosts to hosts. Counted alone, so that no other traffic skews their routes.
    Hosts,
    /// From every port to every HCA port. This balances the entries that carry no traffic between hosts.
    Hcas,
    /// From every port to the switches, whose LIDs are balanced among themselves.
    Switches,
}

impl LoadKind {
    pub(crate) const ALL: [Self; 3] = [Self::Hosts, Self::Hcas, Self::Switches];
}

/// Each class is balanced before the next is routed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DestinationClass {
    Compute,
    Io,
    OtherHost,
    /// An aggregation node, or a host on an ignored port.
    Uncounted,
    Switch,
}

impl DestinationClass {
    /// The kinds of load that traffic to a LID of this class adds to. The first kind balances the entries that carry
    /// traffic of that kind, and the last kind balances the other entries.
    pub(crate) fn load_kinds(self) -> &'static [LoadKind] {
        match self {
            Self::Compute | Self::Io | Self::OtherHost => &[LoadKind::Hosts, LoadKind::Hcas],
            Self::Uncounted => &[LoadKind::Hcas],
            Self::Switch => &[LoadKind::Switches],
        }
    }

    /// Indexed by [`LoadKind`]: 1 for each of [`Self::load_kinds`], and 0 for the others.
    pub(crate) fn weights(self) -> [u32; 3] {
        LoadKind::ALL.map(|traffic| self.load_kinds().contains(&traffic).into())
    }
}

/// The traffic that some ports send to each LID.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct OfferedLoad {
    pub by_hosts: u32,
    pub by_all: u32,
}

impl OfferedLoad {
    /// The weights and the result are indexed by [`LoadKind`].
    #[inline]
    pub(crate) fn by_kind(self, [hosts, hcas, switches]: [u32; 3]) -> [u64; 3] {
        [(self.by_hosts * hosts).into(), (self.by_all * hcas).into(), (self.by_all * switches).into()]
    }
}

impl AddAssign for OfferedLoad {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = Self { by_hosts: self.by_hosts + other.by_hosts, by_all: self.by_all + other.by_all };
    }
}
