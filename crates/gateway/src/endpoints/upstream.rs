//! The daemon that serves one HTTP request.

use std::time::Instant;

use weft_api::client::ClientError;
use weft_api::daemon::Daemon;
use weft_api::protocol::Request;

use crate::FindDaemon;
use crate::limits::ANSWER_TIMEOUT;
use crate::rejection::Rejection;

pub(crate) struct Upstream {
    daemon: Daemon,
    deadline: Instant,
}

impl Upstream {
    pub(crate) fn find(find_daemon: &FindDaemon, deadline: Instant) -> Result<Self, Rejection> {
        let daemon = find_daemon(deadline.saturating_duration_since(Instant::now())).map_err(Rejection::unavailable)?;
        Ok(Self { daemon, deadline })
    }

    pub(super) fn ask<R: Request>(&self, request: &R) -> Result<R::Answer, ClientError> {
        match self.daemon.ask(request, self.deadline.saturating_duration_since(Instant::now())) {
            // The HTTP client has waited for the whole time, and not only for what was left of it.
            Err(ClientError::Timeout(_)) => Err(ClientError::Timeout(ANSWER_TIMEOUT)),
            outcome => outcome,
        }
    }
}
