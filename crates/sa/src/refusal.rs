//! Why a request is answered with an error.

use weft_mad::{Gid, Status};

#[derive(Debug)]
pub(crate) struct Refusal {
    pub status: Status,
    /// A clause for the log, where it follows a colon.
    pub cause: String,
    /// Set if the operator would want to know. Other refusals are logged only at debug level.
    pub log_topic: Option<LogTopic>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LogTopic {
    Join {
        mgid: Gid,
    },
    Path {
        dgid: Gid,
    },
    /// Any other request that is forbidden or exceeds a limit.
    Other,
}

impl Refusal {
    pub(crate) fn new(status: Status, cause: impl Into<String>) -> Self {
        Self { status, cause: cause.into(), log_topic: None }
    }

    pub(crate) fn invalid(cause: impl Into<String>) -> Self {
        Self::new(Status::REQUEST_INVALID, cause)
    }

    pub(crate) fn no_records(cause: impl Into<String>) -> Self {
        Self::new(Status::NO_RECORDS, cause)
    }

    pub(crate) fn no_resources(cause: impl Into<String>) -> Self {
        Self::new(Status::NO_RESOURCES, cause).logged_as(LogTopic::Other)
    }

    pub(crate) fn denied(cause: impl Into<String>) -> Self {
        Self::new(Status::REQUEST_DENIED, cause).logged_as(LogTopic::Other)
    }

    #[must_use]
    pub(crate) fn logged_as(self, log_topic: LogTopic) -> Self {
        Self { log_topic: Some(log_topic), ..self }
    }
}
