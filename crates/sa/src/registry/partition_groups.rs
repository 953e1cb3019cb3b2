//! The multicast groups that the partition file defines. They exist even without members, because IPoIB has no carrier
//! without its broadcast group.

use std::collections::{BTreeMap, BTreeSet};

use tracing::{error, info, warn};
use weft_config::tenants::PartitionsInForce;
use weft_config::{PartitionGroup, Settings};
use weft_mad::sa::{Lifetime, McMemberRecord};
use weft_mad::{Gid, Lid, Scope, Signature};

use super::groups::{Groups, blank_group, broadcast_of, is_broadcast};
use super::mlids::Applicant;

#[derive(Clone, Debug, Default)]
pub(crate) struct PartitionGroups {
    /// In the order of the file, which is also the order in which OpenSM gives them MLIDs.
    defined: Vec<McMemberRecord>,
    /// The groups that do not match their definitions yet.
    pending: BTreeMap<Gid, Blocker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Blocker {
    /// A host learns a group's values only when it joins, so a change would split new members from existing ones.
    Members,
    NoMlid,
}

impl PartitionGroups {
    pub(crate) fn defined(&self) -> &[McMemberRecord] {
        &self.defined
    }

    /// The definitions that a former master's groups imply.
    pub(super) fn of(groups: &Groups) -> Self {
        let permanent = groups.all().filter(|group| group.is_permanent);
        Self { defined: permanent.map(|group| group.record).collect(), pending: BTreeMap::new() }
    }

    /// Whether a group has other values than these partitions give it.
    pub(super) fn would_change_values(partitions: PartitionsInForce<'_>, settings: &Settings, groups: &Groups) -> bool {
        partitions
            .effective_groups(settings)
            .iter()
            .map(|group| record(group, settings))
            .any(|defined| groups.get(defined.mgid()).is_some_and(|group| !has_same_values(&group.record, &defined)))
    }

    pub(crate) fn without_mlid(&self) -> impl Iterator<Item = Gid> {
        self.pending.iter().filter(|&(_, &blocker)| blocker == Blocker::NoMlid).map(|(&mgid, _)| mgid)
    }

    pub(crate) fn is_applied(&self) -> bool {
        self.pending.is_empty()
    }

    /// Takes new definitions, and releases the groups that are no longer defined. Returns whether [`Self::apply`] has
    /// work to do.
    pub(crate) fn redefine(
        &mut self,
        partitions: PartitionsInForce<'_>,
        settings: &Settings,
        groups: &mut Groups,
    ) -> bool {
        let defined = partitions.effective_groups(settings);
        let defined: Vec<McMemberRecord> = defined.iter().map(|group| record(group, settings)).collect();
        if defined == self.defined {
            return !self.is_applied();
        }
        let mgids: BTreeSet<Gid> = defined.iter().map(McMemberRecord::mgid).collect();
        for mgid in self.defined.iter().map(McMemberRecord::mgid).filter(|mgid| !mgids.contains(mgid)) {
            groups.set_permanent(mgid, false);
        }
        // Forget what was pending, so that whatever blocks the new definitions is logged again.
        self.pending.clear();
        self.defined = defined;
        true
    }

    /// Creates the groups that are in `mlids` with their former MLIDs, before another group can take one.
    pub(crate) fn inherit(&self, mlids: &BTreeMap<Gid, Lid>, highest_mlid: Lid, groups: &mut Groups) {
        for mut record in self.defined.iter().copied() {
            if let Some(&mlid) = mlids.get(&record.mgid()).filter(|&&mlid| mlid <= highest_mlid)
                && groups.mlids.can_keep(record.set_mlid(mlid))
            {
                groups.create(record, None);
                groups.set_permanent(record.mgid(), true);
            }
        }
    }

