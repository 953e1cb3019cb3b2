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
const WRITE_PATIENCE: Duration = Duration::from_secs(10);
/// The pause after a failure, such as a lack of descriptors.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// Dropping it ends the accepting. Clients that are connected go on.
pub struct Acceptor(Arc<OwnedFd>);

impl Acceptor {
    /// `admit` must not wait for the client.
    pub fn start(name: &str, listener: OwnedFd, admit: impl Fn(File) + Send + 'static) -> io::Result<Self> {
        let listener = Arc::new(listener);
        let acceptor = Self(listener.clone());
        spawn(name, move || {
            while Arc::strong_count(&listener) > 1 {
                let accepted = accept_with(&listener, SocketFlags::CLOEXEC).and_then(|client| {
                    set_socket_timeout(&client, Timeout::Send, Some(WRITE_PATIENCE)).map(|()| client)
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
        // This wakes the thread.
        _ = shutdown(&self.0, Shutdown::Both);
    }
}

/// A client's place among some [`Seats`], until it is dropped.
pub struct Seat(Cell<Arc<()>>);

impl Seat {
    /// Returns whether there was room.
    pub fn move_to(&self, seats: &Seats) -> bool {
        seats.take().map(|other| self.0.swap(&other.0)).is_some()
    }
}

/// Room for so many clients at once.
pub struct Seats {
    count: usize,
    /// Cloned by each client's thread.
    taken: Arc<()>,
}

impl Seats {
    pub fn new(count: usize) -> Self {
        Self { count, taken: Arc::default() }
    }

    fn take(&self) -> Option<Seat> {
        let seat = self.taken.clone();
        // One of the count is `self`.
        (Arc::strong_count(&seat) <= self.count + 1).then(|| Seat(Cell::new(seat)))
    }

    /// Gives the client back if there is no room.
    pub fn serve(
        &self,
        client: File,
        converse: impl FnOnce(&File, &Seat) -> io::Result<()> + Send + 'static,
    ) -> Option<File> {
        let Some(seat) = self.take() else { return Some(client) };
        let report = |cause| debug!("Dropped a client: {cause}");
        let work = move || {
            converse(&client, &seat).unwrap_or_else(report);
            // Before the client sees the end, so that it may come straight back.
            drop(seat);
        };
        spawn("client", work).map(drop).unwrap_or_else(report);
        None
    }
}
