//! The built program as an administrator runs it, on its own simulator.

#[path = "../common/mod.rs"]
mod common;

mod config_command;
mod console;
mod inputs;
mod log;
mod manual;
mod policy_files;
mod readme;
mod refusals;
mod reload;
mod route;
mod routing_files;
mod sandbox;
mod service;
mod settings;
mod simulate;
mod state_files;
mod units;
