//! Partitions: which P_Keys each port holds, and the multicast groups that exist before anyone joins.
//!
//! `conf` turns partitions.conf into [`Rule`]s, and the [`Builder`] turns rules from any format into [`Partitions`].

mod builder;
mod changes;
mod conf;
mod groups;
mod inherited;
mod members;
pub(crate) mod rule;
pub(crate) mod words;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use builder::Builder;
use groups::Groups;
pub use groups::PartitionGroup;
use inherited::InheritedMembers;
use members::Members;
pub use members::{Candidate, PortKeys};
use rule::Rule;
use weft_mad::{Guid, NodeType, PKey, Sl};

use crate::Settings;

const DEFAULT_NAME: &str = "Default";

#[derive(Clone, Debug, PartialEq)]
pub struct Partitions {
    /// As written, but each with its partition's P_Key and first name.
    rules: Vec<Rule>,
    /// By a limited member's key.
    by_key: BTreeMap<PKey, Partition>,
    by_name: BTreeMap<String, PKey>,
    members: Members,
    groups: Groups,
    /// In place of `rules` and `members`, for partitions that come from the fabric and not from a file.
    inherited: Option<InheritedMembers>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Partition {
    /// That of its first rule.
    name: Option<String>,
    sl: Sl,
    has_members: bool,
}

/// What holds without a file.
impl Default for Partitions {
    fn default() -> Self {
        Builder::new().finish(&mut |_| {})
    }
}

impl Partitions {
    /// No file defines any, so every port is a full member of the default partition.
    pub fn is_open(&self) -> bool {
        self.rules.is_empty() && !self.is_inherited()
    }

    pub fn is_inherited(&self) -> bool {
        self.inherited.is_some()
    }

    /// Every port has a key of the default partition, and the manager's port has the full one.
    pub fn keys_of(&self, port: Candidate, allows_both: bool) -> PortKeys {
        match &self.inherited {
            Some(members) => members.keys_of(port),
            None => self.members.keys_of(port, allows_both),
        }
    }

    /// Each MGID once, in the order of the file. A partition that lists no member has no groups.
    pub fn groups(&self) -> Vec<PartitionGroup> {
        let is_of_use = |group: &&PartitionGroup| self.find(group.pkey).is_some_and(|partition| partition.has_members);
        self.groups.in_order.iter().filter(is_of_use).copied().collect()
    }

    /// [`Self::groups`] with the values that the SA gives them. The settings do not change an inherited group.
    pub fn groups_under(&self, settings: &Settings) -> Vec<PartitionGroup> {
        let mut groups = if settings.disable_multicast { Vec::new() } else { self.groups() };
        for group in groups.iter_mut().filter(|_| !self.is_inherited()) {
            group.rate = group.rate.lowered_to(|rate| rate.0 <= settings.max_rate_enum);
            group.sl = if settings.qos { group.sl } else { Sl(0) };
        }
        groups
    }

    /// The P_Keys that each port would get, however the file spells or orders them. A digest of this text is stored, so
    /// it must never change.
    pub fn canonical_members(&self, allows_both: bool) -> String {
        let describe = |port_guid, node_type, is_manager| {
            let PortKeys { keys, first } = self.keys_of(Candidate { port_guid, node_type, is_manager }, allows_both);
            String::from_iter(keys.iter().chain(&first).map(|key| format!("{:04x}", key.0)))
        };
        let listed: BTreeSet<Guid> = self.listed_guids().map(|(guid, _)| guid).collect();
        let other = (0..).map(Guid).find(|guid| !listed.contains(guid)).unwrap_or_default();
        let (mut text, mut kinds) = (String::new(), BTreeSet::new());
        for node_type in [NodeType::ChannelAdapter, NodeType::Switch, NodeType::Router] {
            let usual = describe(other, node_type, false);
            text += &format!("{usual} {}\n", describe(other, node_type, true));
            // Most files treat all node types alike, and may list a whole subnet.
            if kinds.insert(usual.clone()) {
                let keys = listed.iter().map(|&guid| (guid, describe(guid, node_type, false)));
                text.extend(
                    keys.filter(|(_, keys)| *keys != usual).map(|(guid, keys)| format!("{:x} {keys}\n", guid.0)),
                );
            }
        }
        text
    }

    /// That of the partition, as written. `None` if there is no such partition.
    pub fn service_level(&self, pkey: PKey) -> Option<Sl> {
        self.find(pkey).map(|partition| partition.sl)
    }

    /// A full member's key.
    pub fn pkey_named(&self, name: &str) -> Option<PKey> {
        self.by_name.get(name).map(|pkey| pkey.as_full())
    }

    /// A limited member's key of each partition.
    pub fn pkeys(&self) -> impl Iterator<Item = PKey> {
        self.by_key.keys().copied()
    }

    pub fn name(&self, pkey: PKey) -> Option<&str> {
        let named = self.find(pkey).and_then(|partition| partition.name.as_deref());
        named.or((pkey.as_full() == PKey::DEFAULT_FULL).then_some(DEFAULT_NAME))
    }

    /// Each GUID that a list of members has, with that partition's key.
    pub fn listed_guids(&self) -> impl Iterator<Item = (Guid, PKey)> {
        self.rules.iter().flat_map(|rule| {
            rule.members.iter().filter_map(|&(ports, _)| match ports {
                rule::Ports::One(guid) => Some((guid, rule.pkey)),
                _ => None,
            })
        })
    }

    pub(crate) fn rules(&self) -> &[Rule] {
        &self.rules
    }

    fn find(&self, pkey: PKey) -> Option<&Partition> {
        self.by_key.get(&PKey(pkey.partition()))
    }
}

/// A partition as the log names it.
fn label(pkey: PKey, name: Option<&str>) -> String {
    match name.or((pkey == PKey::DEFAULT_LIMITED).then_some(DEFAULT_NAME)) {
        Some(name) => format!("partition {:#06x} {}", pkey.0, crate::error::quoted(name)),
        None => format!("partition {:#06x}", pkey.0),
    }
}
