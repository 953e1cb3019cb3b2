//! Routing engines: pure functions from the switches, the destinations and the previous tables to new tables.

mod acyclic;
mod auto;
mod basis;
mod census;
mod change;
mod channels;
mod dependencies;
pub mod dump;
mod engine;
mod fat_tree;
pub mod files;
#[cfg(test)]
mod fixture;
mod heed;
mod hops;
mod lanes;
mod migration;
pub mod multicast;
mod options;
mod overview;
mod parallel;
mod plan;
mod problem;
mod progress;
pub mod quality;
mod ranks;
mod search;
mod shortest;
mod transition;
mod verify;

pub use basis::Basis;
pub use change::changed_entries;
pub use engine::{Engine, UnknownEngine, route};
pub use lanes::{MAX_LANES, ServiceLevels};
pub use migration::{Migration, Step};
pub use options::{Fallback, Options, Scatter};
pub use overview::tiers;
pub use plan::{Attempt, Outcome, plan};
pub use problem::{Destination, DestinationKind, Problem, Rebalancing, Routes, RoutingError};
pub use progress::Progress;
pub use transition::Transition;
pub use verify::{Cycle, Flaw, Traffic, verify};
