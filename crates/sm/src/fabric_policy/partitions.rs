//! The P_Keys and multicast groups that were found on the fabric, and how they compare with the files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_config::tenants::{PartitionsInForce, Tenants};
use weft_config::{MemberPort, PartitionGroup, Partitions, PortPKeys};
use weft_mad::{Gid, Guid, Lid, NodeType, PKey};
use weft_subnet::{Digest, MasterGroups};

use super::FabricPolicy;
use crate::configuration::Configuration;

/// Room for a full subnet, and as many absent ports. Beyond this limit, only the ports of the next reading count.
const MAX_PORTS: usize = 2 * Lid::MAX_UNICAST.0 as usize;

/// The P_Keys of one end port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FoundTable {
    pub keys: Arc<PortPKeys>,
    pub node_type: NodeType,
    /// An SM runs or last ran on the port, so the port may hold the P_Keys that `SELF` gives.
    pub has_sm: bool,
    /// The port is the master's, which makes it a full member of the default partition, whatever it was before.
    pub is_master: bool,
    /// The P_Key table has no free entry.
    pub is_full: bool,
}

#[derive(Clone, Debug)]
struct Entry {
    table: FoundTable,
    /// The table was read since the last edit. An older table is kept for a port that returns, but is not compared.
    is_current: bool,
    matches_files: bool,
    /// The port is not a full member of the default partition, or was not until its SM became master.
    is_limited: bool,
}

