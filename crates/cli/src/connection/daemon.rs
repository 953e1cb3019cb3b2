//! One running daemon, and the exchange with it.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use weft_api::client::{Client, ClientError, Interim};
use weft_api::protocol::Request;
use weft_mad::Guid;

use crate::Failure;
use crate::progress::Activity;

/// The pause before a daemon that has too many clients is asked again doubles from the shortest to the longest.
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Daemon {
    pub folder: PathBuf,
    pub port: Guid,
}

impl Daemon {
    pub(crate) fn ask<R: Request>(&self, request: &R, timeout: Duration) -> Result<R::Answer, ClientError> {
        let activity = Activity::start("Waiting for the daemon");
        self.exchange(request, timeout, timeout, &mut |interim| {
            if let Interim::Progress(what) = interim {
                activity.set(what);
            }
            ControlFlow::Continue(())
        })
    }

    /// Passes each part of a stream to `take`, until `take` breaks or the daemon ends the stream. `timeout` applies
    /// only to the wait for a free place.
    pub(crate) fn follow<P: DeserializeOwned>(
        &self,
        request: &impl Request,
        timeout: Duration,
        mut take: impl FnMut(P) -> ControlFlow<()>,
    ) -> Result<(), Failure> {
        let mut malformed = None;
        let ended = self.exchange(request, timeout, Duration::MAX, &mut |interim| {
            let Interim::Part(part) = interim else { return ControlFlow::Continue(()) };
            let part = serde_json::from_str(part.get()).map_err(|cause| malformed = Some(cause));
            part.map_or(ControlFlow::Break(()), &mut take)
        });
        match (ended, malformed) {
            (_, Some(cause)) => Err(Failure::new(format!("the daemon's answer is not understood: {cause}"))),
            (Ok(_) | Err(ClientError::Abandoned), None) => Ok(()),
            (Err(ClientError::Closed), None) => Err(Failure::new("the daemon has stopped")),
            (Err(cause), None) => Err(failure(cause)),
        }
    }

    /// Asks again while the daemon has too many clients, for up to `patience`.
    fn exchange<R: Request>(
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

pub(super) fn failure(cause: ClientError) -> Failure {
    Failure::new(weft_text::escape(&cause.to_string()))
}
