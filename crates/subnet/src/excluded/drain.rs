//! The links and switches that an operator has drained, and the ports that an operator has disabled.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use weft_fabric::PortKey;
use weft_mad::{Guid, PortNum};

use super::{ExcludedIsl, NamedPort};

/// Keyed by [`Drain::port`].
pub type Drains = BTreeMap<PortKey, Drain>;
/// Drains to add, or with `None` to remove.
pub type DrainChanges = BTreeMap<PortKey, Option<Drain>>;

/// A drained switch or link. The drain of a link applies to any ISL at either of its two ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drain {
    /// Port 0 stands for the whole switch.
    pub port: NamedPort,
    /// `None` for a switch, and for a port that had no link when it was drained.
    pub remote: Option<NamedPort>,
    /// The port GUID of the SM that was asked to drain. The SMs of other subnets may share the same drains file.
    pub sm_guid: Guid,
    /// Whether `port` is also to be kept disabled. Only then may it lead to an HCA.
    pub is_disabled: bool,
}

impl Drain {
    pub fn is_switch_drain(&self) -> bool {
        self.port.key.number == PortNum::MANAGEMENT
    }

    pub fn ends(&self) -> impl Iterator<Item = NamedPort> + use<> {
        [self.port].into_iter().chain(self.remote)
    }

    pub fn covers(&self, isl: &ExcludedIsl) -> bool {
        if self.is_switch_drain() {
            return isl.ends.iter().any(|end| end.guid == self.port.key.guid);
        }
        self.ends().any(|end| isl.ends.contains(&end.key))
    }
}

impl fmt::Display for Drain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.remote {
            _ if self.is_switch_drain() => {
                write!(f, "switch \"{}\" ({})", self.port.name.short_name(), self.port.key.guid)
            }
            Some(remote) => write!(f, "link {} <-> {remote}", self.port),
            None => write!(f, "the link of {}", self.port),
        }
    }
}
