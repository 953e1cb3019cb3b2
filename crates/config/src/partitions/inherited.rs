//! Partitions that come from the P_Key tables of a running fabric, for a master whose files do not match it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_mad::{Guid, PKey};

use super::rule::Ports;
use super::{MemberPort, Partition, PartitionGroup, Partitions, PortPKeys};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct InheritedMembers {
    pub(super) by_port: BTreeMap<Guid, Arc<PortPKeys>>,
    /// The P_Keys of a port that is not in `by_port`.
    common: PortPKeys,
}

impl InheritedMembers {
    /// The member entries that give every port its keys.
    pub(super) fn entries(&self) -> impl Iterator<Item = (Ports, &PortPKeys)> {
        let listed = self.by_port.iter().map(|(&guid, keys)| (Ports::One(guid), &**keys));
        [(Ports::All, &self.common)].into_iter().chain(listed.filter(|(_, keys)| **keys != self.common))
    }

    pub(super) fn pkeys_of(&self, port: MemberPort) -> PortPKeys {
        let found = self.by_port.get(&port.port_guid).filter(|found| !found.keys.is_empty());
        let mut keys = found.map_or(&self.common, |found| found).clone();
        // Limited members can reach the SA only if its port is a full member.
        if port.is_sm && !keys.keys.contains(&PKey::DEFAULT_FULL) {
            keys.keys.retain(|&key| key != PKey::DEFAULT_LIMITED);
            keys.keys.insert(0, PKey::DEFAULT_FULL);
        }
        keys
    }
}

impl Partitions {
    /// Each port in `by_port` keeps its P_Keys. `files` supplies only the names and SLs of partitions.
    pub fn inherit(files: &Self, by_port: BTreeMap<Guid, Arc<PortPKeys>>, groups: &[PartitionGroup]) -> Self {
        let held = by_port.values().flat_map(|found| &found.keys).copied();
        let pkeys = held.chain(groups.iter().map(|group| group.pkey)).chain([PKey::DEFAULT_LIMITED]);
        let pkeys: BTreeSet<PKey> = pkeys.map(|pkey| PKey(pkey.partition())).collect();
        let only_found = Partition { is_only_found: true, ..Partition::default() };
        let partition = |pkey| Partition { has_members: true, ..files.find(pkey).unwrap_or(&only_found).clone() };
        let mut partitions = Self {
            rules: Vec::new(),
            by_key: pkeys.iter().map(|&pkey| (pkey, partition(pkey))).collect(),
            by_name: files.by_name.clone(),
            members: Default::default(),
            groups: Default::default(),
            inherited: Some(InheritedMembers {
                common: PortPKeys::common_to(by_port.values().map(|it| &**it)),
                by_port,
            }),
        };
        for &group in groups {
            partitions.groups.insert(group, &mut drop);
            if group.is_broadcast()
                && let Some(partition) = partitions.by_key.get_mut(&PKey(group.pkey.partition()))
            {
                partition.sl = group.sl;
            }
        }
        partitions
    }
}

impl PortPKeys {
    /// The default partition, plus the partitions that all `ports` share, each with the lowest membership among them.
    pub fn common_to<'a>(mut ports: impl Iterator<Item = &'a Self>) -> Self {
        let Self { mut keys, mut first } = ports.next().cloned().unwrap_or_default();
        for port in ports {
            let lowest = |key: PKey| {
                let highest = port.keys.iter().copied().filter(|held| held.partition() == key.partition()).max()?;
                Some(highest.min(key))
            };
            keys = keys.into_iter().filter_map(lowest).collect();
            if first != port.first {
                first = None;
            }
        }
        if keys.iter().all(|key| key.as_full() != PKey::DEFAULT_FULL) {
            keys.push(PKey::DEFAULT_LIMITED);
        }
        keys.sort();
        keys.dedup();
        Self { keys, first }
    }
}
