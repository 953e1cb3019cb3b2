//! The P_Keys and multicast groups that were found on the fabric, beside those of the files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_config::{Candidate, PartitionGroup, Partitions, PortKeys};
use weft_mad::{Gid, Guid, Lid, NodeType, PKey};

use super::Digest;
use crate::{Configuration, MasterGroups};

/// Room for a full subnet, and as many ports that are away. Beyond it, only the ports of the next reading count.
const MAX_PORTS: usize = 2 * Lid::MAX_UNICAST.0 as usize;

/// The P_Keys of one end port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FoundTable {
    pub keys: Arc<PortKeys>,
    pub node_type: NodeType,
    /// An SM runs or last ran there, so the port may hold what `SELF` gives.
    pub has_sm: bool,
    pub is_full: bool,
}

#[derive(Clone, Debug)]
struct Entry {
    table: FoundTable,
    /// It was read since the last edit. An older table serves a port that returns, but is not compared.
    is_current: bool,
    matches_files: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct FoundPartitions {
    ports: BTreeMap<Guid, Entry>,
    groups: Arc<MasterGroups>,
}

/// A group that the files and the master define differently, or that only one of them has.
pub(super) struct GroupDifference {
    pub mgid: Gid,
    pub found: Option<PartitionGroup>,
    pub wanted: Option<PartitionGroup>,
}

impl FoundTable {
    pub fn matches(&self, port_guid: Guid, files: &Configuration) -> bool {
        let plain = self.wanted(port_guid, false, files);
        let of_master = if self.has_sm { self.wanted(port_guid, true, files) } else { plain.clone() };
        let holds = |key: &PKey| self.keys.keys.contains(key);
        let leader = |keys: &PortKeys| keys.first.map(PKey::as_full).filter(|&key| key != PKey::DEFAULT_FULL);
        let mut in_both = plain.keys.iter().filter(|key| of_master.keys.contains(key));
        self.keys.keys.iter().all(|key| plain.keys.contains(key) || of_master.keys.contains(key))
            && (self.is_full || in_both.all(holds))
            && [leader(&plain), leader(&of_master)].contains(&leader(&self.keys))
    }

    pub(super) fn wanted(&self, port_guid: Guid, is_manager: bool, files: &Configuration) -> PortKeys {
        let candidate = Candidate { port_guid, node_type: self.node_type, is_manager };
        files.policy.partitions.keys_of(candidate, files.settings.allow_both_pkeys)
    }

    /// Without the default partition on an SM's port, since that membership moves with the master.
    fn lasting_keys(&self, has_sm: bool) -> BTreeSet<PKey> {
        self.keys.keys.iter().copied().filter(|key| !has_sm || key.as_full() != PKey::DEFAULT_FULL).collect()
    }
}

impl FoundPartitions {
    pub fn table(&self, port: Guid) -> Option<&FoundTable> {
        self.ports.get(&port).map(|entry| &entry.table)
    }

    /// Returns whether a master has changed the port's P_Keys to others than the files give.
    pub fn note_table(&mut self, port: Guid, table: FoundTable, files: &Configuration) -> bool {
        if self.ports.len() >= MAX_PORTS {
            self.ports.retain(|_, entry| entry.is_current);
            self.expire();
        }
        let matches_files = table.matches(port, files);
        let has_changed = self.ports.get(&port).filter(|old| old.is_current).is_some_and(|old| {
            let has_sm = old.table.has_sm || table.has_sm;
            old.table.lasting_keys(has_sm) != table.lasting_keys(has_sm) || old.table.keys.first != table.keys.first
        });
        self.ports.insert(port, Entry { table, is_current: true, matches_files });
        has_changed && !matches_files
    }

    /// Returns whether a master has changed a group to other values than the files give.
    pub fn note_groups(&mut self, groups: Arc<MasterGroups>, files: &Configuration) -> bool {
        if !groups.is_answered || groups == self.groups {
            return false;
        }
        let old = std::mem::replace(&mut self.groups, groups);
        let was_known = |mgid| old.groups.contains_key(mgid) || old.absent.contains(mgid) || old.is_complete;
        let differences = self.group_differences(files);
        differences.iter().any(|it| was_known(&it.mgid) && old.groups.get(&it.mgid) != it.found.as_ref())
    }

    pub fn compare_with(&mut self, files: &Configuration) {
        for (&port, entry) in &mut self.ports {
            entry.matches_files = entry.table.matches(port, files);
        }
    }

