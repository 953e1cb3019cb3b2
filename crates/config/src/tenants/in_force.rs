//! The partitions of the file and the tenants, seen as one.

use std::collections::BTreeMap;
use std::sync::Arc;

use weft_mad::{Guid, PKey, Sl};

use super::{Tenant, TenantMember, TenantMembership, TenantRecord, Tenants};
use crate::partitions::rule::{Membership, Ports, Rule};
use crate::partitions::{label, write};
use crate::{MemberPort, PartitionGroup, Partitions, PortPKeys, Settings};

/// A P_Key that the partition file defines belongs to the file. Any other that a command has ever used belongs to the
/// commands, even if a master has found it on the fabric.
#[derive(Clone, Copy, Debug)]
pub struct PartitionsInForce<'a> {
    pub defined: &'a Partitions,
    pub tenants: &'a Tenants,
}

impl Partitions {
    pub fn with<'a>(&'a self, tenants: &'a Tenants) -> PartitionsInForce<'a> {
        PartitionsInForce { defined: self, tenants }
    }
}

impl<'a> PartitionsInForce<'a> {
    /// Whether commands alone decide who has this P_Key. That stays so after the tenant is deleted.
    pub fn is_tenant_key(&self, pkey: PKey) -> bool {
        self.tenants.records.contains_key(&PKey(pkey.partition())) && !self.defined.is_in_file(pkey)
    }

    pub fn tenants(self) -> impl Iterator<Item = (PKey, &'a Tenant)> {
        self.tenants.iter().filter(move |&(pkey, _)| !self.defined.is_in_file(pkey))
    }

    /// The tenants that are not in force, because the partition file has their P_Keys.
    pub fn displaced_tenants(self) -> impl Iterator<Item = (PKey, &'a Tenant)> {
        self.tenants.iter().filter(move |&(pkey, _)| self.defined.is_in_file(pkey))
    }

    /// The label of a tenant whose P_Key or name the file `next` would take.
    pub fn new_clash_with(self, next: &Partitions) -> Option<String> {
        let clashes = |file: &Partitions, (pkey, tenant): (PKey, &Tenant)| {
            file.is_in_file(pkey) || file.pkey_named(&tenant.name).is_some()
        };
        let mut new = self.tenants.iter().filter(|&tenant| clashes(next, tenant) && !clashes(self.defined, tenant));
        new.next().map(|(pkey, tenant)| label(pkey, Some(&tenant.name)))
    }

    /// Whether every port is a full member of the default partition, and there is no other.
    pub fn is_open(&self) -> bool {
        self.defined.is_open() && self.tenants().next().is_none()
    }

    pub fn pkeys_of(&self, port: MemberPort, allows_both: bool) -> PortPKeys {
        let mut held = self.without_tenants(self.defined.pkeys_of(port, allows_both));
        held.keys.extend(self.memberships_of(port.port_guid).map(|(pkey, member)| member.key(pkey)));
        held.first = self.first_of(port.port_guid).or(held.first);
        held
    }

    pub fn without_tenants(&self, PortPKeys { mut keys, first }: PortPKeys) -> PortPKeys {
        keys.retain(|&key| !self.is_tenant_key(key));
        PortPKeys { keys, first: first.filter(|&key| !self.is_tenant_key(key)) }
    }

    /// The multicast groups with the values that the SA gives them. Those of the file come first.
    pub fn effective_groups(&self, settings: &Settings) -> Vec<PartitionGroup> {
        let mut groups = self.defined.effective_groups(settings);
        groups.retain(|group| !self.is_tenant_key(group.pkey));
        let with_ipoib = self.tenants().filter(|(_, tenant)| tenant.ipoib && !tenant.members.is_empty());
        let broadcast = |(pkey, &Tenant { mtu, rate, sl, .. })| {
            PartitionGroup { mtu, rate, sl, ..PartitionGroup::default_broadcast(pkey) }.under(settings)
        };
        groups.extend(with_ipoib.filter(|_| !settings.disable_multicast).map(broadcast));
        groups
    }

    /// The partition's SL as written, or `None` if there is no such partition.
    pub fn sl(&self, pkey: PKey) -> Option<Sl> {
        if self.is_tenant_key(pkey) { self.tenants.get(pkey).map(|tenant| tenant.sl) } else { self.defined.sl(pkey) }
    }

