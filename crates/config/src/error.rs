//! Errors in the flags or the files. Each message is one line that gives the cause and the valid choices.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// An option is unknown or ambiguous, lacks its value, or has one that it does not take.
    #[error("{0}")]
    Usage(String),
    #[error("{option}: {problem}")]
    BadFlag { option: String, problem: String },
    #[error("{}:{line}: {key}: {problem}", path.display())]
    BadLine { path: PathBuf, line: usize, key: &'static str, problem: String },
    #[error("{}:{line}: {text}: {problem}", path.display())]
    BadText { path: PathBuf, line: usize, text: String, problem: String },
    /// An error whose line is not known.
    #[error("{}: {problem}", path.display())]
    BadFile { path: PathBuf, problem: String },
    #[error("cannot read the configuration file {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}: larger than {} MiB, the limit for a configuration file", path.display(), limit >> 20)]
    TooLarge { path: PathBuf, limit: usize },
    #[error("{}:{line}: found a NUL byte; expected text", path.display())]
    NotText { path: PathBuf, line: usize },
    #[error("{}: PARSE ERROR: line {line}: {text}: {problem}", path.display())]
    BadPartitions { path: PathBuf, line: usize, text: String, problem: String },
    /// The QoS policy cannot be read or understood.
    #[error(transparent)]
    QosPolicy(Box<ConfigError>),
    #[error("{} is in force, but no longer exists; put it back, or write a new one in its place", path.display())]
    Vanished { path: PathBuf },
    #[error(
        "partitions are in force, but the configuration now defines none, which would open the fabric; \
         if that is meant, define the default partition with all ports as full members"
    )]
    WouldOpen,
    #[error(
        "{} is missing or defines no partition, which would open the fabric; \
         if that is meant, name no file, or define the default partition with all ports as full members",
        path.display()
    )]
    NoPartitions { path: PathBuf },
    #[error("m_key_per_port needs an m_key other than 0, from which each port's M_Key is derived")]
    NoSecret,
}

impl ConfigError {
    /// The status with which OpenSM exits for this kind of fault.
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Usage(_) => 2,
            _ => 255,
        }
    }

    /// Uses OpenSM's `PARSE ERROR` wording, which log watchers look for.
    pub(crate) fn with_parse_error_landmark(self) -> Self {
        match self {
            Self::BadText { path, line, text, problem } => Self::BadPartitions { path, line, text, problem },
            other => other,
        }
    }
}

/// A user's text as it appears in a message: short, and on one line.
pub(crate) fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 100;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
