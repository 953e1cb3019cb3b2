//! The files that the daemon and `weft` read and write: the configuration, the state folder and the dumps.

pub mod configuration;
pub mod error;
pub mod inputs;
pub mod registry_log;
pub mod routing_options;
pub mod store;
pub mod thread;
pub mod topology_file;
