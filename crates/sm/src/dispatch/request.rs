//! What goes into the dispatcher and what comes out.

use weft_mad::{AttributeId, DirectedPath, Guid, Payload, Status};

/// One directed-route SMP.
#[derive(Clone, Debug)]
pub struct Request {
    /// The node whose limit of SMPs in flight this counts against.
    pub node: Guid,
    pub path: DirectedPath,
    pub attribute: AttributeId,
    pub modifier: u32,
    /// Makes it a Set.
    pub payload: Option<Payload>,
    pub tries: Tries,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tries {
    /// For a node that has been silent before.
    One,
    Configured,
}

/// The submitter's name for a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// After a Set, the value is unknown: the request or only its answer may have been lost.
    NoAnswer,
    Refused(Status),
    /// Taken back, through no fault of the node.
    Withdrawn,
}

pub type Outcome = Result<Payload, Failure>;
