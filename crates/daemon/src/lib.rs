//! The daemon: threads, signals, the log and the servers around the SM's logic.
//!
//! ```text
//! program     from the command line to the exit status
//! supervisor  the main thread: holds the port, and acts on signals and on calls through a `Handle`
//! servers     the control socket, OpenSM's console and the metrics endpoint
//! session     the threads that serve an open port: QP0, the sweep, the SA, the performance manager, the watchdog
//! events      the journal of events and the known cabling, and the threads that fill and store them
//! process     the background, the pid file, signals, panics and systemd
//! log         OpenSM's log format, in files, streams and syslog
//! ```

mod environment;
mod error;
mod events;
mod handle;
mod log;
mod port_choice;
pub mod process;
mod program;
mod program_name;
mod reloads;
mod servers;
mod service_faults;
mod session;
mod supervisor;
#[cfg(test)]
mod testing;
mod view;

pub use environment::Environment;
pub use error::StartError;
pub use program::run;
pub use supervisor::{Daemon, Exit};
