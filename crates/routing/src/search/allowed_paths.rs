//! The interface between the search and an engine's set of allowed paths.

use weft_fabric::{Lfts, SwitchId};
use weft_mad::Lid;

use super::column::Column;
use super::loads::Loads;
use super::siblings::Siblings;
use crate::Progress;
use crate::channels::{Channel, Egresses};

/// The routes that an engine allows.
pub(crate) trait AllowedPaths {
    /// Reads the entries for `lid`, without those that the engine does not allow.
    fn read(&mut self, tables: &Lfts, target: SwitchId, lid: Lid) -> Column;

    /// Gives the cheapest route to each switch that does not reach the target. Other switches change only if needed.
    fn complete(&mut self, column: &mut Column, context: &SearchContext);

    /// A quick test that every egress passes which [`Self::try_divert`] would accept.
    fn could_divert(&mut self, _: &Column, _: Channel) -> bool {
        true
    }

    /// Whether `switch` may change to `egress` while the rest of the complete column stays. If so, the turns that this
    /// needs are reserved.
    fn try_divert(&mut self, column: &Column, switch: SwitchId, egress: Channel) -> bool;
}

#[derive(Clone, Copy)]
pub(crate) struct SearchContext<'a> {
    /// `loads` and `siblings` exclude the LID that is being routed.
    pub loads: &'a Loads<'a>,
    pub siblings: &'a Siblings<'a>,
    pub ties: Ties,
    /// The previous egress channels, which win any tie.
    pub former: Option<&'a Egresses>,
    /// After a cancel, the column may stay incomplete.
    pub progress: &'a Progress,
}

/// Which of a switch's equally good egress channels wins.
#[derive(Clone, Copy)]
pub(crate) enum Ties {
    First,
    /// The first from this index on, wrapping around.
    From(usize),
    /// The first from a pseudo-random index that differs between switches.
    Scattered(u64),
}

impl Ties {
    #[inline]
    pub(crate) fn start(self, switch: SwitchId, egresses: usize) -> usize {
        match self {
            Self::First => 0,
            Self::From(place) => place % egresses,
            Self::Scattered(seed) => (mix(seed ^ mix(switch.0.into())) % egresses as u64) as usize,
        }
    }
}

/// A multiplicative hash with the golden ratio. A random generator would make each choice depend on those before it.
pub(crate) fn mix(value: u64) -> u64 {
    let product = u128::from(value.wrapping_add(1)) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64 ^ (product >> 29) as u64
}
