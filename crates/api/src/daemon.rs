//! One running daemon, and the exchange with it.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use weft_mad::Guid;

use crate::client::{Client, ClientError, Interim};
use crate::protocol::Request;

/// The pause before a daemon that has too many clients is asked again doubles from the shortest to the longest.
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub struct Daemon {
    pub folder: PathBuf,
    pub port: Guid,
}

impl Daemon {
    /// Ignores the daemon's progress.
    pub fn ask<R: Request>(&self, request: &R, timeout: Duration) -> Result<R::Answer, ClientError> {
        self.exchange(request, timeout, timeout, &mut |_| ControlFlow::Continue(()))
    }

    /// Asks again while the daemon has too many clients, for up to `patience`.
    pub fn exchange<R: Request>(
        &self,
        request: &R,
        patience: Duration,
        timeout: Duration,
        note: &mut dyn FnMut(Interim<'_>) -> ControlFlow<()>,
    ) -> Result<R::Answer, ClientError> {
        let start = Instant::now();
        let mut pause = SHORTEST_PAUSE;
        loop {
            let client = Client::connect(&self.folder, self.port)?.ok_or(ClientError::Closed)?;
            match client.ask(request, start, timeout, note) {
                Err(ClientError::Refused(refusal)) if refusal.is_busy && start.elapsed() + 2 * pause < patience => {
                    std::thread::sleep(pause);
                    pause = LONGEST_PAUSE.min(2 * pause);
                }
                outcome => return outcome,
            }
        }
    }
}
