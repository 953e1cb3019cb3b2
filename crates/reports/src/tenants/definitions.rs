//! The partitions as they are defined, by the file or by commands.

use std::collections::{BTreeMap, BTreeSet};

use weft_api::commands::partition::Membership;
use weft_api::commands::partitions::{DefinedMember, Definition, Definitions};
use weft_api::names::GuidText;
use weft_config::tenants::PartitionsInForce;
use weft_config::{MemberPort, PartitionGroup, PortPKeys};
use weft_mad::{Guid, NodeType, PKey};

/// With `wanted`, only the partition that has this P_Key.
pub fn list(partitions: PartitionsInForce<'_>, wanted: Option<PKey>) -> Definitions {
    let is_wanted = |pkey: PKey| wanted.is_none_or(|wanted| wanted.partition() == pkey.partition());
    let mut listed =
        BTreeMap::from_iter(partitions.pkeys().filter(|&it| is_wanted(it)).map(|it| (it, BTreeSet::new())));
    for (guid, pkey) in partitions.listed_guids().filter(|&(_, pkey)| is_wanted(pkey)) {
        listed.entry(pkey).or_default().insert(guid);
    }
    let broadcasts = partitions.defined.groups().into_iter().filter(PartitionGroup::is_broadcast);
    let broadcasts = BTreeMap::from_iter(broadcasts.map(|group| (group.pkey, group)));
    let keys_of = |guid| partitions.pkeys_of(MemberPort::physical(guid, NodeType::ChannelAdapter, false), false);
    // No list can name the GUID 0.
    let unlisted = keys_of(Guid(0));

    let definition = |(pkey, guids): (PKey, BTreeSet<Guid>)| {
        let usual = PartitionGroup::default_broadcast(pkey);
        let (ipoib, mtu, rate) = match partitions.tenants.get(pkey).filter(|_| partitions.is_tenant_key(pkey)) {
            Some(tenant) => (tenant.ipoib, tenant.mtu, tenant.rate),
            None => broadcasts.get(&usual.pkey).map_or((false, usual.mtu, usual.rate), |it| (true, it.mtu, it.rate)),
        };
        let member = |guid| {
            let held = keys_of(guid);
            let index0 = held.first.is_some_and(|first| first.partition() == pkey.partition());
            Some(DefinedMember { guid: GuidText(guid), membership: membership(&held, pkey)?, index0 })
        };
        Definition {
            pkey: pkey.0,
            name: partitions.name(pkey).map(Into::into),
            ipoib,
            mtu_bytes: mtu.bytes().unwrap_or_default(),
            rate_gbps: f64::from(rate.megabits().unwrap_or_default()) / 1000.0,
            sl: partitions.sl(pkey).unwrap_or_default().0,
            others: membership(&unlisted, pkey),
            members: guids.into_iter().filter_map(member).collect(),
        }
    };
    Definitions { partitions: listed.into_iter().map(definition).collect() }
}

fn membership(held: &PortPKeys, pkey: PKey) -> Option<Membership> {
    let highest = held.keys.iter().filter(|key| key.partition() == pkey.partition()).max()?;
    Some(if highest.is_full() { Membership::Full } else { Membership::Limited })
}
