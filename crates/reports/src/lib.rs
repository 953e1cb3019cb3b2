//! Turns what the SM knows into what the operator is told: checks, paths, listings, events, map data and metrics.
//!
//! Nothing here starts a thread or does I/O. The daemon gathers the inputs, and `weft` uses some of it offline.

pub mod absent;
pub mod check;
pub mod events;
mod link_errors;
pub mod listings;
pub mod map;
pub mod metrics;
pub mod naming;
pub mod path;
pub mod plan;
mod silent;
pub mod status;
