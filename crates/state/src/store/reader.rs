//! Reads from a file server that may hang.

use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel;
use parking_lot::Mutex;

use crate::thread::spawn;

/// Runs each read on a thread, and starts no second thread while one hangs.
#[derive(Default)]
pub(super) struct TimedReader {
    /// The thread that is reading holds a clone.
    token: Mutex<Arc<()>>,
}

impl TimedReader {
    /// `None` if `read` takes longer than `timeout`, or if an earlier one has not ended.
    pub(super) fn wait_for<T: Send + 'static>(
        &self,
        timeout: Duration,
        read: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let token = Some(self.token.lock()).filter(|token| Arc::strong_count(token) == 1)?.clone();
        let (sender, outcome) = channel::bounded(1);
        let work = move || {
            let contents = read();
            drop(token);
            _ = sender.send(contents);
        };
        spawn("load", work).ok()?;
        outcome.recv_timeout(timeout).ok()
    }
}
