//! Unmodified programs on `weft sim serve`, through the preload library and the real libibumad.

#[path = "../common/mod.rs"]
#[allow(dead_code, unused_imports, reason = "each suite uses a part of it")]
mod common;

mod ask;
mod bench;
mod compiled;

mod bring_up;
mod counters;
mod differential;
mod faults;
mod handover;
mod hosts;
mod kernel;
mod m_key;
mod manual;
mod osmtest;
mod partition_groups;
mod path_levels;
mod port_guids;
mod port_tables;
mod refusals;
mod rehearsal;
mod release;
mod sa_dump;
mod server;
mod takeover;
