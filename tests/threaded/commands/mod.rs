//! The commands of `weft` that talk to the daemon.

mod check;
mod control;
mod counters;
mod drain;
mod events;
mod listings;
mod map;
mod metrics;
mod nodes;
mod path;
mod plan;
mod policy;
mod standbys;
mod status;
