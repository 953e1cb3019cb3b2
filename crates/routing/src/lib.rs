//! Routing engines: pure functions from the switches, the destinations and the previous LFTs to new LFTs.
//!
//! [`plan`] tries the configured engines with [`route`], and checks each result with the verifier. [`review`] compares
//! the routes in use with fresh ones. [`Transition`] and [`Migration`] order the writes from the old LFTs to the new.
//!
//! The modules, from the bottom up. Each imports only from those that are listed before it.
//!
//! | Layer | Modules |
//! |---|---|
//! | Graph tools | `progress`, `parallel`, `hops`, `channels`, `dependencies`, `change`, [`multicast`] |
//! | Inputs | `engine`, `destination`, `load_kinds`, [`files`], `options`, `engine_options`, `unknown_guids` |
//! | Results, and the problem that starts from them | `routes`, `problem` |
//! | Parts of the engines | `search`, `tiers`, `ranks`, `load_counts`, `history` |
//! | Engines | `shortest`, `fat_tree`, `acyclic`, `layering`, `auto`, `file_engine`, `run_engine` |
//! | Users of the routes | `verify`, `plan`, `review`, `transition`, `migration`, [`quality`], [`dump`] |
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
mod destination;
pub mod dump;
mod engine;
mod engine_options;
mod fat_tree;
mod file_engine;
pub mod files;
#[cfg(test)]
mod fixture;
mod history;
mod hops;
mod layering;
mod load_counts;
mod load_kinds;
mod migration;
pub mod multicast;
mod options;
mod parallel;
mod plan;
mod problem;
mod progress;
pub mod quality;
mod ranks;
mod review;
mod routes;
mod run_engine;
mod search;
mod shortest;
mod tiers;
mod transition;
mod unknown_guids;
mod verify;

pub use change::changed_entries;
pub use destination::{Destination, DestinationKind};
pub use engine::{Engine, UnknownEngine};
pub use migration::{Migration, MigrationPlan, MigrationStep, MigrationSteps, PacketLoss};
pub use options::{Fallback, Options, Rebalancing, Scatter};
pub use plan::{Attempt, Outcome, plan};
pub use problem::{Problem, RoutingError};
pub use progress::Progress;
pub use review::{Review, review};
pub use routes::Routes;
pub use routes::drift::Comparison;
pub use routes::history::RoutingHistory;
pub use routes::path_sls::{MAX_VLS, PathSls};
pub use run_engine::route;
pub use tiers::tiers;
pub use transition::Transition;
pub use verify::{Cycle, Flaw, Traffic, verify};
