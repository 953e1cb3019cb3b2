//! Loads a dump into the registry. A dump may be old, so only what a host could register now is restored.

use std::collections::BTreeMap;
use std::fmt;

use tracing::info;
use weft_config::Settings;
use weft_mad::sa::McMemberRecord;
use weft_mad::{Gid, Guid, GuidBlock, Lid, Moment};

use super::{Dump, GroupEntry, MemberEntry, ServiceEntry, SubscriptionEntry};
use crate::limits::{ALIASES, GROUPS};
use crate::limits::{MEMBERSHIPS_PER_PORT, SUBSCRIPTIONS_PER_PORT};
use crate::registry::{self, Membership, Registry, Services, broadcast_of, has_same_values};
use crate::subnet::{EndPort, Subnet};

/// A dump that has been read, and is restored once this SM, as master, publishes its first snapshot.
#[derive(Debug)]
pub(crate) struct LoadedDump {
    pub dump: Dump,
    /// When the dump was read. Service leases count from here.
    pub loaded: Moment,
    /// The hosts were running on this state a moment ago, so a receiver that the MFTs lack has left its group.
    pub must_match_mfts: bool,
}

#[derive(Default)]
struct Count {
    restored: usize,
    all: usize,
}

impl Count {
    fn add(&mut self, outcome: Option<()>) {
        self.restored += usize::from(outcome.is_some());
        self.all += 1;
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.restored, self.all)
    }
}

struct Restorer<'a> {
    registry: &'a mut Registry,
    subnet: &'a Subnet,
    settings: &'a Settings,
    must_match_mfts: bool,
}

impl LoadedDump {
    pub(crate) fn mlids(&self) -> impl Iterator<Item = (Gid, Lid)> {
        self.dump.groups.iter().map(|group| (group.record.mgid(), group.record.mlid()))
    }

    /// The partitions' groups must already have their MLIDs from [`Self::mlids`].
    pub(crate) fn restore(&self, registry: &mut Registry, subnet: &Subnet, settings: &Settings) {
        let Dump { aliases, groups, subscriptions, services } = &self.dump;
        let mut alias_count = Count::default();
        let mut member_count = Count::default();
        let mut subscription_count = Count::default();
        let mut service_count = Count::default();
        let defined =
            BTreeMap::from_iter(registry.partition_groups.defined().iter().map(|group| (group.mgid(), *group)));
        let mut restorer = Restorer { registry, subnet, settings, must_match_mfts: self.must_match_mfts };

        for (port, record) in aliases {
            let slots = (usize::from(record.block()) * GuidBlock::SLOTS..).zip(record.table().guids());
            for (index, alias) in slots.filter(|&(index, alias)| index != 0 && alias != Guid(0)) {
                alias_count.add(restorer.alias(*port, index, alias));
            }
        }

        // If the partition file now gives a group other values, its members hold outdated ones. So do the members of
        // the other groups of its IPoIB link.
        let is_redefined = |it: &McMemberRecord| defined.get(&it.mgid()).is_some_and(|now| !has_same_values(it, now));
        let redefined = BTreeMap::from_iter(groups.iter().map(|it| (it.record.mgid(), is_redefined(&it.record))));
        for group in groups {
            let mgid = group.record.mgid();
            let is_outdated =
                [Some(mgid), broadcast_of(mgid)].iter().flatten().any(|it| redefined.get(it) == Some(&true));
            let is_open = !is_outdated && restorer.group(group, defined.contains_key(&mgid)).is_some();
            // Full members go first, because a group without one is deleted.
            let (sustaining, others): (Vec<&MemberEntry>, Vec<_>) =
                group.members.iter().partition(|it| it.state.sustains_group());
            for members in [sustaining, others] {
                for member in members {
                    member_count.add(if is_open { restorer.member(mgid, member) } else { None });
                }
                restorer.registry.groups.delete_if_unused(mgid);
            }
        }
        // Subscribers already know these groups, so discard the notices.
        restorer.registry.groups.take_notices();

        for subscription in subscriptions {
            subscription_count.add(restorer.subscription(subscription));
        }
        for service in services {
            service_count.add(restorer.service(service, self.loaded));
        }
        if registry.groups.is_forecast {
            return;
        }
        info!(
            "Restored {member_count} memberships, {service_count} services, {subscription_count} subscriptions \
             and {alias_count} aliases"
        );
    }
}

