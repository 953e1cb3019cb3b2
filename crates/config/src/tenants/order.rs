//! An order to create, change or delete a tenant, and the record that it leads to.

use std::collections::BTreeSet;
use std::fmt;

use weft_mad::sa::Rate;
use weft_mad::{Guid, Mtu, PKey, Sl};

use super::{
    MAX_MEMBERSHIPS, MAX_NAME_BYTES, PartitionsInForce, Stamp, Tenant, TenantMember, TenantMembership, TenantRecord,
    check_pkey,
};
use crate::error::quoted;
use crate::partitions::label;

#[derive(Clone, Debug)]
pub struct TenantOrder {
    pub action: TenantAction,
    pub settings: TenantSettings,
    /// Ports leave before others are added.
    pub remove: BTreeSet<Guid>,
    /// Every member that is not added again leaves.
    pub replaces_members: bool,
    pub add: Vec<NewMember>,
    pub deletes_if_empty: bool,
}

#[derive(Clone, Debug)]
pub enum TenantAction {
    Create {
        name: String,
        pkey: PKey,
    },
    /// Changes the tenant that has the P_Key, whatever its name, or else creates it.
    CreateOrChange {
        name: String,
        pkey: PKey,
    },
    Change(Selector),
    Delete(Selector),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    Name(String),
    PKey(PKey),
}

/// A field that is `None` stays as it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct TenantSettings {
    pub ipoib: Option<bool>,
    pub mtu: Option<Mtu>,
    pub rate: Option<Rate>,
    pub sl: Option<Sl>,
    pub membership: Option<TenantMembership>,
    pub index0: Option<bool>,
}

/// A field that is `None` stays as it is for a member, and is the tenant's default for any other port.
#[derive(Clone, Debug, Default)]
pub struct NewMember {
    pub guid: Guid,
    pub membership: Option<TenantMembership>,
    pub index0: Option<bool>,
    pub host: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TenantRefusal {
    #[error("a partition's name starts with a letter, and has up to {MAX_NAME_BYTES} bytes of letters, digits and -_.")]
    BadName,
    #[error("a partition's P_Key is from 0x0001 to 0x7ffe")]
    BadPKey,
    #[error("the MTU, the rate or the SL is not one that InfiniBand has")]
    BadGroup,
    #[error("no port has the GUID 0")]
    BadGuid,
    #[error("no command has created a partition {0}")]
    Unknown(Selector),
    #[error("{0} exists already")]
    Exists(String),
    #[error("{0} is defined by the partition file, and only an edit of that file changes it")]
    InFile(String),
    #[error("{0} was found on the fabric at a takeover, and stays until a partition file replaces what was found")]
    Inherited(String),
    #[error("the partitions that commands have created may have {MAX_MEMBERSHIPS} members in all")]
    TooManyMembers,
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "called {}", quoted(name)),
            Self::PKey(pkey) => write!(f, "with the P_Key {pkey}"),
        }
    }
}

impl TenantOrder {
    /// An order that does nothing but its action.
    pub fn new(action: TenantAction) -> Self {
        let (settings, remove, add) = Default::default();
        Self { action, settings, remove, replaces_members: false, add, deletes_if_empty: false }
    }
}

