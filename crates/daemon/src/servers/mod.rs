//! How an operator reaches the running daemon: the control socket, OpenSM's console, and the metrics endpoint.
//!
//! ```text
//! acceptor thread -> a thread for each client -> Handle -> the daemon's main thread
//! ```
//!
//! A client's own thread does all its reading, formatting and writing, so a stuck client holds up only itself.

mod acceptor;
pub(crate) mod console;
pub(crate) mod metrics;
pub(crate) mod socket;