    pub fn name(self, pkey: PKey) -> Option<&'a str> {
        if self.is_tenant_key(pkey) { self.tenants.get(pkey).map(|it| &*it.name) } else { self.defined.name(pkey) }
    }

    /// The limited-member P_Key of each partition.
    pub fn pkeys(self) -> impl Iterator<Item = PKey> {
        let defined = self.defined.pkeys().filter(move |&pkey| !self.is_tenant_key(pkey));
        defined.chain(self.tenants().map(|(pkey, _)| pkey))
    }

    /// Every GUID in a member list, with the P_Key of that list's partition.
    pub fn listed_guids(self) -> impl Iterator<Item = (Guid, PKey)> {
        let of_tenants = self.tenants().flat_map(|(pkey, tenant)| tenant.members.keys().map(move |&it| (it, pkey)));
        self.defined.listed_guids().chain(of_tenants)
    }

    /// The records that make the tenants agree with the P_Keys that ports were `found` with. They keep their stamps,
    /// so the records of the SM that gave out those keys win later.
    ///
    /// A master that has left no tenant's key at all did not know the tenants, and what it left does not count.
    pub fn records_as_found(self, found: &BTreeMap<Guid, PortPKeys>) -> Vec<Arc<TenantRecord>> {
        if !found.values().flat_map(|held| &held.keys).any(|&key| self.is_tenant_key(key)) {
            return Vec::new();
        }
        let mut changed = BTreeMap::<PKey, TenantRecord>::new();
        for (&guid, held) in found {
            let stored = BTreeMap::from_iter(self.memberships_of(guid).map(|(pkey, it)| (pkey, it.key(pkey))));
            let of_tenants = held.keys.iter().filter(|&&key| self.is_tenant_key(key));
            let keys = BTreeMap::from_iter(of_tenants.map(|&key| (PKey(key.partition()), key)));
            for &pkey in stored.keys().chain(keys.keys()).filter(|pkey| stored.get(pkey) != keys.get(pkey)) {
                let record = changed.entry(pkey).or_insert_with(|| TenantRecord::clone(&self.tenants.records[&pkey]));
                let Some(Tenant { members, .. }) = &mut record.tenant else { continue };
                let host = members.remove(&guid).and_then(|member| member.host);
                members.extend(keys.get(&pkey).map(|&key| {
                    let membership = if key.is_full() { TenantMembership::Full } else { TenantMembership::Limited };
                    let index0 = (held.first == Some(key)).then_some(record.changed);
                    (guid, TenantMember { membership, index0, host })
                }));
            }
        }
        changed.into_values().filter(|record| record.tenant.is_some()).map(Arc::new).collect()
    }

    /// A partitions.conf that gives the same P_Keys and groups.
    ///
    /// OpenSM opens the fabric after a word that it does not know, so `vports` take the place of `ALL_VCAS`.
    pub fn export(&self, vports: &[Guid]) -> String {
        let mut rules = self.defined.equivalent_rules();
        rules.retain(|rule| !self.is_tenant_key(rule.pkey));
        let listed = |&(ports, membership): &(Ports, Membership)| match ports {
            Ports::Virtual => vports.iter().map(|&guid| (Ports::One(guid), membership)).collect(),
            _ => vec![(ports, membership)],
        };
        for rule in &mut rules {
            rule.members = rule.members.iter().flat_map(listed).collect();
        }
        for (pkey, tenant) in self.tenants() {
            let mut rule = Rule { name: Some(tenant.name.clone()), pkey, ipoib: tenant.ipoib, ..Rule::default() };
            (rule.flags.mtu, rule.flags.rate, rule.flags.sl) = (tenant.mtu, tenant.rate, tenant.sl);
            let members = tenant.members.iter().map(|(&guid, member)| (guid, member.key(pkey)));
            rules.extend(rule.with_members(
                members.map(|(guid, key)| ((Ports::One(guid), Membership::of(key)), self.first_of(guid) == Some(key))),
            ));
        }
        write::to_conf(&rules)
    }

    fn memberships_of(&self, port: Guid) -> impl Iterator<Item = (PKey, &TenantMember)> {
        self.tenants.of_port(port).filter(|&(pkey, _)| !self.defined.is_in_file(pkey))
    }

    /// The key that a tenant puts at index 0 of the port's table.
    pub fn first_of(&self, port: Guid) -> Option<PKey> {
        let asking = self.memberships_of(port).filter(|(_, member)| member.index0.is_some());
        asking.max_by_key(|(_, member)| member.index0).map(|(pkey, member)| member.key(pkey))
    }
}

impl TenantMember {
    fn key(&self, pkey: PKey) -> PKey {
        if self.membership == TenantMembership::Full { pkey.as_full() } else { pkey }
    }
}
