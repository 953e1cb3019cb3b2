//! The control socket's protocol, in lines of JSON. The client sends one line. The daemon sends any number of lines
//! with `progress` or a `part`, then one with the `result` or an `error`, and closes the connection.
//!
//! ```text
//! {"version":1,"command":"reload"}
//! {"version":1,"progress":"Routing"}
//! {"version":1,"result":{"changes":["sm_priority changed from 3 to 7"],"notices":[]}}
//! {"version":1,"error":{"kind":"refused","message":"..."}}
//! ```
//!
//! Both sides ignore fields that they do not know, so a new command, field or kind of error needs no new version.

use std::io::{self, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const VERSION: u32 = 1;

/// The request of one `weft` command. Its fields are sent beside `version` and `command`.
pub trait Request: Serialize + DeserializeOwned {
    const COMMAND: &'static str;
    /// What `--json` prints.
    type Answer: Serialize + DeserializeOwned;

    /// If so, only root and the daemon's own user may send the request.
    fn changes_anything(&self) -> bool;
}

#[derive(Deserialize)]
pub struct CommandName {
    pub command: String,
}

/// The same request, whose answer stays JSON.
#[derive(Serialize, Deserialize)]
pub struct Unparsed<R>(pub R);

impl<R: Request> Request for Unparsed<R> {
    const COMMAND: &'static str = R::COMMAND;
    type Answer = Box<RawValue>;

    fn changes_anything(&self) -> bool {
        self.0.changes_anything()
    }
}

/// One line from the daemon. Exactly one field is set.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Refusal>,
}

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub kind: RefusalKind,
    pub message: String,
    /// The daemon has too many clients, and has not read the request. The client may send it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_busy: bool,
    /// The name that matched nothing in the subnet, if that is the cause.
    #[serde(skip)]
    pub unknown_name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefusalKind {
    /// Malformed, too long, too slow or an unknown command.
    BadRequest,
    BadVersion,
    /// A name matches nothing in the subnet, or is ambiguous.
    BadName,
    /// What was to be created is there already.
    Exists,
    Forbidden,
    /// Only a master that has routed the subnet can answer.
    NotMaster,
    /// Too many clients, or a daemon that is stopping.
    Unavailable,
    /// The daemon has tried, and has changed nothing.
    Refused,
    #[serde(other)]
    Unknown,
}

impl RefusalKind {
    pub fn because(self, cause: impl ToString) -> Refusal {
        Refusal { kind: self, message: cause.to_string(), is_busy: false, unknown_name: None }
    }
}

pub fn send_request<R: Request>(peer: impl Write, request: &R) -> io::Result<()> {
    #[derive(Serialize)]
    struct Named<'a, R> {
        command: &'static str,
        #[serde(flatten)]
        request: &'a R,
    }
    send(peer, &Named { command: R::COMMAND, request })
}

pub fn send(mut peer: impl Write, body: &impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Envelope<T> {
        version: u32,
        #[serde(flatten)]
        body: T,
    }
    let mut line = serde_json::to_vec(&Envelope { version: VERSION, body })?;
    line.push(b'\n');
    peer.write_all(&line)
}

/// Parses a line, after checking its protocol version.
pub fn decode<T: DeserializeOwned>(line: &[u8]) -> Result<T, Refusal> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    // [`send`] puts the version first, which saves a pass over a long answer.
    let is_own = line.starts_with(format!(r#"{{"version":{VERSION},"#).as_bytes());
    match if is_own { VERSION } else { parse::<Versioned>(line)?.version } {
        VERSION => parse(line),
        other => Err(RefusalKind::BadVersion.because(format_args!(
            "the message is in version {other} of the protocol, not {VERSION}; use the weft that came with the daemon"
        ))),
    }
}

pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Refusal> {
    let malformed = |cause| RefusalKind::BadRequest.because(format_args!("the message is not understood: {cause}"));
    serde_json::from_slice(json).map_err(malformed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::reload::Reloaded;

    #[test]
    fn a_reply_of_a_later_release_is_understood() {
        let line = br#"{"took":3,"version":1,"result":{"changes":["a"],"notices":[],"ports":7}}"#;
        let result = decode::<Reply>(line).unwrap().result.unwrap();
        assert_eq!(parse::<Reloaded>(result.get().as_bytes()).unwrap().changes, ["a"]);
        let line = br#"{"version":1,"error":{"kind":"new","message":"b"}}"#;
        assert_eq!(decode::<Reply>(line).unwrap().error.unwrap().message, "b");
    }
}
