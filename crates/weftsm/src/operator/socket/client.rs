//! The side of the control socket that asks.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use weft_mad::Guid;

use super::place;
use super::protocol::{self, Refusal, Reply, Request};
use crate::operator::lines::{Input, Lines};

const LONGEST_REPLY: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot use {}: {cause}", path.display())]
    Socket { path: PathBuf, cause: io::Error },
    #[error("no answer within {} s; the daemon may still be at work, and its log will tell", .0.as_secs())]
    Silence(Duration),
    #[error("the daemon closed the connection without an answer")]
    Closed,
    #[error("the answer is longer than {} MiB", LONGEST_REPLY >> 20)]
    TooLong,
    #[error(transparent)]
    Refused(#[from] Refusal),
}

pub struct Client {
    path: PathBuf,
    daemon: File,
}

impl Client {
    /// `None` if no daemon is there, though a killed one may have left its socket.
    pub fn connect(folder: &Path, port: Guid) -> Result<Option<Self>, ClientError> {
        let path = place::path_of(folder, port);
        match place::connect(&path) {
            Ok(daemon) => Ok(Some(Self { path, daemon: daemon.into() })),
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(None),
            Err(cause) => Err(ClientError::Socket { path, cause }),
        }
    }

    pub fn ask<T: DeserializeOwned>(self, request: &Request, patience: Duration) -> Result<T, ClientError> {
        // A daemon that has no room says so and closes, without reading.
        let sent = protocol::send(&self.daemon, request);
        let failed = |cause| ClientError::Socket { path: self.path.clone(), cause };
        match Lines::new(&self.daemon, LONGEST_REPLY).next(patience).map_err(failed)? {
            Input::Line(line) => match protocol::decode(&line)? {
                Reply::Result(result) => Ok(result),
                Reply::Error(refusal) => Err(refusal.into()),
            },
            Input::TooLong => Err(ClientError::TooLong),
            Input::Silence => Err(ClientError::Silence(patience)),
            Input::End => Err(sent.map_or_else(failed, |()| ClientError::Closed)),
        }
    }
}
