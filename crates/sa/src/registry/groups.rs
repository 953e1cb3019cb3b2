//! Stores multicast groups and their members. The `multicast` module decides who may change them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tracing::debug;
use weft_mad::sa::{JoinState, McMemberRecord, Selector};
use weft_mad::{Gid, Guid, Lid, PKey, TransactionId, TrapNumber};

use super::journal::{Journal, RecordKey};
use super::mlids::Mlids;
use super::quota::PortQuota;
use crate::limits::{GROUPS, GROUPS_PER_PORT, MEMBERSHIPS};
use crate::refusal::Refusal;

/// The request that created a group. A resend of that request must find the group, even if the SA chose the MGID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Creator {
    pub port: Guid,
    pub transaction: TransactionId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Membership {
    /// The port's own GUID, even if the member is an alias.
    pub port: Guid,
    pub state: JoinState,
    /// The port that joined on the member's behalf. The membership counts against that port's limit.
    pub proxy: Option<Guid>,
}

impl Membership {
    fn charged_port(&self) -> Guid {
        self.proxy.unwrap_or(self.port)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Group {
    /// PortGID and JoinState are zero.
    pub record: McMemberRecord,
    /// `None` for a group that came from the partitions or from a dump.
    pub creator: Option<Creator>,
    /// The partition file defines the group, so it exists even without members.
    pub is_permanent: bool,
    /// The group is the former master's, and keeps its MLID without members while hosts join again.
    pub(super) is_inherited: bool,
    /// Keyed by the GUID in each member's PortGID.
    pub members: BTreeMap<Guid, Membership>,
    sustaining_members: usize,
}

impl Group {
    /// Whether this is a partition's broadcast group. The limits on memberships must not keep a host off IPoIB.
    pub(crate) fn is_always_open(&self) -> bool {
        self.is_permanent && is_broadcast(self.record.mgid())
    }
}

/// The broadcast MGID of the IPoIB link that `mgid` belongs to.
pub(crate) fn broadcast_of(mgid: Gid) -> Option<Gid> {
    mgid.ipoib_pkey().map(|pkey| Gid::ipoib_broadcast(mgid.scope(), pkey))
}

pub(crate) fn is_broadcast(mgid: Gid) -> bool {
    broadcast_of(mgid) == Some(mgid)
}

/// A group's record with only the MGID, the scope and the selectors set.
pub(crate) fn blank_group(mgid: Gid) -> McMemberRecord {
    let mut group = McMemberRecord::default();
    group.set_mtu_selector(Selector::Exactly).set_rate_selector(Selector::Exactly);
    *group.set_lifetime_selector(Selector::Exactly).set_mgid(mgid).set_scope(mgid.scope())
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Groups {
    by_mgid: BTreeMap<Gid, Group>,
    pub mlids: Mlids,
    /// Each port's groups, with the GUID under which it is a member.
    by_port: BTreeSet<(Guid, Gid, Guid)>,
    created: PortQuota,
    memberships: PortQuota,
    pending_notices: Vec<(TrapNumber, McMemberRecord)>,
    pub(super) journal: Journal,
    /// This is a copy for a forecast, whose changes are not logged.
    pub is_forecast: bool,
}

impl Groups {
    pub(crate) fn count(&self) -> usize {
        self.by_mgid.len()
    }

    pub(crate) fn get(&self, mgid: Gid) -> Option<&Group> {
        self.by_mgid.get(&mgid)
    }

    pub(crate) fn between(&self, first: Gid, last: Gid) -> impl Iterator<Item = &Group> + Clone {
        self.by_mgid.range(first..=last).map(|(_, group)| group)
    }

    /// The MGID and the member's GUID of each membership of a port, and of its aliases.
    pub(crate) fn of_port(&self, port: Guid) -> impl Iterator<Item = (Gid, Guid)> {
        let from_here = self.by_port.range((port, Gid::ZERO, Guid(0))..);
        from_here.take_while(move |entry| entry.0 == port).map(|&(_, mgid, member)| (mgid, member))
    }

    pub(crate) fn check_room_for_group(&self, creator: Guid, highest_mlid: Lid) -> Result<(), Refusal> {
        let half_of_mlids = usize::from(highest_mlid.0 - Lid::MAX_UNICAST.0).div_ceil(2);
        self.created.check_room(creator, "groups that it created", GROUPS_PER_PORT.min(half_of_mlids), GROUPS)
    }

    pub(crate) fn check_room_for(&self, membership: &Membership, port_limit: usize) -> Result<(), Refusal> {
        self.memberships.check_room(membership.charged_port(), "memberships", port_limit, MEMBERSHIPS)
    }

    /// The group keeps its MLID. Its MTU and rate may change only while it has no members, and shares with no group.
    pub(crate) fn set_values(&mut self, record: &McMemberRecord) {
        if let Some(group) = self.by_mgid.get_mut(&record.mgid()) {
            let record = *record.clone().set_mlid(group.record.mlid());
            if (group.record.mtu(), group.record.rate()) != (record.mtu(), record.rate()) {
                self.mlids.remove_group(&group.record);
                self.mlids.add_group(&record);
            }
            if std::mem::replace(&mut group.record, record) != record {
                self.journal.note(RecordKey::Group(record.mgid()));
            }
        }
    }

    /// A group that is no longer permanent is deleted once it has no full member, like any other.
    pub(crate) fn set_permanent(&mut self, mgid: Gid, is_permanent: bool) {
        if let Some(group) = self.by_mgid.get_mut(&mgid) {
            if std::mem::replace(&mut group.is_permanent, is_permanent) != is_permanent {
                self.journal.note(RecordKey::Group(mgid));
            }
            self.delete_if_unused(mgid);
        }
    }

    /// The record's MLID must be a multicast LID. Another group may have it too.
    pub(crate) fn create(&mut self, record: McMemberRecord, creator: Option<Creator>) {
        if !self.is_forecast {
            debug!("Created the multicast group {} with MLID {:#x}", record.mgid(), record.mlid().0);
        }
        self.mlids.add_group(&record);
        if let Some(creator) = creator {
            self.created.add(creator.port);
        }
        let members = BTreeMap::new();
        let group = Group { record, creator, is_permanent: false, is_inherited: false, members, sustaining_members: 0 };
        self.by_mgid.insert(record.mgid(), group);
        self.journal.note(RecordKey::Group(record.mgid()));
        self.pending_notices.push((TrapNumber::GroupCreated, record));
    }

    /// An empty JoinState ends the membership, and deletes the group if that was its last full member.
    pub(crate) fn set_membership(&mut self, mgid: Gid, member: Guid, membership: Membership) {
        let Some(group) = self.by_mgid.get_mut(&mgid) else { return };
        let after = Some(membership).filter(|membership| !membership.state.is_empty());
        let before = match after {
            Some(membership) => group.members.insert(member, membership),
            None => group.members.remove(&member),
        };
        if let Some(before) = before {
            group.sustaining_members -= usize::from(before.state.sustains_group());
            self.by_port.remove(&(before.port, mgid, member));
            self.memberships.remove(before.charged_port());
        }
        if let Some(after) = after {
            group.sustaining_members += usize::from(after.state.sustains_group());
            self.by_port.insert((after.port, mgid, member));
            self.memberships.add(after.charged_port());
        }
        self.mlids.replace_membership(group.record.mlid(), before, after);
        if before != after {
            self.journal.note(RecordKey::Member(mgid, member));
        }
        self.delete_if_unused(mgid);
    }

    pub(crate) fn delete_if_unused(&mut self, mgid: Gid) {
        if self
            .get(mgid)
            .is_some_and(|group| group.sustaining_members == 0 && !group.is_permanent && !group.is_inherited)
        {
            self.delete(mgid);
        }
    }

    pub(crate) fn set_inherited(&mut self, mgid: Gid) {
        self.by_mgid.entry(mgid).and_modify(|group| group.is_inherited = true);
    }

    /// Deletes the inherited groups that no host has joined again.
    pub(super) fn end_inheritance(&mut self) {
        let inherited =
            self.by_mgid.iter_mut().filter_map(|(&mgid, it)| std::mem::take(&mut it.is_inherited).then_some(mgid));
        for mgid in Vec::from_iter(inherited) {
            self.delete_if_unused(mgid);
        }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Group> {
        self.by_mgid.values()
    }

    pub(super) fn membership_count(&self) -> usize {
        self.memberships.total()
    }

    pub(crate) fn remove_port(&mut self, port: Guid) {
        self.end_memberships(port, |_, _| true);
    }

    pub(crate) fn remove_from_partitions(&mut self, port: Guid, is_lost: impl Fn(PKey) -> bool) {
        self.end_memberships(port, |group, _| is_lost(group.record.pkey()));
    }

    pub(crate) fn remove_member(&mut self, port: Guid, alias: Guid) {
        self.end_memberships(port, |_, member| member == alias);
    }

    pub(crate) fn delete_all(&mut self) {
        while let Some(&mgid) = self.by_mgid.keys().next() {
            self.delete(mgid);
        }
    }

    pub(crate) fn take_notices(&mut self) -> Vec<(TrapNumber, McMemberRecord)> {
        std::mem::take(&mut self.pending_notices)
    }

    fn end_memberships(&mut self, port: Guid, is_meant: impl Fn(&Group, Guid) -> bool) {
        let is_meant = |&(mgid, member): &(Gid, Guid)| self.get(mgid).is_some_and(|group| is_meant(group, member));
        for (mgid, member) in self.of_port(port).filter(is_meant).collect::<Vec<_>>() {
            self.set_membership(mgid, member, Membership { port, state: JoinState::empty(), proxy: None });
        }
    }

    pub(crate) fn delete(&mut self, mgid: Gid) {
        let Some(Group { record, creator, members, .. }) = self.by_mgid.remove(&mgid) else { return };
        if !self.is_forecast {
            debug!("Deleted the multicast group {mgid}");
        }
        for (member, membership) in members {
            self.by_port.remove(&(membership.port, mgid, member));
            self.memberships.remove(membership.charged_port());
            self.mlids.replace_membership(record.mlid(), Some(membership), None);
            self.journal.note(RecordKey::Member(mgid, member));
        }
        if let Some(creator) = creator {
            self.created.remove(creator.port);
        }
        self.mlids.remove_group(&record);
        self.journal.note(RecordKey::Group(mgid));
        self.pending_notices.push((TrapNumber::GroupDeleted, record));
    }
}
