//! The SM's whole configuration: the operator's flags and files, and what a master inherits from the fabric.

use std::collections::BTreeMap;
use std::sync::Arc;

use weft_config::{Policy, Settings};
use weft_fabric::PortKey;
use weft_mad::{Guid, Mtu, VlCount};
use weft_routing::Options;
use weft_subnet::Digest;

use crate::keys::{Protection, SubnetProtection};

#[derive(Clone, Debug, Default)]
pub struct Configuration {
    pub settings: Settings,
    pub policy: Arc<Policy>,
    pub routing: Options,
    pub origin: Origin,
    /// The keys whose values in the files differ from those in `settings`, because only a restart changes them.
    pub awaiting_restart: Vec<&'static str>,
    /// Empty, except in the configuration that a master derives from its files and the fabric.
    pub inherited: Arc<Inherited>,
}

impl Configuration {
    /// The M_Key fields that the end port with this GUID should have.
    pub(crate) fn protection_of(&self, port_guid: Guid) -> Protection {
        let inherited = self.inherited.protections.get(&port_guid).copied();
        inherited.unwrap_or_else(|| SubnetProtection::new(&self.settings).of_port(port_guid))
    }

    /// Whether the two have the same settings, policy and routing options.
    pub(crate) fn has_same_values(&self, other: &Self) -> bool {
        (&self.settings, &self.policy, &self.routing) == (&other.settings, &other.policy, &other.routing)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// The files have just been read, at a start or a reload.
    #[default]
    Files,
    /// The files were read earlier: a command has changed a setting, or the port is back after a driver reload.
    Memory,
}

/// The values that single ports and links keep, where they differ from the settings in force.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inherited {
    /// Keyed by port GUID.
    pub(crate) protections: BTreeMap<Guid, Protection>,
    /// Keyed by the end that the sweep names the link by. The key holds a port GUID, not a node GUID.
    pub(crate) links: BTreeMap<PortKey, LinkLimits>,
    /// The operator has asked for `max_op_vls`, so applying it may restart an Active link.
    pub(crate) may_change_vls: bool,
    /// See [`weft_subnet::MasterGroups::digest`].
    pub partitions_digest: Option<Digest>,
}

/// A field is `None` if the link runs at the most that it supports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LinkLimits {
    pub mtu: Option<Mtu>,
    pub vls: Option<VlCount>,
}
