//! The weftsm daemon: threads, signals, files and the log around the manager's logic.
//!
//! This library exists for the program and its tests. It is not an interface for others.

mod configure;
mod daemon;
mod error;
mod events;
mod inputs;
pub mod log;
mod operator;
mod port_choice;
pub mod process;
mod program;
mod routing_options;
mod site;
mod store;
pub mod weft;

pub use configure::Configured;
pub use daemon::{Daemon, Exit};
pub use error::StartError;
pub use program::run;
pub use site::Site;
