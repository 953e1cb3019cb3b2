//! The commands of `weft` that talk to the daemon.

mod check;
mod control;
mod counters;
mod drain;
mod events;
mod history;
mod job;
mod lasting_faults;
mod listings;
mod map;
mod metrics;
mod missing;
mod nodes;
pub(crate) mod partition;
mod path;
mod plan;
mod policy;
mod port;
mod security;
pub(crate) mod standbys;
mod status;
mod virtual_ports;
