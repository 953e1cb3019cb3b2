//! Routing engines: pure functions from the switches, the destinations and the previous tables to new tables.

mod channels;
mod dependencies;
pub mod dump;
mod engine;
pub mod files;
mod hops;
mod lanes;
pub mod multicast;
mod options;
mod problem;
mod progress;
pub mod quality;
mod search;
mod transition;
mod updown;
mod verify;

pub use engine::{Engine, UnknownEngine, route};
pub use lanes::{MAX_LANES, ServiceLevels};
pub use options::{Fallback, Options, Scatter};
pub use problem::{Destination, DestinationKind, Problem, Rebalancing, Routes, RoutingError};
pub use progress::Progress;
pub use transition::Transition;
pub use verify::{Cycle, Flaw, SwitchPort, Traffic, verify};
