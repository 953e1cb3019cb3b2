//! Partitions: which P_Keys each port holds, and the multicast groups that exist before anyone joins.
//!
//! `conf` turns partitions.conf into [`Rule`]s, and the [`PartitionsBuilder`] turns rules from any format into
//! [`Partitions`].

mod builder;
mod changes;
mod conf;
mod groups;
mod inherited;
pub(crate) mod keywords;
mod members;
pub(crate) mod rule;
pub(crate) mod serialized;
pub(crate) mod write;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use builder::PartitionsBuilder;
use groups::Groups;
pub use groups::PartitionGroup;
use inherited::InheritedMembers;
use members::Members;
pub use members::{MemberPort, PortPKeys};
use rule::Rule;
use serde::{Deserialize, Serialize};
use weft_mad::{Guid, NodeType, PKey, Sl};

use crate::Settings;

const DEFAULT_NAME: &str = "Default";

#[derive(Clone, Debug, PartialEq)]
pub struct Partitions {
    /// The rules as written, except that each has its partition's P_Key and first name filled in.
    rules: Vec<Rule>,
    /// Indexed by the limited-member P_Key.
    by_key: BTreeMap<PKey, Partition>,
    by_name: BTreeMap<String, PKey>,
    members: Members,
    groups: Groups,
    /// Replaces `rules` and `members` when the partitions come from the fabric and not from a file.
    inherited: Option<InheritedMembers>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Partition {
    /// The name in the partition's first rule.
    name: Option<String>,
    sl: Sl,
    has_members: bool,
    /// The partition was found on the fabric, and the files lack it.
    is_only_found: bool,
}

/// The partitions that apply without a file.
impl Default for Partitions {
    fn default() -> Self {
        PartitionsBuilder::new().finish(&mut |_| {})
    }
}

impl Partitions {
    /// True if no file defines a partition, so that every port is a full member of the default partition.
    pub fn is_open(&self) -> bool {
        self.rules.is_empty() && !self.is_inherited()
    }

    pub fn is_inherited(&self) -> bool {
        self.inherited.is_some()
    }

    /// Whether the partition file defines this P_Key. The default partition always counts.
    pub fn is_in_file(&self, pkey: PKey) -> bool {
        self.find(pkey).is_some_and(|partition| !partition.is_only_found)
    }

    /// Every port gets a P_Key of the default partition, and the SM's port gets the full-member one.
    pub fn pkeys_of(&self, port: MemberPort, allows_both: bool) -> PortPKeys {
        match &self.inherited {
            Some(members) => members.pkeys_of(port),
            None => self.members.pkeys_of(port, allows_both),
        }
    }

    /// The multicast groups in file order, each MGID once. A partition that lists no member has no groups.
    pub fn groups(&self) -> Vec<PartitionGroup> {
        let is_of_use = |group: &&PartitionGroup| self.find(group.pkey).is_some_and(|partition| partition.has_members);
        self.groups.in_order.iter().filter(is_of_use).copied().collect()
    }

    /// [`Self::groups`] with the values that the SA gives them. The settings do not change an inherited group.
    pub fn effective_groups(&self, settings: &Settings) -> Vec<PartitionGroup> {
        let mut groups = if settings.disable_multicast { Vec::new() } else { self.groups() };
        if !self.is_inherited() {
            for group in &mut groups {
                *group = group.under(settings);
            }
        }
        groups
    }

    /// The P_Keys that each port would get, however the file spells or orders them. A digest of this text is stored, so
    /// it must never change.
    pub fn canonical_members(&self, allows_both: bool) -> String {
        let describe_port = |port| {
            let PortPKeys { keys, first } = self.pkeys_of(port, allows_both);
            String::from_iter(keys.iter().chain(&first).map(|key| format!("{:04x}", key.0)))
        };
        let describe = |guid, node_type, is_sm| describe_port(MemberPort::physical(guid, node_type, is_sm));
        let listed: BTreeSet<Guid> = self.listed_guids().map(|(guid, _)| guid).collect();
        let other = (0..).map(Guid).find(|guid| !listed.contains(guid)).unwrap_or_default();
        let mut text = String::new();
        let mut described = BTreeSet::new();
        for node_type in [NodeType::ChannelAdapter, NodeType::Switch, NodeType::Router] {
            let usual = describe(other, node_type, false);
            text += &format!("{usual} {}\n", describe(other, node_type, true));
            // Most files treat all node types alike, and may list a whole subnet, so describe the GUIDs only once.
            let is_new = described.insert(usual.clone());
            if is_new {
                let keys = listed.iter().map(|&guid| (guid, describe(guid, node_type, false)));
                text.extend(
                    keys.filter(|(_, keys)| *keys != usual).map(|(guid, keys)| format!("{:x} {keys}\n", guid.0)),
                );
            }
        }
        if self.rules.iter().flat_map(|rule| &rule.members).any(|&(ports, _)| ports == rule::Ports::Virtual) {
            for guid in listed.into_iter().chain([other]) {
                text += &format!("virtual {:x} {}\n", guid.0, describe_port(MemberPort::virtual_port(guid)));
            }
        }
        text
    }

    /// The partition's SL as written, or `None` if there is no such partition.
    pub fn sl(&self, pkey: PKey) -> Option<Sl> {
        self.find(pkey).map(|partition| partition.sl)
    }

    /// The full-member P_Key of the partition with this name.
    pub fn pkey_named(&self, name: &str) -> Option<PKey> {
        self.by_name.get(name).map(|pkey| pkey.as_full())
    }

    /// The limited-member P_Key of each partition.
    pub fn pkeys(&self) -> impl Iterator<Item = PKey> {
        self.by_key.keys().copied()
    }

    pub fn name(&self, pkey: PKey) -> Option<&str> {
        let named = self.find(pkey).and_then(|partition| partition.name.as_deref());
        named.or((pkey.as_full() == PKey::DEFAULT_FULL).then_some(DEFAULT_NAME))
    }

    /// Every GUID in a member list, with the P_Key of that list's partition.
    pub fn listed_guids(&self) -> impl Iterator<Item = (Guid, PKey)> {
        self.rules.iter().flat_map(|rule| {
            rule.members.iter().filter_map(|&(ports, _)| match ports {
                rule::Ports::One(guid) => Some((guid, rule.pkey)),
                _ => None,
            })
        })
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    pub(crate) fn rules(&self) -> &[Rule] {
        &self.rules
    }

    fn find(&self, pkey: PKey) -> Option<&Partition> {
        self.by_key.get(&PKey(pkey.partition()))
    }
}

/// A partition as the log names it.
pub(crate) fn label(pkey: PKey, name: Option<&str>) -> String {
    match name.or((pkey == PKey::DEFAULT_LIMITED).then_some(DEFAULT_NAME)) {
        Some(name) => format!("partition {:#06x} {}", pkey.0, crate::error::quoted(name)),
        None => format!("partition {:#06x}", pkey.0),
    }
}
