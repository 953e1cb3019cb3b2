//! The real daemon, with its threads and files, inside the test's process and on the simulator.

#[path = "../common/mod.rs"]
#[allow(dead_code, unused_imports, reason = "tests/programs uses the rest")]
mod common;

mod daemon;
mod fabric;
mod hanging_transport;

mod commands;
mod console;
mod failover;
mod lifecycle;
mod restart;
mod sa_load;
mod watchdog;
