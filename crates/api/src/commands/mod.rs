//! One file for each command of `weft`, with its request and its answer. The answer is also what `--json` prints.

pub mod check;
pub mod counters;
pub mod drain;
pub mod events;
pub mod forget;
pub mod groups;
pub mod handover;
pub mod job;
pub mod keys;
pub mod links;
pub mod log_level;
pub mod map;
pub mod metrics;
pub mod nodes;
pub mod partition;
pub mod partitions;
pub mod path;
pub mod plan;
pub mod port;
pub mod priority;
pub mod reload;
pub mod standbys;
pub mod status;
pub mod sweep;
pub mod topology;
