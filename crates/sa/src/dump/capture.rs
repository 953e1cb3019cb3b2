//! Copies the registry into a [`Dump`]. The copy is quick, and the slow formatting then holds up no request.

use weft_mad::sa::{GuidInfoRecord, InformInfoRecord};
use weft_mad::transport::Address;
use weft_mad::{Guid, Lid, Moment};

use super::{Dump, GroupEntry, MemberEntry, ServiceEntry, SubscriptionEntry};
use crate::registry::{self, Membership, Registry, ServiceIdentity};
use crate::subnet::{EndPort, Subnet};

impl Dump {
    pub(crate) fn of(registry: &Registry, subnet: &Subnet, now: Moment) -> Self {
        let lid_of = |port| subnet.by_guid(port).map_or(Lid(0), EndPort::lid);
        let aliases = registry.aliases.blocks().into_iter().map(|(port, block)| {
            let table = registry.aliases.block(port, block);
            (port, *GuidInfoRecord::default().set_lid(lid_of(port)).set_block(block).set_table(table))
        });
        let member = |(&guid, membership): (&Guid, &Membership)| MemberEntry {
            gid: subnet.gid(guid),
            state: membership.state,
            is_by_proxy: membership.proxy.is_some(),
        };
        let groups = registry.groups.all().map(|group| {
            // OpenSM does not load a port's own membership after that of one of its aliases.
            let (own, aliases): (Vec<_>, Vec<_>) = group.members.iter().partition(|&(&guid, it)| guid == it.port);
            let members = own.into_iter().chain(aliases).map(member).collect();
            GroupEntry { record: group.record, is_permanent: group.is_permanent, members }
        });
        let subscriptions = registry.subscriptions.all().map(|(port, number, subscription)| {
            let registry::Subscription { inform_info, address, is_trusted } = *subscription;
            let mut record = InformInfoRecord::default();
            record.set_subscriber_gid(subnet.gid(port)).set_number(number).set_inform_info(inform_info);
            SubscriptionEntry {
                record,
                address: Address { lid: lid_of(port), global_route: None, ..address },
                is_trusted,
            }
        });
        let services = registry.services.all(now).map(|record| {
            let owner = registry.services.owner(ServiceIdentity::of(&record));
            ServiceEntry {
                record,
                lease_left: record.lease(),
                owner: owner.filter(|&owner| owner != record.gid().guid()),
            }
        });
        Self {
            aliases: aliases.collect(),
            groups: groups.collect(),
            subscriptions: subscriptions.collect(),
            services: services.collect(),
        }
    }
}
