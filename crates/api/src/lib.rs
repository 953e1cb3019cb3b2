//! The control socket between `weft` and the daemon: its protocol, its client, and every request and answer.
//!
//! The names of fields and values here are the JSON that scripts read, and so are promised.

pub mod client;
pub mod commands;
pub mod daemon;
pub mod degradation;
pub mod event;
pub mod exposition;
pub mod finding;
pub mod names;
pub mod protocol;
pub mod socket_lines;
pub mod socket_path;

/// The name and release of both programs.
pub const VERSION: &str = concat!("weftsm ", env!("CARGO_PKG_VERSION"));
