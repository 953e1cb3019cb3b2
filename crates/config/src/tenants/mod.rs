//! Tenants: the partitions that commands create, beside those of the partition file.
//!
//! Each P_Key has one record, with the time of its last change. A command, the state file and a replica all bring
//! records, and the later of two wins. So SMs that were apart can merge what each has in any order.

mod in_force;
mod order;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use in_force::PartitionsInForce;
pub use order::{NewMember, Selector, TenantAction, TenantOrder, TenantRefusal, TenantSettings};
use serde::{Deserialize, Serialize};
use weft_mad::sa::Rate;
use weft_mad::{Guid, Mtu, PKey, Sl};

use crate::partitions::rule::GroupFlags;

/// The most memberships of all tenants together: five for every LID.
pub const MAX_MEMBERSHIPS: usize = 1 << 18;
const MAX_NAME_BYTES: usize = 64;

/// When a change was ordered, in milliseconds since 1970. It is above every earlier stamp, even if the clock is not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp(pub u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TenantMembership {
    #[default]
    Full,
    Limited,
}

/// The names of the fields here and below are those of the state file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tenant {
    pub name: String,
    pub ipoib: bool,
    pub mtu: Mtu,
    pub rate: Rate,
    pub sl: Sl,
    /// What a new member gets unless its order says otherwise.
    pub membership: TenantMembership,
    pub index0: bool,
    pub members: BTreeMap<Guid, TenantMember>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TenantMember {
    pub membership: TenantMembership,
    /// When the member asked for index 0. Among a port's tenants, the last to ask gets it.
    pub index0: Option<Stamp>,
    /// The host name by which the port was added. It still removes the port after the host has renamed itself.
    pub host: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "UncheckedRecord")]
pub struct TenantRecord {
    /// The limited-member P_Key.
    pub pkey: PKey,
    pub changed: Stamp,
    /// `None` once deleted. The record stays, so that neither an older file nor an old P_Key table brings it back.
    pub tenant: Option<Tenant>,
}

#[derive(Deserialize)]
struct UncheckedRecord {
    pkey: PKey,
    changed: Stamp,
    #[serde(deserialize_with = "Option::deserialize")]
    tenant: Option<Tenant>,
}

impl TryFrom<UncheckedRecord> for TenantRecord {
    type Error = TenantRefusal;

    fn try_from(UncheckedRecord { pkey, changed, tenant }: UncheckedRecord) -> Result<Self, TenantRefusal> {
        check_pkey(pkey)?;
        tenant.as_ref().map_or(Ok(()), Tenant::check)?;
        Ok(Self { pkey, changed, tenant })
    }
}

fn check_pkey(pkey: PKey) -> Result<(), TenantRefusal> {
    if (1..PKey::DEFAULT_LIMITED.0).contains(&pkey.0) { Ok(()) } else { Err(TenantRefusal::BadPKey) }
}

impl Tenant {
    fn new(name: String) -> Self {
        let GroupFlags { mtu, rate, sl, .. } = GroupFlags::default();
        let membership = TenantMembership::Full;
        Self { name, ipoib: true, mtu, rate, sl, membership, index0: false, members: BTreeMap::new() }
    }

    fn check(&self) -> Result<(), TenantRefusal> {
        // Such a name means only itself in partitions.conf, a hostlist, a shell and a URL.
        let is_plain = self.name.starts_with(char::is_alphabetic)
            && self.name.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it));
        if !is_plain || self.name.len() > MAX_NAME_BYTES {
            Err(TenantRefusal::BadName)
        } else if self.mtu.bytes().is_none() || self.rate.megabits().is_none() || self.sl.0 > 15 {
            Err(TenantRefusal::BadGroup)
        } else if self.members.contains_key(&Guid(0)) {
            Err(TenantRefusal::BadGuid)
        } else {
            Ok(())
        }
    }
}

/// Clones share their records.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tenants {
    records: BTreeMap<PKey, Arc<TenantRecord>>,
    by_port: BTreeSet<(Guid, PKey)>,
}

impl FromIterator<Arc<TenantRecord>> for Tenants {
    fn from_iter<I: IntoIterator<Item = Arc<TenantRecord>>>(records: I) -> Self {
        let mut tenants = Self::default();
        tenants.extend(records);
        tenants
    }
}

/// Takes each record, unless the one for its P_Key is later.
impl Extend<Arc<TenantRecord>> for Tenants {
    fn extend<I: IntoIterator<Item = Arc<TenantRecord>>>(&mut self, records: I) {
        for record in records {
            let pkey = record.pkey;
            if self.records.get(&pkey).is_some_and(|held| held.changed > record.changed) {
                continue;
            }
            let former = self.records.insert(pkey, record.clone());
            for guid in former.iter().flat_map(|former| former.members()).map(|(&guid, _)| guid) {
                self.by_port.remove(&(guid, pkey));
            }
            self.by_port.extend(record.members().map(|(&guid, _)| (guid, pkey)));
        }
    }
}

impl TenantRecord {
    pub fn members(&self) -> impl Iterator<Item = (&Guid, &TenantMember)> {
        self.tenant.iter().flat_map(|tenant| &tenant.members)
    }
}

impl Tenants {
    /// Includes the records of deleted tenants.
    pub fn records(&self) -> impl Iterator<Item = &Arc<TenantRecord>> {
        self.records.values()
    }

    pub fn iter(&self) -> impl Iterator<Item = (PKey, &Tenant)> {
        self.records().filter_map(|record| Some((record.pkey, record.tenant.as_ref()?)))
    }

    pub fn get(&self, pkey: PKey) -> Option<&Tenant> {
        self.records.get(&PKey(pkey.partition()))?.tenant.as_ref()
    }

    /// The records that merging with `other` would give it.
    pub fn newer_than(&self, other: &Self) -> impl Iterator<Item = &Arc<TenantRecord>> {
        let is_newer = |ours: &&Arc<TenantRecord>| match other.records.get(&ours.pkey) {
            Some(theirs) => !Arc::ptr_eq(ours, theirs) && ours.changed >= theirs.changed && *ours != theirs,
            None => true,
        };
        self.records().filter(is_newer)
    }

    /// The ports whose memberships may differ from those that they had in `former`.
    pub fn ports_changed_since(&self, former: &Self) -> BTreeSet<Guid> {
        let mut changed = BTreeSet::new();
        for pkey in self.newer_than(former).map(|record| record.pkey) {
            let [old, new] = [former, self].map(|tenants| tenants.get(pkey).map(|tenant| &tenant.members));
            let differs = |guid: &&Guid| old.and_then(|it| it.get(guid)) != new.and_then(|it| it.get(guid));
            changed.extend(old.into_iter().chain(new).flat_map(BTreeMap::keys).filter(differs));
        }
        changed
    }

    /// The port's memberships, by P_Key.
    pub fn of_port(&self, port: Guid) -> impl Iterator<Item = (PKey, &TenantMember)> {
        let pkeys = self.by_port.range((port, PKey(0))..=(port, PKey(u16::MAX)));
        pkeys.filter_map(move |&(_, pkey)| Some((pkey, self.get(pkey)?.members.get(&port)?)))
    }

    pub fn membership_count(&self) -> usize {
        self.by_port.len()
    }
}
