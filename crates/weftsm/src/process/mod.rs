//! The daemon as a Unix process: the background, the pid file, signals, panics and systemd.

mod detach;
mod heap;
mod name;
mod notifier;
mod panic;
mod pid_file;
mod signals;
#[cfg(test)]
pub(crate) mod testing;

pub use detach::{Detached, detach};
pub use heap::return_large_blocks;
pub use name::{Name, VERSION, VERSION_AS_OPENSM};
pub use notifier::Notifier;
pub use panic::abort_on_panic;
pub use pid_file::PidFile;
pub use signals::{Signal, forward_signals};
