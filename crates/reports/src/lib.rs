//! Turns what the SM knows into what the operator is told: checks, paths, listings, events, map data and metrics.
//!
//! Nothing here starts a thread or does I/O. The daemon gathers the inputs, and `weft` uses some of it offline.

pub mod cabling;
pub mod check;
pub mod events;
pub mod job;
pub mod listings;
pub mod map;
pub mod metrics;
pub mod naming;
pub mod path;
pub mod plan;
mod silent;
pub mod slurm;
pub mod status;
pub mod symptoms;
pub mod tenants;
mod tiers;
