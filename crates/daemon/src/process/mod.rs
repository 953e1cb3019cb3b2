//! The daemon as a Unix process: the background, the pid file, signals, panics and systemd.

mod detach;
mod heap;
mod notifier;
mod panic;
mod pid_file;
mod signals;

pub use detach::{Detached, detach};
pub use heap::return_large_blocks;
pub use notifier::Notifier;
pub use panic::abort_on_panic;
pub use pid_file::PidFile;
pub use signals::{Signal, forward_signals};
