//! The dispatcher's requests and their outcomes.

use std::fmt;

use weft_mad::{
    AttributeId, DirectedPath, Guid, Key, Lid, MadHeader, ManagementClass, Method, Payload, SlToVlTable, Status,
};

/// One SMP.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// The node whose limit of SMPs in flight this counts against.
    pub node: Guid,
    pub path: Route,
    pub method: Method,
    pub attribute: AttributeId,
    pub modifier: u32,
    pub payload: Payload,
    pub m_key: Key,
    pub tries: Tries,
}

impl Request {
    pub(crate) fn is_write(&self) -> bool {
        self.method == Method::Set
    }

    /// An optimized SL2VL Set makes the switch write many tables before it answers.
    pub(super) fn needs_long_timeout(&self) -> bool {
        self.attribute == AttributeId::SlToVlTable && SlToVlTable::is_optimized(self.modifier)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Route {
    Directed(DirectedPath),
    Lid(Lid),
}

impl Route {
    pub(super) fn class(self) -> ManagementClass {
        match self {
            Self::Directed(_) => ManagementClass::DirectedRoute,
            Self::Lid(_) => ManagementClass::LidRouted,
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directed(path) => path.fmt(f),
            Self::Lid(lid) => write!(f, "to LID {lid}"),
        }
    }
}

/// Which dispatcher a transaction belongs to. The value is the lowest bit of the transaction ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Series {
    Sweep = 0,
    Election = 1,
}

impl Series {
    pub(crate) fn of(header: &MadHeader) -> Self {
        if header.transaction().sender_half() & 1 == 0 { Self::Sweep } else { Self::Election }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tries {
    /// No retry, for a node that has failed to respond before.
    One,
    /// Several tries of a few milliseconds, and then one full try. Meant for an SM that may be just starting.
    Eager,
    LoadedConfiguration,
}

/// The submitter's identifier for a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// After a Set, the value is unknown: the request or only its answer may have been lost.
    NoAnswer,
    /// The node answered "busy" for as long as the request would have waited for a silent one.
    Busy,
    /// Any other bad status.
    Refused(Status),
    /// The SM took the request back, through no fault of the node. An earlier try of a Set may have taken effect.
    Withdrawn,
}

pub(crate) type Outcome = Result<Payload, Failure>;
