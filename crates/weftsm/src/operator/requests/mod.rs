//! The daemon's side of `weft`'s commands. Each has a file, with its request and its answer.

mod absent;
pub mod check;
pub mod counters;
pub mod drain;
pub mod events;
pub mod groups;
pub mod handover;
pub mod links;
pub mod log_level;
pub mod map;
pub mod metrics;
pub mod nodes;
pub mod partitions;
pub mod path;
pub mod plan;
pub mod priority;
pub mod reload;
pub mod status;
pub mod sweep;
pub mod topology;
mod watching;

pub(super) use absent::explain_absence;

use super::socket::Handler;

pub(super) const HANDLERS: &[Handler] = &[
    // In the order of the alphabet.
    Handler::of::<check::Check>(),
    Handler::of::<counters::Counters>(),
    Handler::of::<drain::Drain>(),
    Handler::of::<drain::Drained>(),
    Handler::of::<drain::Undrain>(),
    Handler::of::<events::ListEvents>(),
    Handler::of::<groups::Groups>(),
    Handler::of::<handover::Handover>(),
    Handler::of::<links::Links>(),
    Handler::of::<log_level::LogLevel>(),
    Handler::of::<map::Map>(),
    Handler::of::<metrics::Metrics>(),
    Handler::of::<nodes::Nodes>(),
    Handler::of::<partitions::Partitions>(),
    Handler::of::<path::Path>(),
    Handler::of::<plan::Plan>(),
    Handler::of::<priority::Priority>(),
    Handler::of::<reload::Reload>(),
    Handler::of::<status::Status>(),
    Handler::of::<sweep::Sweep>(),
    Handler::of::<topology::Topology>(),
];
