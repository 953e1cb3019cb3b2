//! What passes over the control socket: one line of JSON each way, and then the daemon closes the connection.
//!
//! ```text
//! {"version":1,"command":"reload"}
//! {"version":1,"result":{"changes":["sm_priority changed from 3 to 7"],"notices":[]}}
//! {"version":1,"error":{"kind":"refused","message":"..."}}
//! ```
//!
//! Both sides ignore fields that they do not know, so a new command, field or kind of error needs no new version.

use std::io::{self, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Request {
    /// The result is a [`Reloaded`].
    Reload,
}

impl Request {
    /// Whether it is only for root and the daemon's own user.
    pub fn changes_anything(&self) -> bool {
        match self {
            Self::Reload => true,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply<T> {
    Result(T),
    Error(Refusal),
}

/// The lines that the reload has put in the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reloaded {
    pub changes: Vec<String>,
    pub notices: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub kind: RefusalKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefusalKind {
    /// Malformed, too long, too slow or an unknown command.
    BadRequest,
    BadVersion,
    Forbidden,
    /// Too many clients, or a daemon that is stopping.
    Unavailable,
    /// The daemon has tried, and has changed nothing.
    Refused,
    #[serde(other)]
    Unknown,
}

impl RefusalKind {
    pub fn because(self, cause: impl ToString) -> Refusal {
        Refusal { kind: self, message: cause.to_string() }
    }
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    #[serde(flatten)]
    body: T,
}

pub fn send(mut peer: impl Write, body: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(&Envelope { version: VERSION, body })?;
    line.push(b'\n');
    peer.write_all(&line)
}

pub fn decode<T: DeserializeOwned>(line: &[u8]) -> Result<T, Refusal> {
    let malformed = |cause| RefusalKind::BadRequest.because(format_args!("the message is not understood: {cause}"));
    match serde_json::from_slice::<Envelope<()>>(line).map_err(malformed)?.version {
        VERSION => serde_json::from_slice(line).map(|Envelope { body, .. }| body).map_err(malformed),
        other => Err(RefusalKind::BadVersion.because(format_args!(
            "the message is in version {other} of the protocol, not {VERSION}; use the weft that came with the daemon"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_of_a_later_release_is_understood() {
        let line = br#"{"took":3,"version":1,"result":{"changes":["a"],"notices":[],"ports":7}}"#;
        assert!(matches!(decode(line), Ok(Reply::Result(Reloaded { changes, .. })) if changes == ["a"]));
        let line = br#"{"version":1,"error":{"kind":"new","message":"b"}}"#;
        assert!(matches!(decode::<Reply<Reloaded>>(line), Ok(Reply::Error(refusal)) if refusal.message == "b"));
    }
}
