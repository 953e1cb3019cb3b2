//! The built program as an administrator runs it, on its own simulator.

#[path = "../common/mod.rs"]
mod common;

mod log;
mod refusals;
mod route;
mod routing_files;
mod sandbox;
mod service;
mod settings;
mod simulate;
