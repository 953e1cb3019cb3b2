//! The client side of the control socket.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::value::RawValue;
use weft_mad::Guid;

use super::protocol::{self, Refusal, Reply, Request};
use crate::socket_lines::{Input, SocketLines};
use crate::socket_path;

/// The counters of a full subnet take a quarter of this.
const LONGEST_REPLY: usize = 1 << 30;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot use {}: {cause}", path.display())]
    Socket { path: PathBuf, cause: io::Error },
    #[error("no answer within {} s; the daemon may still be at work, and its log will tell", .0.as_secs())]
    Timeout(Duration),
    #[error("the daemon closed the connection without an answer")]
    Closed,
    #[error("the answer is longer than {} MiB", LONGEST_REPLY >> 20)]
    TooLong,
    #[error("the answer was not awaited")]
    Abandoned,
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// A line that the daemon sends before the result.
pub enum Interim<'a> {
    Progress(&'a str),
    Part(&'a RawValue),
}

pub struct Client {
    path: PathBuf,
    daemon: File,
}

impl Client {
    /// `None` if no daemon is there, though a killed one may have left its socket.
    pub fn connect(folder: &Path, port: Guid) -> Result<Option<Self>, ClientError> {
        let path = socket_path::path_of(folder, port);
        match socket_path::connect(&path) {
            Ok(daemon) => Ok(Some(Self { path, daemon: daemon.into() })),
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(None),
            Err(cause) => Err(ClientError::Socket { path, cause }),
        }
    }

    /// `timeout` covers the whole answer, and counts from `start`.
    pub fn ask<R: Request>(
        self,
        request: &R,
        start: Instant,
        timeout: Duration,
        note: &mut dyn FnMut(Interim<'_>) -> ControlFlow<()>,
    ) -> Result<R::Answer, ClientError> {
        // A daemon with too many clients refuses and closes without reading, so read its answer even if the send fails.
        let sent = protocol::send_request(&self.daemon, request);
        let result = self.await_result(sent, start, timeout, note)?;
        Ok(protocol::parse(result.get().as_bytes())?)
    }

    fn await_result(
        &self,
        sent: io::Result<()>,
        start: Instant,
        timeout: Duration,
        note: &mut dyn FnMut(Interim<'_>) -> ControlFlow<()>,
    ) -> Result<Box<RawValue>, ClientError> {
        let failed = |cause| ClientError::Socket { path: self.path.clone(), cause };
        let mut lines = SocketLines::new(&self.daemon, LONGEST_REPLY);
        loop {
            let reply: Reply = match lines.next(timeout.saturating_sub(start.elapsed())).map_err(failed)? {
                Input::Line(line) => protocol::decode(&line)?,
                Input::TooLong => return Err(ClientError::TooLong),
                Input::Timeout => return Err(ClientError::Timeout(timeout)),
                Input::End => return Err(sent.map_or_else(failed, |()| ClientError::Closed)),
            };
            let interim = match reply {
                Reply { error: Some(refusal), .. } => return Err(refusal.into()),
                Reply { result: Some(result), .. } => return Ok(result),
                Reply { progress: Some(ref activity), .. } => Interim::Progress(activity),
                Reply { part: Some(ref part), .. } => Interim::Part(part),
                _ => continue,
            };
            if note(interim).is_break() {
                return Err(ClientError::Abandoned);
            }
        }
    }
}
