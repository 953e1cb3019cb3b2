//! Starts threads.

use std::io;
use std::thread::JoinHandle;

use tracing::Dispatch;
use tracing::dispatcher::with_default;

/// Starts a thread that logs where the calling thread does.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let log = tracing::dispatcher::get_default(Dispatch::clone);
    std::thread::Builder::new().name(name.into()).spawn(move || with_default(&log, work))
}
