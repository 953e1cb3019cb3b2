//! Why the SM cannot manage the node behind a link.

use std::fmt;

use weft_mad::{AttributeId, DirectedPath, Guid, Lid, Status};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Silent(AttributeId),
    /// It is silent, and its PortInfo shows that another manager gave it an M_Key.
    Locked(AttributeId),
    Refuses(AttributeId, Status),
    /// It accepted a Set and did not keep the value.
    Forgets(AttributeId),
    Implausible,
    /// The path to it led to some other node.
    Misplaced,
    Duplicate {
        guid: Guid,
        holder: String,
    },
    TooFar,
    TableTooSmall {
        highest: Lid,
        needed: Lid,
    },
    NoLid {
        limit: Lid,
    },
}

impl Cause {
    /// For the log. The first three are OpenSM's for the same faults.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Silent(_) => "3113",
            Self::Refuses(..) => "3111",
            Self::Duplicate { .. } => "0D01",
            Self::Forgets(_) => "8101",
            Self::Implausible | Self::Misplaced => "8102",
            Self::TooFar => "8103",
            Self::TableTooSmall { .. } => "8104",
            Self::NoLid { .. } => "8105",
            Self::Locked(_) => "8107",
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Silent(attribute) => write!(f, "does not answer {attribute}"),
            Self::Locked(attribute) => write!(f, "does not answer {attribute}, and has an M_Key that we do not hold"),
            Self::Refuses(attribute, status) => {
                write!(f, "refuses {attribute} with status {status} ({})", status.meaning())
            }
            Self::Forgets(attribute) => write!(f, "does not keep the {attribute} that it is given"),
            Self::Implausible => write!(f, "answers with an impossible NodeInfo"),
            Self::Misplaced => write!(f, "does not keep its identity"),
            Self::Duplicate { guid, holder } => write!(f, "has the duplicate GUID {guid}, which belongs to {holder}"),
            Self::TooFar => write!(f, "is beyond the {} hops that a directed route can take", DirectedPath::MAX_HOPS),
            Self::TableTooSmall { highest, needed } => {
                write!(f, "forwards LIDs only up to {highest}, and the subnet needs {needed}")
            }
            Self::NoLid { limit } => write!(f, "can get no LID: all up to the limit of {limit} are in use"),
        }
    }
}