    /// The tables that have been read are older than the files.
    pub fn expire(&mut self) {
        self.ports.values_mut().for_each(|entry| entry.is_current = false);
    }

    pub fn knows_groups(&self) -> bool {
        self.groups.is_answered
    }

    pub fn differing_ports(&self) -> impl Iterator<Item = (Guid, &FoundTable)> {
        let differing = self.ports.iter().filter(|(_, entry)| entry.is_current && !entry.matches_files);
        differing.map(|(&port, entry)| (port, &entry.table))
    }

    pub fn group_differences(&self, files: &Configuration) -> Vec<GroupDifference> {
        let MasterGroups { groups, absent, is_complete, .. } = &*self.groups;
        let wanted = files.policy.partitions.groups_under(&files.settings);
        let wanted: BTreeMap<Gid, PartitionGroup> = wanted.into_iter().map(|group| (group.mgid, group)).collect();
        // Among OpenSM's other groups, those of its file look like those that hosts have made.
        let of_file = groups.values().filter(|group| *is_complete || group.is_broadcast()).map(|group| &group.mgid);
        let known = wanted.keys().filter(|mgid| groups.contains_key(mgid) || absent.contains(mgid));
        let mgids: BTreeSet<Gid> = of_file.chain(known).copied().collect();
        let pair =
            |mgid| GroupDifference { mgid, found: groups.get(&mgid).copied(), wanted: wanted.get(&mgid).copied() };
        mgids.into_iter().map(pair).filter(|it| it.found != it.wanted).collect()
    }

    pub fn match_files(&self, files: &Configuration) -> bool {
        self.differing_ports().next().is_none() && self.group_differences(files).is_empty()
    }

    /// It leaves out the ports that have only what all have, so that most hosts can come and go without changing it.
    pub fn digest(&self) -> Digest {
        let ports = || self.ports.iter().filter(|(_, entry)| entry.is_current && !entry.table.has_sm);
        let common = PortKeys::common_to(ports().map(|(_, entry)| &*entry.table.keys));
        let common = BTreeSet::from_iter(common.keys);
        let hex = |keys: &BTreeSet<PKey>| String::from_iter(keys.iter().map(|key| format!("{:04x}", key.0)));
        let mut text = hex(&common);
        for (port, entry) in ports() {
            let keys = entry.table.lasting_keys(false);
            if keys != common {
                text += &format!("\n{:x} {}", port.0, hex(&keys));
            }
        }
        Digest::of(&text)
    }

    /// The groups of the files, and a broadcast group for each other partition that a port is in.
    pub fn groups_to_ask_for(&self, files: &Configuration) -> Vec<PartitionGroup> {
        let mut groups = files.policy.partitions.groups_under(&files.settings);
        let defined: BTreeSet<Gid> = groups.iter().map(|group| group.mgid).collect();
        let broadcasts = self.pkeys().into_iter().map(PartitionGroup::default_broadcast);
        groups.extend(broadcasts.filter(|group| !defined.contains(&group.mgid)));
        groups
    }

    /// Where the former master has not told its groups, a partition gets those of the files. If the files lack the
    /// partition, it gets a broadcast group, without which IPoIB would stop.
    pub fn inherit(&self, files: &Configuration) -> Partitions {
        let MasterGroups { groups: told, absent, .. } = &*self.groups;
        let defined = &files.policy.partitions;
        let pkeys = self.pkeys();
        let undefined = pkeys.iter().copied().filter(|&pkey| defined.service_level(pkey).is_none());
        let mut guessed = defined.groups_under(&files.settings);
        guessed.retain(|group| pkeys.contains(&group.pkey));
        guessed.extend(undefined.map(PartitionGroup::default_broadcast));
        guessed.retain(|group| !told.contains_key(&group.mgid) && !absent.contains(&group.mgid));
        let groups: Vec<PartitionGroup> = told.values().copied().chain(guessed).collect();
        let by_port = self.ports.iter().map(|(&port, entry)| (port, entry.table.keys.clone())).collect();
        Partitions::inherit(defined, by_port, &groups)
    }

    /// As full members' keys.
    fn pkeys(&self) -> BTreeSet<PKey> {
        let held = self.ports.values().flat_map(|entry| &entry.table.keys.keys);
        held.map(|key| key.as_full()).chain([PKey::DEFAULT_FULL]).collect()
    }
}
