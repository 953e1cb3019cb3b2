//! The exchanges with a daemon that only commands need: one that shows progress, and one that follows a stream.

use std::ops::ControlFlow;
use std::time::Duration;

use serde::de::DeserializeOwned;
use weft_api::client::{ClientError, Interim};
use weft_api::daemon::Daemon;
use weft_api::protocol::Request;

use crate::Failure;
use crate::progress::Activity;

pub(super) const WAITING: &str = "Waiting for the daemon";

pub(crate) fn ask_with_progress<R: Request>(
    daemon: &Daemon,
    request: &R,
    timeout: Duration,
) -> Result<R::Answer, ClientError> {
    let activity = Activity::start(WAITING);
    daemon.exchange(request, timeout, timeout, &mut |interim| {
        if let Interim::Progress(what) = interim {
            activity.set(what);
        }
        ControlFlow::Continue(())
    })
}

/// Passes each part of a stream to `take`, until `take` breaks or the daemon ends the stream. `timeout` applies
/// only to the wait for a free place.
pub(crate) fn follow<P: DeserializeOwned>(
    daemon: &Daemon,
    request: &impl Request,
    timeout: Duration,
    mut take: impl FnMut(P) -> ControlFlow<()>,
) -> Result<(), Failure> {
    let mut malformed = None;
    let ended = daemon.exchange(request, timeout, Duration::MAX, &mut |interim| {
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

pub(super) fn failure(cause: ClientError) -> Failure {
    Failure::new(weft_text::escape(&cause.to_string()))
}
