//! The groups that the partitions keep, with or without members. IPoIB has no carrier without its broadcast group.

use std::collections::{BTreeMap, BTreeSet};

use tracing::{error, info, warn};
use weft_config::{PartitionGroup, Partitions, Settings};
use weft_mad::sa::{Lifetime, McMemberRecord};
use weft_mad::{Gid, Lid, Scope, Signature};

use super::{blank_group, broadcast_of};
use crate::registry::Groups;

#[derive(Debug, Default)]
pub struct PartitionGroups {
    /// In the order of the file, which is that of their MLIDs under OpenSM too.
    wanted: Vec<McMemberRecord>,
    /// Those that are not as wanted yet.
    waiting: BTreeMap<Gid, Obstacle>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Obstacle {
    /// A host learns a group's values only when it joins. New ones would part later members from the present ones.
    Members,
    NoMlid,
}

impl PartitionGroups {
    pub fn wanted(&self) -> &[McMemberRecord] {
        &self.wanted
    }

    pub fn is_settled(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Lets go of the groups that are no longer wanted. Returns whether there is anything to [settle](Self::settle).
    pub fn redefine(&mut self, partitions: &Partitions, settings: &Settings, groups: &mut Groups) -> bool {
        let defined = partitions.groups_under(settings);
        let wanted: Vec<McMemberRecord> = defined.iter().map(|group| record(group, settings)).collect();
        if wanted == self.wanted {
            return !self.is_settled();
        }
        let mgids: BTreeSet<Gid> = wanted.iter().map(McMemberRecord::mgid).collect();
        for mgid in self.wanted.iter().map(McMemberRecord::mgid).filter(|mgid| !mgids.contains(mgid)) {
            groups.set_permanent(mgid, false);
        }
        // So that the log tells of each obstacle to the new definitions.
        self.waiting.clear();
        self.wanted = wanted;
        true
    }

    /// Creates the groups that had one of `mlids` before, ahead of any other that could take it.
    pub fn inherit(&self, mlids: &BTreeMap<Gid, Lid>, highest_mlid: Lid, groups: &mut Groups) {
        for mut record in self.wanted.iter().copied() {
            let mlid =
                mlids.get(&record.mgid()).filter(|&&mlid| mlid <= highest_mlid && groups.on(mlid).next().is_none());
            if let Some(&mlid) = mlid {
                groups.create(*record.set_mlid(mlid), None);
                groups.set_permanent(record.mgid(), true);
            }
        }
    }

    /// Makes each group as it is wanted, unless something is in the way.
    pub fn settle(&mut self, highest_mlid: Lid, groups: &mut Groups) {
        // IPoIB joins every group with the values of its broadcast group, so they change together.
        let is_held = |wanted: &&McMemberRecord| {
            let is_changed = groups.get(wanted.mgid()).is_some_and(|group| !has_same_values(&group.record, wanted));
            is_changed && is_in_use(groups, wanted.mgid())
        };
        let held: BTreeSet<Gid> = self.wanted.iter().filter(is_held).map(McMemberRecord::mgid).collect();

        let mut waiting = BTreeMap::new();
        for wanted in &self.wanted {
            let mgid = wanted.mgid();
            // It has moved to another partition, and its members must not follow.
            if groups.get(mgid).is_some_and(|group| group.record.pkey() != wanted.pkey()) {
                groups.delete(mgid);
            }
            let present = groups.get(mgid).map(|group| group.record);
            let is_held = held.contains(&mgid) && present.is_some()
                || broadcast_of(mgid).is_some_and(|broadcast| held.contains(&broadcast));
            match present {
                Some(present) if has_same_values(&present, wanted) => groups.set_values(wanted),
                _ if is_held => _ = waiting.insert(mgid, Obstacle::Members),
                Some(_) => {
                    info!("The multicast group {mgid} has its new values");
                    groups.set_values(wanted);
                }
                None => match groups.free_mlid(highest_mlid) {
                    Some(mlid) => groups.create(*wanted.clone().set_mlid(mlid), None),
                    None => _ = waiting.insert(mgid, Obstacle::NoMlid),
                },
            }
            groups.set_permanent(mgid, true);
        }
        let before = std::mem::replace(&mut self.waiting, waiting);
        self.log_new_obstacles(&before, highest_mlid);
    }

    fn log_new_obstacles(&self, before: &BTreeMap<Gid, Obstacle>, highest_mlid: Lid) {
        let new_with = |obstacle| {
            let has_it = |among: &BTreeMap<Gid, Obstacle>, mgid: &Gid| among.get(mgid) == Some(&obstacle);
            let mut new = self
                .wanted
                .iter()
                .map(McMemberRecord::mgid)
                .filter(|it| has_it(&self.waiting, it) && !has_it(before, it));
            new.next().map(|first| match new.count() {
                0 => format!("the multicast group {first}"),
                more => format!("the multicast group {first} and {more} more"),
            })
        };
        if let Some(groups) = new_with(Obstacle::Members) {
            warn!(
                "Not changing {groups} yet: members use the old values. The new ones apply when all have left, \
                 or when hosts join again after a restart, or after a handover to an SM with the same edit"
            );
        }
        if let Some(groups) = new_with(Obstacle::NoMlid) {
            let count = highest_mlid.0 - Lid::MAX_UNICAST.0;
            error!(code = "8441", "Cannot create {groups}: all {count} MLIDs that the switches have are in use");
        }
    }
}

/// Those that members must agree on.
pub fn has_same_values(one: &McMemberRecord, other: &McMemberRecord) -> bool {
    *one.clone().set_mlid(other.mlid()).set_lifetime(other.lifetime()) == *other
}

/// A broadcast group is in use while any group of its IPoIB link is.
fn is_in_use(groups: &Groups, mgid: Gid) -> bool {
    let has_members = |first, last| groups.between(first, last).any(|group| !group.members.is_empty());
    let Some(pkey) = mgid.ipoib_pkey().filter(|_| broadcast_of(mgid) == Some(mgid)) else {
        return has_members(mgid, mgid);
    };
    [Signature::Ipv4, Signature::Ipv6].into_iter().any(|signature| {
        let numbered = |number: u128| Gid::multicast(mgid.scope(), signature, u128::from(pkey.0) << 80 | number);
        has_members(numbered(0), numbered((1 << 80) - 1))
    })
}

/// What the file leaves open is filled in as OpenSM does.
fn record(group: &PartitionGroup, settings: &Settings) -> McMemberRecord {
    let mut record = blank_group(group.mgid);
    record.set_q_key(group.qkey).set_pkey(group.pkey).set_mtu(group.mtu);
    record.set_rate(group.rate).set_service_level(group.sl);
    record.set_traffic_class(group.traffic_class).set_flow_label(group.flow_label);
    record.set_hop_limit(if group.mgid.scope() == Scope::LINK_LOCAL { 0 } else { u8::MAX });
    *record.set_lifetime(Lifetime(settings.subnet_timeout))
}
