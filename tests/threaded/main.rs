//! The real daemon, with its threads and files, inside the test's process and on the simulator.

#[path = "../common/mod.rs"]
#[allow(dead_code, unused_imports, reason = "tests/programs uses the rest")]
mod common;
#[path = "../common/seeds.rs"]
mod seeds;

mod daemon;
mod fabric;
mod hanging_transport;

mod check_under_chaos;
mod commands;
mod console;
mod failover;
mod lifecycle;
mod rest_api;
mod restart;
mod sa_load;
mod watchdog;