impl Restorer<'_> {
    /// Drops a port whose link has restarted, because its host has forgotten what it had registered.
    fn running(&self, port: Option<EndPort>) -> Option<EndPort> {
        port.filter(|&port| !self.subnet.has_link_restarted(port))
    }

    fn alias(&mut self, port: Guid, index: usize, alias: Guid) -> Option<()> {
        let capacity = self.subnet.info(self.running(self.subnet.by_guid(port))?).guid_cap();
        let is_free =
            self.registry.find_port(self.subnet, alias).is_none() && self.registry.aliases.at(port, index).is_none();
        let has_room = index < capacity.into() && self.registry.aliases.count() < ALIASES;
        (is_free && has_room).then(|| self.registry.aliases.insert(port, index, alias))
    }

    /// Returns `None` unless the group now exists with the MLID and values in the dump.
    fn group(&mut self, GroupEntry { record, .. }: &GroupEntry, is_defined: bool) -> Option<()> {
        let groups = &mut self.registry.groups;
        if let Some(present) = groups.get(record.mgid()) {
            return (present.record.mlid() == record.mlid() && has_same_values(&present.record, record)).then_some(());
        }
        let is_free = groups.mlids.can_keep(record);
        let has_room = record.mlid() <= self.subnet.highest_mlid() && groups.count() < GROUPS;
        (is_free && has_room && !is_defined && !self.settings.disable_multicast).then(|| groups.create(*record, None))
    }

    fn member(&mut self, mgid: Gid, member: &MemberEntry) -> Option<()> {
        let port = self.running(self.registry.find_port(self.subnet, member.gid.guid()))?;
        let groups = &mut self.registry.groups;
        let group = groups.get(mgid).filter(|group| self.subnet.is_member(port, group.record.pkey()))?;
        if self.must_match_mfts && member.state.receives() && !self.subnet.delivers(group.record.mlid(), port) {
            return None;
        }
        // The dump does not say who the proxy was.
        let membership =
            Membership { port: port.guid, state: member.state, proxy: member.is_by_proxy.then_some(port.guid) };
        if !group.is_always_open() {
            groups.check_room_for(&membership, MEMBERSHIPS_PER_PORT).ok()?;
        }
        groups.set_membership(mgid, member.gid.guid(), membership);
        Some(())
    }

    fn subscription(&mut self, &SubscriptionEntry { record, address, is_trusted }: &SubscriptionEntry) -> Option<()> {
        let port = self.registry.find_port(self.subnet, record.subscriber_gid().guid());
        let port = if self.settings.drop_event_subscriptions { self.running(port) } else { port }?;
        let subscription = registry::Subscription { inform_info: record.inform_info(), address, is_trusted };
        self.registry.subscriptions.add(port.guid, subscription, SUBSCRIPTIONS_PER_PORT).ok()
    }

    fn service(
        &mut self,
        &ServiceEntry { mut record, lease_left, owner }: &ServiceEntry,
        loaded: Moment,
    ) -> Option<()> {
        let gid = record.gid();
        let holder = self.registry.find_port(self.subnet, gid.guid()).filter(|_| !gid.is_multicast());
        let owner = match holder.or_else(|| self.subnet.by_guid(owner?)) {
            Some(port) => self.subnet.is_member(port, record.pkey()).then_some(port.guid)?,
            None => {
                (gid.is_multicast() && owner.is_none_or(|it| it == Services::NO_OWNER)).then_some(Services::NO_OWNER)?
            }
        };
        if lease_left == 0 {
            return None;
        }
        self.registry.services.set(*record.set_lease(lease_left), owner, loaded).ok()
    }
}