    /// Creates or updates each defined group, unless it has members or it can get no MLID.
    pub(crate) fn apply(&mut self, highest_mlid: Lid, groups: &mut Groups) {
        // IPoIB joins every group with the values of its broadcast group, so they change together.
        let is_held = |defined: &&McMemberRecord| {
            let is_changed = groups.get(defined.mgid()).is_some_and(|group| !has_same_values(&group.record, defined));
            is_changed && is_in_use(groups, defined.mgid())
        };
        let held: BTreeSet<Gid> = self.defined.iter().filter(is_held).map(McMemberRecord::mgid).collect();

        let mut pending = BTreeMap::new();
        for defined in &self.defined {
            let mgid = defined.mgid();
            // The group has moved to another partition, and its members must not follow.
            if groups.get(mgid).is_some_and(|group| group.record.pkey() != defined.pkey()) {
                groups.delete(mgid);
            }
            let present = groups.get(mgid).map(|group| group.record);
            let is_held = held.contains(&mgid) && present.is_some()
                || broadcast_of(mgid).is_some_and(|broadcast| held.contains(&broadcast));
            match present {
                Some(present) if has_same_values(&present, defined) => groups.set_values(defined),
                _ if is_held => _ = pending.insert(mgid, Blocker::Members),
                Some(present) if !groups.mlids.is_shared(present.mlid()) => {
                    if !groups.is_forecast {
                        info!("The multicast group {mgid} has its new values");
                    }
                    groups.set_values(defined);
                }
                // With its new values, a group may not suit the others on its MLID, so it starts again.
                _ => {
                    groups.delete(mgid);
                    match groups.mlids.choose(defined, Applicant::PartitionFile, highest_mlid) {
                        Some(mlid) => groups.create(*defined.clone().set_mlid(mlid), None),
                        None => _ = pending.insert(mgid, Blocker::NoMlid),
                    }
                }
            }
            groups.set_permanent(mgid, true);
        }
        let before = std::mem::replace(&mut self.pending, pending);
        if !groups.is_forecast {
            self.log_new_blockers(&before, highest_mlid);
        }
    }

    fn log_new_blockers(&self, before: &BTreeMap<Gid, Blocker>, highest_mlid: Lid) {
        let new_with = |blocker| {
            let has_it = |among: &BTreeMap<Gid, Blocker>, mgid: &Gid| among.get(mgid) == Some(&blocker);
            let mut new = self
                .defined
                .iter()
                .map(McMemberRecord::mgid)
                .filter(|it| has_it(&self.pending, it) && !has_it(before, it));
            new.next().map(|first| match new.count() {
                0 => format!("the multicast group {first}"),
                more => format!("the multicast group {first} and {more} more"),
            })
        };
        if let Some(groups) = new_with(Blocker::Members) {
            warn!(
                "Not changing {groups} yet: members use the old values. The new ones apply when all have left, \
                 or when hosts join again after a restart, or after a handover to an SM with the same edit"
            );
        }
        if let Some(groups) = new_with(Blocker::NoMlid) {
            let count = highest_mlid.0 - Lid::MAX_UNICAST.0;
            error!(code = "8441", "Cannot create {groups}: all {count} MLIDs that the switches have are in use");
        }
    }
}

/// Compares the values that members must agree on, which exclude the MLID and the packet lifetime.
pub(crate) fn has_same_values(one: &McMemberRecord, other: &McMemberRecord) -> bool {
    *one.clone().set_mlid(other.mlid()).set_lifetime(other.lifetime()) == *other
}

/// A broadcast group is in use while any group of its IPoIB link is.
fn is_in_use(groups: &Groups, mgid: Gid) -> bool {
    let has_members = |first, last| groups.between(first, last).any(|group| !group.members.is_empty());
    let Some(pkey) = mgid.ipoib_pkey().filter(|_| is_broadcast(mgid)) else {
        return has_members(mgid, mgid);
    };
    [Signature::Ipv4, Signature::Ipv6].into_iter().any(|signature| {
        let numbered = |number: u128| Gid::multicast(mgid.scope(), signature, u128::from(pkey.0) << 80 | number);
        has_members(numbered(0), numbered((1 << 80) - 1))
    })
}

/// Fills in what the partition file leaves open as OpenSM does.
fn record(group: &PartitionGroup, settings: &Settings) -> McMemberRecord {
    let mut record = blank_group(group.mgid);
    record.set_q_key(group.qkey).set_pkey(group.pkey).set_mtu(group.mtu);
    record.set_rate(group.rate).set_service_level(group.sl);
    record.set_traffic_class(group.traffic_class).set_flow_label(group.flow_label);
    record.set_hop_limit(if group.mgid.scope() == Scope::LINK_LOCAL { 0 } else { u8::MAX });
    *record.set_lifetime(Lifetime(settings.subnet_timeout))
}
