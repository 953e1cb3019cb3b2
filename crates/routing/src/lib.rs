//! Routing engines: pure functions from the switches, the destinations and the previous LFTs to new LFTs.
//!
//! [`plan`] tries the configured engines with [`route`], and checks each result with the verifier. [`Transition`] and
//! [`Migration`] order the writes that lead from the old LFTs to the new.
//!
//! | Word | Meaning |
//! |---|---|
//! | channel | One direction of an inter-switch link (ISL) |
//! | turn | A channel into a switch and a channel out of it: an edge of the channel dependency graph |
//! | egress | The port or channel on which a switch forwards a LID |
//! | column | The entries of all switches for one LID |
//! | host port | An HCA port of a host, as opposed to a SHARP aggregation node or a switch's port 0 |
//! | fresh routes | Routes that are computed from scratch, as opposed to repaired ones |

mod acyclic;
mod auto;
mod change;
mod channels;
mod dependencies;
pub mod dump;
mod engine;
mod engine_options;
mod fat_tree;
pub mod files;
#[cfg(test)]
mod fixture;
mod history;
mod hops;
mod layering;
mod load_counts;
mod migration;
pub mod multicast;
mod options;
mod parallel;
mod plan;
mod problem;
mod progress;
pub mod quality;
mod ranks;
mod search;
mod shortest;
mod tiers;
mod transition;
mod verify;

pub use change::changed_entries;
pub use engine::{Engine, UnknownEngine, route};
pub use history::RoutingHistory;
pub use layering::{MAX_VLS, PathSls};
pub use migration::{Migration, MigrationStep};
pub use options::{Fallback, Options, Scatter};
pub use plan::{Attempt, Outcome, plan};
pub use problem::{Destination, DestinationKind, Problem, Rebalancing, Routes, RoutingError};
pub use progress::Progress;
pub use tiers::tiers;
pub use transition::Transition;
pub use verify::{Cycle, Flaw, Traffic, verify};