impl Entry {
    fn keys_to_keep(&self) -> Arc<PortPKeys> {
        let mut kept = self.table.keys.clone();
        if self.is_limited && self.table.is_master {
            let keys = &mut Arc::make_mut(&mut kept).keys;
            keys.retain(|key| key.as_full() != PKey::DEFAULT_FULL);
            keys.push(PKey::DEFAULT_LIMITED);
        }
        kept
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct FoundPartitions {
    ports: BTreeMap<Guid, Entry>,
    groups: Arc<MasterGroups>,
    /// The digest of the partitions in our files, to compare with the master's digest.
    files_digest: Option<Digest>,
}

/// A group that the files and the master define differently, or that only one of them has.
pub(super) struct GroupDifference {
    pub mgid: Gid,
    pub found: Option<PartitionGroup>,
    pub wanted: Option<PartitionGroup>,
}

impl FoundTable {
    pub(crate) fn matches(&self, port_guid: Guid, files: &Configuration) -> bool {
        let plain = self.wanted(port_guid, false, files);
        let of_master = if self.has_sm { self.wanted(port_guid, true, files) } else { plain.clone() };
        let holds = |key: &PKey| self.keys.keys.contains(key);
        let index0_key = |keys: &PortPKeys| keys.first.map(PKey::as_full).filter(|&key| key != PKey::DEFAULT_FULL);
        let mut in_both = plain.keys.iter().filter(|key| of_master.keys.contains(key));
        self.keys.keys.iter().all(|key| plain.keys.contains(key) || of_master.keys.contains(key))
            && (self.is_full || in_both.all(holds))
            && [index0_key(&plain), index0_key(&of_master)].contains(&index0_key(&self.keys))
    }

    pub(super) fn wanted(&self, port_guid: Guid, is_sm: bool, files: &Configuration) -> PortPKeys {
        let candidate = MemberPort::physical(port_guid, self.node_type, is_sm);
        files.policy.partitions.pkeys_of(candidate, files.settings.allow_both_pkeys)
    }
}

/// The tenants are no part of the files, so their P_Keys and groups are left out of the comparison.
impl FabricPolicy {
    pub(crate) fn partitions_with<'a>(&'a self, tenants: &'a Tenants) -> PartitionsInForce<'a> {
        self.base.policy.partitions.with(tenants)
    }

    pub(crate) fn keys_without_tenants(&self, port: MemberPort, found: PortPKeys, tenants: &Tenants) -> PortPKeys {
        let Configuration { settings, policy, .. } = &*self.base;
        let has_first = found.first.is_some();
        let mut keys = self.partitions_with(tenants).without_tenants(found);
        // A tenant has taken index 0 from whichever key the files put there.
        if has_first && keys.first.is_none() {
            let of_files = policy.partitions.pkeys_of(port, settings.allow_both_pkeys).first;
            keys.first = of_files.filter(|first| keys.keys.contains(first));
        }
        keys
    }

    pub(crate) fn groups_without_tenants(&self, mut found: Arc<MasterGroups>, tenants: &Tenants) -> Arc<MasterGroups> {
        let is_of_tenant = |group: &PartitionGroup| self.partitions_with(tenants).is_tenant_key(group.pkey);
        if found.groups.values().any(is_of_tenant) {
            Arc::make_mut(&mut found).groups.retain(|_, group| !is_of_tenant(group));
        }
        found
    }
}

impl FoundPartitions {
    pub(crate) fn table(&self, port: Guid) -> Option<&FoundTable> {
        self.ports.get(&port).map(|entry| &entry.table)
    }

    /// Returns whether a master has changed the port's P_Keys to values that the files do not give.
    pub(crate) fn note_table(&mut self, port: Guid, table: FoundTable, files: &Configuration) -> bool {
        if self.ports.len() >= MAX_PORTS {
            self.ports.retain(|_, entry| entry.is_current);
            self.expire();
        }
        let matches_files = table.matches(port, files);
        let old = self.ports.get(&port);
        // Ignore the ports of SMs: the P_Keys that `SELF` gives move with the master.
        let has_changed =
            old.is_some_and(|old| old.is_current && old.table.keys != table.keys && !old.table.has_sm && !table.has_sm);
        let was_limited = table.is_master && old.is_some_and(|old| old.is_limited);
        let is_limited = was_limited || !table.keys.keys.contains(&PKey::DEFAULT_FULL);
        self.ports.insert(port, Entry { table, is_current: true, matches_files, is_limited });
        has_changed && !matches_files
    }

    /// Returns whether a master has changed a group to values that the files do not give.
    pub(crate) fn note_groups(&mut self, groups: Arc<MasterGroups>, files: &Configuration) -> bool {
        if !groups.is_answered || groups == self.groups {
            return false;
        }
        let old = std::mem::replace(&mut self.groups, groups);
        if self.master_digest() != old.digest && self.master_digest() == self.files_digest {
            // The master now has our partitions, so a port that differed has been changed, or will be when it returns.
            for entry in self.ports.values_mut() {
                entry.is_current &= entry.matches_files;
            }
        }
        let was_known = |mgid| old.groups.contains_key(mgid) || old.absent.contains(mgid) || old.is_complete;
        let differences = self.group_differences(files);
        differences.iter().any(|it| was_known(&it.mgid) && old.groups.get(&it.mgid) != it.found.as_ref())
    }

    pub(crate) fn compare_with(&mut self, files: &Configuration, digest: Digest) {
        self.files_digest = Some(digest);
        for (&port, entry) in &mut self.ports {
            entry.matches_files = entry.table.matches(port, files);
        }
    }

    /// Marks every table that has been read as older than the files.
    pub(crate) fn expire(&mut self) {
        for entry in self.ports.values_mut() {
            entry.is_current = false;
        }
    }

    /// Forgets the partitions found on the fabric, because those of the files have been applied.
    pub(crate) fn forget(&mut self) {
        *self = Self { files_digest: self.files_digest, ..Self::default() };
    }

    pub(crate) fn master_digest(&self) -> Option<Digest> {
        self.groups.digest
    }

    /// The digest of the files that the partitions in force come from, if it is known.
    pub(crate) fn digest_in_force(&self, files: &Configuration) -> Option<Digest> {
        if self.match_files(files) { self.files_digest } else { self.master_digest().filter(|_| self.master_differs()) }
    }

    /// Whether the master's digest differs from ours. Only the digest can show a difference in absent ports.
    pub(crate) fn master_differs(&self) -> bool {
        self.master_digest().is_some_and(|digest| Some(digest) != self.files_digest)
    }

    pub(crate) fn knows_groups(&self) -> bool {
        self.groups.is_answered
    }

    pub(crate) fn differing_ports(&self) -> impl Iterator<Item = (Guid, &FoundTable)> {
        let differing = self.ports.iter().filter(|(_, entry)| entry.is_current && !entry.matches_files);
        differing.map(|(&port, entry)| (port, &entry.table))
    }

    pub(crate) fn group_differences(&self, files: &Configuration) -> Vec<GroupDifference> {
        let MasterGroups { groups, absent, is_complete, .. } = &*self.groups;
        let wanted = files.policy.partitions.effective_groups(&files.settings);
        let wanted: BTreeMap<Gid, PartitionGroup> = wanted.into_iter().map(|group| (group.mgid, group)).collect();
        // Apart from broadcast groups, OpenSM's configured groups cannot be told from those that hosts have created.
        let of_file = groups.values().filter(|group| *is_complete || group.is_broadcast()).map(|group| &group.mgid);
        let known = wanted.keys().filter(|mgid| groups.contains_key(mgid) || absent.contains(mgid));
        let mgids: BTreeSet<Gid> = of_file.chain(known).copied().collect();
        let pair =
            |mgid| GroupDifference { mgid, found: groups.get(&mgid).copied(), wanted: wanted.get(&mgid).copied() };
        let mut differences = Vec::from_iter(mgids.into_iter().map(pair).filter(|it| it.found != it.wanted));
        // OpenSM creates no group for a partition whose members are all absent.
        if !is_complete && differences.iter().any(|it| it.found.is_none()) {
            let held = pkeys_of(self.ports.values().filter(|entry| entry.is_current));
            differences.retain(|it| it.found.is_some() || it.wanted.is_some_and(|group| held.contains(&group.pkey)));
        }
        differences
    }

    pub(crate) fn match_files(&self, files: &Configuration) -> bool {
        !self.master_differs() && self.differing_ports().next().is_none() && self.group_differences(files).is_empty()
    }

    /// Skips the ports that have only the P_Keys common to all, so that most hosts can come and go without changing
    /// the digest. The digest is stored, so the hashed text must never change.
    pub(crate) fn digest(&self) -> Digest {
        let ports = || self.ports.iter().filter(|(_, entry)| entry.is_current && !entry.table.has_sm);
        let common = PortPKeys::common_to(ports().map(|(_, entry)| &*entry.table.keys));
        let common = BTreeSet::from_iter(common.keys);
        let hex = |keys: &BTreeSet<PKey>| String::from_iter(keys.iter().map(|key| format!("{:04x}", key.0)));
        let mut text = hex(&common);
        for (port, entry) in ports() {
            let keys = BTreeSet::from_iter(entry.table.keys.keys.iter().copied());
            if keys != common {
                text += &format!("\n{:x} {}", port.0, hex(&keys));
            }
        }
        Digest::of(&text)
    }

    /// The groups of the files, and a broadcast group for each other partition that a port is in.
    pub(crate) fn groups_to_ask_for(&self, files: &Configuration) -> Vec<PartitionGroup> {
        let mut groups = files.policy.partitions.effective_groups(&files.settings);
        let defined: BTreeSet<Gid> = groups.iter().map(|group| group.mgid).collect();
        let broadcasts = pkeys_of(self.ports.values()).into_iter().map(PartitionGroup::default_broadcast);
        groups.extend(broadcasts.filter(|group| !defined.contains(&group.mgid)));
        groups
    }

    /// The partitions that a new master keeps. If the former master has not reported a partition's groups, the files
    /// supply them. If the files lack the partition too, it gets a broadcast group, without which IPoIB would stop.
    pub(crate) fn inherit(&self, files: &Configuration) -> Partitions {
        let MasterGroups { groups: told, absent, .. } = &*self.groups;
        let defined = &files.policy.partitions;
        let pkeys = pkeys_of(self.ports.values());
        let undefined = pkeys.iter().copied().filter(|&pkey| defined.sl(pkey).is_none());
        let mut guessed = defined.effective_groups(&files.settings);
        guessed.retain(|group| pkeys.contains(&group.pkey));
        guessed.extend(undefined.map(PartitionGroup::default_broadcast));
        guessed.retain(|group| !told.contains_key(&group.mgid) && !absent.contains(&group.mgid));
        let groups: Vec<PartitionGroup> = told.values().copied().chain(guessed).collect();
        let by_port = self.ports.iter().map(|(&port, entry)| (port, entry.keys_to_keep())).collect();
        Partitions::inherit(defined, by_port, &groups)
    }
}

/// Every partition that these ports are in, and the default one, as full-membership P_Keys.
fn pkeys_of<'a>(entries: impl Iterator<Item = &'a Entry>) -> BTreeSet<PKey> {
    let held = entries.flat_map(|entry| &entry.table.keys.keys);
    held.map(|key| key.as_full()).chain([PKey::DEFAULT_FULL]).collect()
}
