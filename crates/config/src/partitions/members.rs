//! The lists of members, indexed so that one port's keys are found without reading the others'.

use std::collections::BTreeMap;

use weft_mad::{Guid, NodeType, PKey};

use super::rule::{Membership, Ports, Rule};

/// An end port, as a list of members can name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Candidate {
    pub port_guid: Guid,
    pub node_type: NodeType,
    /// It is the port that this manager runs on.
    pub is_manager: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PortKeys {
    /// In the order in which new ones take free slots.
    pub keys: Vec<PKey>,
    /// The one that `indx0` puts in the first slot.
    pub first: Option<PKey>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Members {
    /// Only the last of like entries is kept, so a file cannot make a look-up long by repeating itself.
    entries: BTreeMap<(Ports, PKey, Slot), Entry>,
    count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    Any,
    First,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Entry {
    /// Among all entries of the file.
    position: usize,
    membership: Membership,
}

/// OpenSM goes through the partitions in the order of their keys' bytes on the wire, read as a little-endian number.
pub(super) fn table_order(pkey: PKey) -> u16 {
    pkey.partition().swap_bytes()
}

impl Members {
    pub(super) fn add(&mut self, rule: &Rule) {
        let slot = if rule.indx0 { Slot::First } else { Slot::Any };
        for &(ports, membership) in &rule.members {
            self.entries.insert((ports, rule.pkey, slot), Entry { position: self.count, membership });
            self.count += 1;
        }
    }

    /// The port's partitions as the file has them, and the one that it wants in the first slot.
    pub(super) fn of(&self, port: Candidate) -> (BTreeMap<PKey, Membership>, Option<PKey>) {
        let kind = match port.node_type {
            NodeType::ChannelAdapter => Some(Ports::Adapters),
            NodeType::Switch => Some(Ports::Switches),
            NodeType::Router => Some(Ports::Routers),
            NodeType::Other(_) => None,
        };
        let names =
            [Some(Ports::All), kind, port.is_manager.then_some(Ports::Manager), Some(Ports::One(port.port_guid))];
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

    pub(super) fn keys_of(&self, port: Candidate, allows_both: bool) -> PortKeys {
        let (mut memberships, first) = self.of(port);
        // Limited members, which the other ports are unless the file says more, can reach only a full one.
        let default = memberships.entry(PKey::DEFAULT_LIMITED).or_default();
        if port.is_manager && *default == Membership::Limited {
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
        // Of a pair, `indx0` takes the limited key, and a port without `indx0` leads with the full default one.
        let first = first.and_then(|first| keys.iter().copied().find(|key| key.as_full() == first.as_full()));
        let leader = first.or(keys.last().copied());
        keys.sort_by_key(|&key| (Some(key) != leader, table_order(key), key));
        PortKeys { keys, first }
    }
}
