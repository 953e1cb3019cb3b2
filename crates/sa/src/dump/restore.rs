//! A dump may be old, so only what a host could register now is taken from it.

use std::collections::BTreeMap;
use std::fmt;

use tracing::info;
use weft_config::Settings;
use weft_mad::sa::McMemberRecord;
use weft_mad::{Gid, Guid, GuidBlock, Lid, Moment};

use super::{Dump, Group, Member, Service, Subscription};
use crate::limits::{ALIASES, GROUPS};
use crate::multicast::{broadcast_of, has_same_values};
use crate::registry::{self, Membership, Registry, Services};
use crate::subnet::{EndPort, Subnet};

/// A dump that waits for the first subnet of a term.
#[derive(Debug)]
pub struct Backup {
    pub dump: Dump,
    /// Its leases count from here.
    pub loaded: Moment,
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
}

impl Backup {
    pub fn mlids(&self) -> impl Iterator<Item = (Gid, Lid)> {
        self.dump.groups.iter().map(|group| (group.record.mgid(), group.record.mlid()))
    }

    /// The partitions' groups have their MLIDs from [`Self::mlids`] by now.
    pub fn restore(&self, registry: &mut Registry, subnet: &Subnet, settings: &Settings) {
        let Dump { aliases, groups, subscriptions, services } = &self.dump;
        let [mut alias_count, mut member_count, mut subscription_count, mut service_count]: [Count; 4] =
            Default::default();
        let wanted = BTreeMap::from_iter(registry.partition_groups.wanted().iter().map(|group| (group.mgid(), *group)));
        let mut restorer = Restorer { registry, subnet, settings };

        for (port, record) in aliases {
            let slots = (usize::from(record.block()) * GuidBlock::SLOTS..).zip(record.table().guids());
            for (index, alias) in slots.filter(|&(index, alias)| index != 0 && alias != Guid(0)) {
                alias_count.add(restorer.alias(*port, index, alias));
            }
        }

        // The members of such a group hold values that no longer apply, and so do those of its IPoIB link.
        let is_redefined = |it: &McMemberRecord| wanted.get(&it.mgid()).is_some_and(|now| !has_same_values(it, now));
        let redefined = BTreeMap::from_iter(groups.iter().map(|it| (it.record.mgid(), is_redefined(&it.record))));
        for group in groups {
            let mgid = group.record.mgid();
            let is_outdated =
                [Some(mgid), broadcast_of(mgid)].iter().flatten().any(|it| redefined.get(it) == Some(&true));
            let is_open = !is_outdated && restorer.group(group, wanted.contains_key(&mgid)).is_some();
            // A group ends unless it has a member that sustains it.
            let (sustaining, others): (Vec<&Member>, Vec<_>) =
                group.members.iter().partition(|it| it.state.sustains_group());
            for members in [sustaining, others] {
                members
                    .into_iter()
                    .for_each(|it| member_count.add(is_open.then(|| restorer.member(mgid, it)).flatten()));
                restorer.registry.groups.delete_if_deserted(mgid);
            }
        }
        // To subscribers, none of that is news.
        restorer.registry.groups.take_news();

        subscriptions.iter().for_each(|subscription| subscription_count.add(restorer.subscription(subscription)));
        services.iter().for_each(|service| service_count.add(restorer.service(service, self.loaded)));
        info!(
            "Restored {member_count} memberships, {service_count} services, {subscription_count} subscriptions \
             and {alias_count} aliases"
        );
    }
}

impl Restorer<'_> {
    /// Not a port whose link has restarted, since its host has forgotten what it had registered.
    fn running(&self, port: Option<EndPort>) -> Option<EndPort> {
        port.filter(|&port| !self.subnet.is_reset(port))
    }

    fn alias(&mut self, port: Guid, index: usize, alias: Guid) -> Option<()> {
        let capacity = self.subnet.info(self.running(self.subnet.by_guid(port))?).guid_cap();
        let is_free =
            self.registry.find_port(self.subnet, alias).is_none() && self.registry.aliases.at(port, index).is_none();
        let has_room = index < capacity.into() && self.registry.aliases.count() < ALIASES;
        (is_free && has_room).then(|| self.registry.aliases.insert(port, index, alias))
    }

    /// `None` unless the group is there afterwards, as its members know it.
    fn group(&mut self, Group { record, .. }: &Group, is_wanted: bool) -> Option<()> {
        let groups = &mut self.registry.groups;
        if let Some(present) = groups.get(record.mgid()) {
            return (present.record.mlid() == record.mlid() && has_same_values(&present.record, record)).then_some(());
        }
        // Only hosts' groups of one partition share an MLID.
        let is_free =
            groups.on(record.mlid()).next().is_none_or(|it| !it.is_permanent && it.record.pkey() == record.pkey());
        let has_room = record.mlid() <= self.subnet.highest_mlid() && groups.count() < GROUPS;
        (is_free && has_room && !is_wanted && !self.settings.disable_multicast).then(|| groups.create(*record, None))
    }

    fn member(&mut self, mgid: Gid, member: &Member) -> Option<()> {
        let port = self.running(self.registry.find_port(self.subnet, member.gid.guid()))?;
        let groups = &mut self.registry.groups;
        let group = groups.get(mgid).filter(|group| self.subnet.is_member(port, group.record.pkey()))?;
        // The dump does not say who the proxy was.
        let membership =
            Membership { port: port.guid, state: member.state, proxy: member.is_by_proxy.then_some(port.guid) };
        if !group.is_always_open() {
            groups.check_room_for(&membership).ok()?;
        }
        groups.set_membership(mgid, member.gid.guid(), membership);
        Some(())
    }

    fn subscription(&mut self, &Subscription { record, address, is_trusted }: &Subscription) -> Option<()> {
        let port = self.registry.find_port(self.subnet, record.subscriber_gid().guid());
        let port = if self.settings.drop_event_subscriptions { self.running(port) } else { port }?;
        let subscription = registry::Subscription { wish: record.inform_info(), address, is_trusted };
        self.registry.subscriptions.add(port.guid, subscription).ok()
    }

    fn service(&mut self, &Service { mut record, lease_left, owner }: &Service, loaded: Moment) -> Option<()> {
        let gid = record.gid();
        let holder = self.registry.find_port(self.subnet, gid.guid()).filter(|_| !gid.is_multicast());
        let owner = match holder.or_else(|| self.subnet.by_guid(owner?)) {
            Some(port) => self.subnet.is_member(port, record.pkey()).then_some(port.guid)?,
            None => {
                (gid.is_multicast() && owner.is_none_or(|it| it == Services::NO_OWNER)).then_some(Services::NO_OWNER)?
            }
        };
        (lease_left > 0).then(|| self.registry.services.set(*record.set_lease(lease_left), owner, loaded).ok())?
    }
}
