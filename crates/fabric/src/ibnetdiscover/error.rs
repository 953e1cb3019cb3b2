//! Why a topology file is refused.

use std::fmt;

use weft_mad::{Guid, NodeDescription, PAYLOAD_SIZE, PortNum};

use super::{MAX_FILE_SIZE, MAX_NODES, MAX_PORTS};

/// Prints as `line 12: the cause`. The caller adds the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ParseError {
    line: Option<usize>,
    cause: Cause,
}

impl ParseError {
    /// The line number, from 1. `None` for an error in the file as a whole.
    pub fn line(&self) -> Option<usize> {
        self.line
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.cause),
            None => self.cause.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Cause {
    #[error("the file is larger than the limit of {} MiB", MAX_FILE_SIZE >> 20)]
    TooLarge,
    #[error("a subnet cannot have more than {MAX_NODES} nodes")]
    TooManyNodes,
    #[error("the nodes have more than the limit of {MAX_PORTS} ports")]
    TooManyPorts,
    #[error("there is no Switch, Ca, Hca or Rt line: this is not the output of ibnetdiscover")]
    NoNodes,
    #[error("expected {expected}, but found {found}")]
    Syntax { expected: &'static str, found: Excerpt },
    #[error("a port is listed before any Switch, Ca, Hca or Rt line")]
    PortWithoutNode,
    #[error("the name {name} was already used on line {first}")]
    RepeatedName { name: Excerpt, first: usize },
    #[error("GUID {guid} already belongs to the node on line {first}")]
    RepeatedGuid { guid: Guid, first: usize },
    #[error("there is no node named {0}; is the file cut short?")]
    UnknownNode(Excerpt),
    #[error("{name} has ports 1 to {count}, and no port {port}")]
    UnknownPort { name: Excerpt, port: PortNum, count: u8 },
    #[error("port {0} is cabled to itself")]
    PortToItself(PortNum),
    #[error("port {port} of {name} already has another cable, from line {first}")]
    SecondLink { name: Excerpt, port: PortNum, first: usize },
}

impl Cause {
    pub(super) fn at(self, line: usize) -> ParseError {
        ParseError { line: Some(line), cause: self }
    }

    pub(super) fn in_file(self) -> ParseError {
        ParseError { line: None, cause: self }
    }
}

/// Up to 64 bytes of the file, quoted and escaped so that they are safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Excerpt(Box<NodeDescription>);

impl Excerpt {
    pub(super) fn of(text: &[u8]) -> Self {
        let mut bytes = [0; PAYLOAD_SIZE];
        for (slot, &byte) in bytes.iter_mut().zip(text) {
            *slot = if byte == b'"' { b'\'' } else { byte };
        }
        Self(Box::new(NodeDescription(bytes)))
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.bytes().is_empty() { f.write_str("nothing") } else { write!(f, "\"{}\"", self.0) }
    }
}
