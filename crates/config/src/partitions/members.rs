//! The member lists, indexed so that one port's P_Keys are found without scanning the other ports.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weft_mad::{Guid, NodeType, PKey};

use super::rule::{Membership, Ports, Rule};

/// The properties of an end port by which a member list can name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemberPort {
    pub port_guid: Guid,
    pub node_type: NodeType,
    /// Whether this SM runs on the port.
    pub is_sm: bool,
    pub is_virtual: bool,
}

impl MemberPort {
    pub const fn physical(port_guid: Guid, node_type: NodeType, is_sm: bool) -> Self {
        Self { port_guid, node_type, is_sm, is_virtual: false }
    }

    pub fn virtual_port(port_guid: Guid) -> Self {
        Self { port_guid, node_type: NodeType::ChannelAdapter, is_sm: false, is_virtual: true }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PortPKeys {
    /// In the order in which new P_Keys take free slots of the P_Key table.
    pub keys: Vec<PKey>,
    /// The P_Key that `indx0` puts in slot 0.
    pub first: Option<PKey>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Members {
    /// A repeated entry replaces the earlier one, so repetition in a file cannot slow a look-up.
    entries: BTreeMap<(Ports, PKey, Slot), MemberEntry>,
    count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    Any,
    First,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct MemberEntry {
    /// The position among all member entries of the file.
    position: usize,
    membership: Membership,
}

/// OpenSM orders partitions by their P_Key in wire order, read as a little-endian number.
pub(super) fn table_order(pkey: PKey) -> u16 {
    pkey.partition().swap_bytes()
}

impl Members {
    pub(super) fn add(&mut self, rule: &Rule) {
        let slot = if rule.indx0 { Slot::First } else { Slot::Any };
        for &(ports, membership) in &rule.members {
            self.entries.insert((ports, rule.pkey, slot), MemberEntry { position: self.count, membership });
            self.count += 1;
        }
    }

    /// The port's memberships as the file gives them, and the P_Key for slot 0.
    pub(super) fn of(&self, port: MemberPort) -> (BTreeMap<PKey, Membership>, Option<PKey>) {
        let kind = match port.node_type {
            _ if port.is_virtual => Some(Ports::Virtual),
            NodeType::ChannelAdapter => Some(Ports::Hcas),
            NodeType::Switch => Some(Ports::Switches),
            NodeType::Router => Some(Ports::Routers),
            NodeType::Other(_) => None,
        };
        let names = [Some(Ports::All), kind, port.is_sm.then_some(Ports::Sm), Some(Ports::One(port.port_guid))];
        let naming = |ports| self.entries.range((ports, PKey(0), Slot::Any)..=(ports, PKey(u16::MAX), Slot::First));
        let mut entries: Vec<_> = names.into_iter().flatten().flat_map(naming).collect();
        entries.sort_by_key(|(_, entry)| entry.position);

        let mut memberships = BTreeMap::new();
        let mut first = None;
        for (&(_, pkey, slot), entry) in entries {
            memberships.insert(pkey, entry.membership);
            first = if slot == Slot::First { Some(pkey) } else { first.filter(|&first| first != pkey) };
        }
        (memberships, first)
    }

    pub(super) fn pkeys_of(&self, port: MemberPort, allows_both: bool) -> PortPKeys {
        let (mut memberships, first) = self.of(port);
        // The SM's port must be a full member: other ports are limited members by default, and reach only full ones.
        let default = memberships.entry(PKey::DEFAULT_LIMITED).or_default();
        if port.is_sm && *default == Membership::Limited {
            *default = Membership::Full;
        }

        let mut keys = Vec::with_capacity(memberships.len());
        for (pkey, membership) in memberships {
            match membership {
                Membership::Limited => keys.push(pkey),
                Membership::Both if allows_both => keys.extend([pkey, pkey.as_full()]),
                Membership::Full | Membership::Both => keys.push(pkey.as_full()),
            }
        }
        // With both memberships, `indx0` takes the limited P_Key. Without `indx0`, the default partition's full P_Key
        // comes first.
        let first = first.and_then(|first| keys.iter().copied().find(|key| key.as_full() == first.as_full()));
        let leader = first.or(keys.last().copied());
        keys.sort_by_key(|&key| (Some(key) != leader, table_order(key), key));
        PortPKeys { keys, first }
    }
}
