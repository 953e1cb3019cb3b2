//! What an operator has drained.

use std::collections::BTreeMap;
use std::fmt;

use weft_fabric::PortKey;
use weft_mad::{Guid, PortNum};

use super::{KeptTrunk, NamedPort};

/// By [`Drain::port`].
pub type Drains = BTreeMap<PortKey, Drain>;
/// Drains to add, or with `None` to remove.
pub type DrainChanges = BTreeMap<PortKey, Option<Drain>>;

/// A switch, or a cable. That of a cable holds for any trunk at either of its ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Drain {
    /// Port 0 stands for the whole switch.
    pub port: NamedPort,
    /// `None` for a switch, and for a port that had no link when it was drained.
    pub far: Option<NamedPort>,
    /// The port GUID of the manager that was asked. Those of other subnets may share its file.
    pub manager: Guid,
}

impl Drain {
    pub fn is_of_switch(&self) -> bool {
        self.port.at.number == PortNum::MANAGEMENT
    }

    pub fn ends(&self) -> impl Iterator<Item = NamedPort> + use<> {
        [self.port].into_iter().chain(self.far)
    }

    pub fn covers(&self, trunk: &KeptTrunk) -> bool {
        if self.is_of_switch() {
            return trunk.ends.iter().any(|end| end.guid == self.port.at.guid);
        }
        self.ends().any(|end| trunk.ends.contains(&end.at))
    }
}

impl fmt::Display for Drain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.far {
            _ if self.is_of_switch() => write!(f, "switch \"{}\" ({})", self.port.name, self.port.at.guid),
            Some(far) => write!(f, "link {} <-> {far}", self.port),
            None => write!(f, "the link of {}", self.port),
        }
    }
}
