//! The daemon's side of `weft`'s commands. Each has a file, with its request and its answer.

pub mod counters;
pub mod events;
pub mod check;
pub mod groups;
pub mod links;
pub mod nodes;
pub mod partitions;
pub mod path;
pub mod reload;
pub mod topology;

use super::socket::Handler;

pub(super) const HANDLERS: &[Handler] = &[
    // In the order of the alphabet.
    Handler::of::<check::Check>(),
    Handler::of::<counters::Counters>(),
    Handler::of::<events::ListEvents>(),
    Handler::of::<groups::Groups>(),
    Handler::of::<links::Links>(),
    Handler::of::<nodes::Nodes>(),
    Handler::of::<partitions::Partitions>(),
    Handler::of::<path::Path>(),
    Handler::of::<reload::Reload>(),
    Handler::of::<topology::Topology>(),
];
