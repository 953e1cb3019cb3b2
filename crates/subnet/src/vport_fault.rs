//! Why an HCA port's virtual ports, or one of them, are not in use.

use std::fmt;

use serde::{Deserialize, Serialize};
use weft_mad::{AttributeId, Guid, VPortIndex};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum VPortFault {
    /// The HCA does not answer for this attribute, refuses it, or takes too long.
    Unanswered(AttributeId),
    Revision(u8),
    /// VPortInfo at this index has the physical port's GUID although the index is not 0, or the reverse.
    WrongGuid(VPortIndex),
    /// VPortInfo and VPortState disagree about this index.
    WrongState(VPortIndex),
    /// The answer to a Set of this attribute differs from what was sent.
    IgnoresSet(AttributeId),
    /// A Set of a virtual port's P_Keys has changed those of the physical port.
    SharedPKeyTable,
    GuidInUse(VPortIndex, Guid),
    NoLid(VPortIndex),
    TooMany(VPortIndex),
}

impl VPortFault {
    /// Whether the HCA seems to read our modifiers in another way than we mean them.
    pub fn is_misunderstanding(self) -> bool {
        matches!(self, Self::Revision(_) | Self::WrongGuid(_) | Self::WrongState(_) | Self::SharedPKeyTable)
    }
}

/// Gives a clause that follows the name of the physical port.
impl fmt::Display for VPortFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNWRITTEN: &str = "no virtual port is written to, since";
        match *self {
            Self::Unanswered(attribute) => write!(f, "{UNWRITTEN} {attribute} gets no answer in time"),
            Self::Revision(revision) => write!(f, "{UNWRITTEN} VirtualizationInfo has the revision {revision}, not 0"),
            Self::WrongGuid(index) => write!(f, "{UNWRITTEN} VPortInfo has the wrong GUID for the index {index}"),
            Self::WrongState(index) => write!(f, "{UNWRITTEN} VPortInfo and VPortState differ for the index {index}"),
            Self::IgnoresSet(attribute) => write!(f, "{UNWRITTEN} a Set of {attribute} does not take effect"),
            Self::SharedPKeyTable => write!(f, "{UNWRITTEN} writing one has changed the physical port's P_Keys"),
            Self::GuidInUse(index, guid) => {
                write!(f, "virtual port {index} is refused, since another port has its GUID {guid}")
            }
            Self::NoLid(index) => write!(f, "no LID is left for virtual port {index}"),
            Self::TooMany(top) => write!(f, "the indexes go up to {top}, and none above {} is used", VPortIndex::MAX),
        }
    }
}
