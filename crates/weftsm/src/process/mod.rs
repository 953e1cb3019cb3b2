//! The daemon as a Unix process: the background, the pid file, signals and panics.

mod detach;
mod panic;
mod pid_file;
mod signals;
#[cfg(test)]
pub(crate) mod testing;

pub use detach::{Detached, detach};
pub use panic::abort_on_panic;
pub use pid_file::PidFile;
pub use signals::{Signal, forward_signals};
