//! Accepts the connections to a listening socket, and gives a bounded number of them a thread each.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{Shutdown, SocketFlags, accept_with, shutdown};
use tracing::debug;
use weft_state::thread::spawn;

/// A client that takes no output for this long is dropped.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause after a failure, such as a lack of descriptors.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// Dropping the acceptor stops new connections. Connected clients are still served.
pub(super) struct Acceptor(Arc<OwnedFd>);

impl Acceptor {
    /// `admit` must not wait for the client.
    pub(super) fn start(name: &str, listener: OwnedFd, admit: impl Fn(File) + Send + 'static) -> io::Result<Self> {
        let listener = Arc::new(listener);
        let acceptor = Self(listener.clone());
        spawn(name, move || {
            while Arc::strong_count(&listener) > 1 {
                let accepted = accept_with(&listener, SocketFlags::CLOEXEC).and_then(|client| {
                    set_socket_timeout(&client, Timeout::Send, Some(WRITE_TIMEOUT)).map(|()| client)
                });
                match accepted {
                    Ok(client) => admit(client.into()),
                    Err(Errno::INTR | Errno::CONNABORTED) => {}
                    Err(_) => std::thread::sleep(RETRY_INTERVAL),
                }
            }
        })?;
        Ok(acceptor)
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        // The shutdown wakes the thread from `accept`.
        _ = shutdown(&self.0, Shutdown::Both);
    }
}

/// A client's place in [`Slots`]. Dropping it frees the place.
pub(super) struct Slot(Cell<Arc<()>>);

impl Slot {
    /// Returns whether there was room.
    pub(super) fn move_to(&self, slots: &Slots) -> bool {
        slots.take().map(|other| self.0.swap(&other.0)).is_some()
    }
}

/// Limits the number of clients that are served at once.
pub(super) struct Slots {
    count: usize,
    /// Each slot holds a clone, so the reference count gives the number of clients.
    taken: Arc<()>,
}

impl Slots {
    pub(super) fn new(count: usize) -> Self {
        Self { count, taken: Arc::default() }
    }

    fn take(&self) -> Option<Slot> {
        let slot = self.taken.clone();
        // The count includes the reference in `self`.
        (Arc::strong_count(&slot) <= self.count + 1).then(|| Slot(Cell::new(slot)))
    }

    /// Serves the client on a new thread, or returns it if all slots are taken.
    pub(super) fn serve(
        &self,
        client: File,
        serve_client: impl FnOnce(&File, &Slot) -> io::Result<()> + Send + 'static,
    ) -> Option<File> {
        let Some(slot) = self.take() else { return Some(client) };
        let report = |cause| debug!("Dropped a client: {cause}");
        let work = move || {
            serve_client(&client, &slot).unwrap_or_else(report);
            // Free the slot before the connection closes, so that the client can reconnect at once.
            drop(slot);
        };
        spawn("client", work).map(drop).unwrap_or_else(report);
        None
    }
}