impl PartitionsInForce<'_> {
    /// The tenant's record after the order. It has its former stamp if the order changes nothing.
    pub fn carry_out(&self, order: &TenantOrder, now: Stamp) -> Result<TenantRecord, TenantRefusal> {
        let latest = self.tenants.records().map(|record| record.changed).max().unwrap_or_default();
        let stamp = now.max(Stamp(latest.0.saturating_add(1)));
        let (pkey, mut tenant) = match &order.action {
            TenantAction::Delete(selector) => {
                return Ok(TenantRecord { pkey: self.find_tenant(selector)?.0, changed: stamp, tenant: None });
            }
            TenantAction::Change(selector) => self.find_tenant(selector).map(|(pkey, it)| (pkey, it.clone()))?,
            TenantAction::CreateOrChange { pkey, .. } if let Some(tenant) = self.tenants.get(*pkey) => {
                (PKey(pkey.partition()), tenant.clone())
            }
            TenantAction::Create { name, pkey } | TenantAction::CreateOrChange { name, pkey } => {
                (self.check_new(name, PKey(pkey.partition()))?, Tenant::new(name.clone()))
            }
        };
        if self.defined.is_in_file(pkey) {
            return Err(TenantRefusal::InFile(self.label(pkey)));
        }
        tenant.change(order, stamp);
        tenant.check()?;
        let former = self.tenants.get(pkey);
        let others = self.tenants.membership_count() - former.map_or(0, |former| former.members.len());
        if others + tenant.members.len() > MAX_MEMBERSHIPS.max(self.tenants.membership_count()) {
            return Err(TenantRefusal::TooManyMembers);
        }
        let was_empty = former.is_some_and(|former| former.members.is_empty());
        let tenant = (!order.deletes_if_empty || was_empty || !tenant.members.is_empty()).then_some(tenant);
        let unchanged = self.tenants.records.get(&pkey).filter(|record| record.tenant == tenant);
        Ok(TenantRecord { pkey, changed: unchanged.map_or(stamp, |record| record.changed), tenant })
    }

    /// Also finds a tenant that the partition file has displaced.
    pub fn find_tenant(&self, selector: &Selector) -> Result<(PKey, &Tenant), TenantRefusal> {
        let (found, defined) = match selector {
            Selector::Name(name) => {
                (self.tenants.iter().find(|(_, tenant)| tenant.name == *name), self.defined.pkey_named(name))
            }
            Selector::PKey(pkey) => (self.tenants.get(*pkey).map(|it| (PKey(pkey.partition()), it)), Some(*pkey)),
        };
        let refusal = || defined.and_then(|pkey| self.owner_other_than_command(pkey));
        found.ok_or_else(|| refusal().unwrap_or_else(|| TenantRefusal::Unknown(selector.clone())))
    }

    fn check_new(&self, name: &str, pkey: PKey) -> Result<PKey, TenantRefusal> {
        let mut defined = [Some(pkey), self.defined.pkey_named(name)].into_iter().flatten();
        if let Some(refusal) = defined.find_map(|pkey| self.owner_other_than_command(pkey)) {
            return Err(refusal);
        }
        match self.tenants.iter().find(|&(other, tenant)| other == pkey || tenant.name == name) {
            Some((other, _)) => Err(TenantRefusal::Exists(self.label(other))),
            None => check_pkey(pkey).map(|()| pkey),
        }
    }

    fn owner_other_than_command(&self, pkey: PKey) -> Option<TenantRefusal> {
        if self.defined.is_in_file(pkey) {
            return Some(TenantRefusal::InFile(self.label(pkey)));
        }
        let is_inherited = self.defined.sl(pkey).is_some() && !self.is_tenant_key(pkey);
        is_inherited.then(|| TenantRefusal::Inherited(self.label(pkey)))
    }

    fn label(&self, pkey: PKey) -> String {
        label(PKey(pkey.partition()), self.name(pkey))
    }
}

impl Tenant {
    fn change(&mut self, order: &TenantOrder, stamp: Stamp) {
        let TenantSettings { ipoib, mtu, rate, sl, membership, index0 } = order.settings;
        self.ipoib = ipoib.unwrap_or(self.ipoib);
        self.mtu = mtu.unwrap_or(self.mtu);
        self.rate = rate.unwrap_or(self.rate);
        self.sl = sl.unwrap_or(self.sl);
        self.membership = membership.unwrap_or(self.membership);
        self.index0 = index0.unwrap_or(self.index0);

        let added = BTreeSet::from_iter(order.add.iter().map(|member| member.guid));
        self.members
            .retain(|guid, _| !order.remove.contains(guid) && (!order.replaces_members || added.contains(guid)));
        let default = TenantMember { membership: self.membership, index0: self.index0.then_some(stamp), host: None };
        for NewMember { guid, membership, index0, host } in &order.add {
            let member = self.members.entry(*guid).or_insert_with(|| default.clone());
            member.membership = membership.unwrap_or(member.membership);
            member.index0 = index0.map_or(member.index0, |is_on| is_on.then(|| member.index0.unwrap_or(stamp)));
            member.host = member.host.take().or_else(|| host.clone());
        }
    }
}
