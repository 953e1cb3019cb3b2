//! Why the SM cannot manage the node behind a link.

use std::fmt;

use serde::{Deserialize, Serialize};
use weft_mad::{AttributeId, DirectedPath, Guid, Lid, Status};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureCause {
    NotResponding(AttributeId),
    /// The node does not respond, and its PortInfo shows that another SM gave it an M_Key.
    UnknownMKey(AttributeId),
    Refuses(AttributeId, Status),
    /// The node accepted a Set and did not keep the value.
    IgnoresSet(AttributeId),
    InvalidNodeInfo,
    /// The directed route to the node led to some other node.
    IdentityChanged,
    DuplicateGuid {
        guid: Guid,
        holder: String,
    },
    TooManyHops,
    LftTooSmall {
        highest: Lid,
        needed: Lid,
    },
    NoLid {
        limit: Lid,
    },
}

impl FailureCause {
    /// The ERR code in the log. The first three are OpenSM's codes for the same faults.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NotResponding(_) => "3113",
            Self::Refuses(..) => "3111",
            Self::DuplicateGuid { .. } => "0D01",
            Self::IgnoresSet(_) => "8101",
            Self::InvalidNodeInfo | Self::IdentityChanged => "8102",
            Self::TooManyHops => "8103",
            Self::LftTooSmall { .. } => "8104",
            Self::NoLid { .. } => "8105",
            Self::UnknownMKey(_) => "8107",
        }
    }
}

impl fmt::Display for FailureCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotResponding(attribute) => write!(f, "does not answer {attribute}"),
            Self::UnknownMKey(attribute) => {
                write!(f, "does not answer {attribute}, and has an M_Key that we do not hold")
            }
            Self::Refuses(attribute, status) => {
                write!(f, "refuses {attribute} with status {status} ({})", status.meaning())
            }
            Self::IgnoresSet(attribute) => write!(f, "does not keep the {attribute} that it is given"),
            Self::InvalidNodeInfo => write!(f, "answers with an impossible NodeInfo"),
            Self::IdentityChanged => write!(f, "does not keep its identity"),
            Self::DuplicateGuid { guid, holder } => {
                write!(f, "has the duplicate GUID {guid}, which belongs to {holder}")
            }
            Self::TooManyHops => {
                write!(f, "is beyond the {} hops that a directed route can take", DirectedPath::MAX_HOPS)
            }
            Self::LftTooSmall { highest, needed } => {
                write!(f, "forwards LIDs only up to {highest}, and the subnet needs {needed}")
            }
            Self::NoLid { limit } => write!(f, "can get no LID: all up to the limit of {limit} are in use"),
        }
    }
}
