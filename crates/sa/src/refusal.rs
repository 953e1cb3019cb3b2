//! Why a request is answered with an error.

use weft_mad::{Gid, Status};

#[derive(Debug)]
pub struct Refusal {
    pub status: Status,
    /// In words that follow a colon.
    pub cause: String,
    /// Set where an administrator would want to know.
    pub complaint: Option<Complaint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Complaint {
    Join {
        mgid: Gid,
    },
    Path {
        dgid: Gid,
    },
    /// Of a service, a subscription or an alias, or of any size.
    Other,
}

impl Refusal {
    pub fn new(status: Status, cause: impl Into<String>) -> Self {
        Self { status, cause: cause.into(), complaint: None }
    }

    pub fn invalid(cause: impl Into<String>) -> Self {
        Self::new(Status::REQUEST_INVALID, cause)
    }

    pub fn no_records(cause: impl Into<String>) -> Self {
        Self::new(Status::NO_RECORDS, cause)
    }

    pub fn no_resources(cause: impl Into<String>) -> Self {
        Self::new(Status::NO_RESOURCES, cause).with(Complaint::Other)
    }

    pub fn denied(cause: impl Into<String>) -> Self {
        Self::new(Status::REQUEST_DENIED, cause).with(Complaint::Other)
    }

    #[must_use]
    pub fn with(self, complaint: Complaint) -> Self {
        Self { complaint: Some(complaint), ..self }
    }
}
