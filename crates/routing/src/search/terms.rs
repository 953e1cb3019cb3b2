//! What the search asks of a set of allowed paths, and the terms on which it asks.

use weft_fabric::{ForwardingTables, SwitchId};
use weft_mad::Lid;

use super::column::Column;
use super::loads::Loads;
use super::siblings::Siblings;
use crate::channels::{Channel, Exits};

/// The routes that an engine allows.
pub trait Paths {
    /// The entries for `lid`, as far as they may stay.
    fn read(&mut self, tables: &ForwardingTables, target: SwitchId, lid: Lid) -> Column;

    /// Gives each switch that does not arrive its cheapest route. The others change only if it is needed for that.
    fn complete(&mut self, column: &mut Column, terms: &Terms);

    /// Whether `switch` may change over to `exit` while the rest of the whole column stays. If so, it is taken to.
    fn diverts(&mut self, column: &Column, switch: SwitchId, exit: Channel) -> bool;
}

#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// They leave out the LID that is being routed, and so do the siblings.
    pub loads: &'a Loads<'a>,
    pub siblings: &'a Siblings<'a>,
    pub ties: Ties,
    /// The exits that win a tie before any other.
    pub former: Option<&'a Exits>,
}

/// Which of a switch's equally good exits wins.
#[derive(Clone, Copy)]
pub enum Ties {
    First,
    /// The first from this place on, going round.
    From(usize),
    /// The same, from a place that differs at random between switches.
    Scattered(u64),
}

impl Ties {
    #[inline]
    pub fn start(self, switch: SwitchId, exits: usize) -> usize {
        match self {
            Self::First => 0,
            Self::From(place) => place % exits,
            Self::Scattered(seed) => (mix(seed ^ mix(switch.0.into())) % exits as u64) as usize,
        }
    }
}

/// Spreads the bits by a multiplication with the golden ratio. A generator would tie a choice to those before it.
fn mix(value: u64) -> u64 {
    let product = u128::from(value.wrapping_add(1)) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64 ^ (product >> 29) as u64
}
