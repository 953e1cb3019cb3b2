//! The daemon's side of `weft`'s commands. Each has a file, with its request and its answer.

pub mod counters;
pub mod events;
pub mod nodes;
pub mod reload;

use super::socket::Handler;

pub(super) const HANDLERS: &[Handler] = &[
    // In the order of the alphabet.
    Handler::of::<counters::Counters>(),
    Handler::of::<events::ListEvents>(),
    Handler::of::<nodes::Nodes>(),
    Handler::of::<reload::Reload>(),
];
