//! `partition`: turns a request into an order, and says what came of it.

pub mod definitions;
mod members;

use std::collections::{BTreeMap, BTreeSet};

use members::Resolver;
use weft_api::commands::partition::{
    ChangedMember, Membership, PartitionAction, PartitionOutcome, PartitionRequest, PartitionSettings,
};
use weft_api::names::GuidText;
use weft_api::protocol::{Refusal, RefusalKind};
use weft_config::tenants::{
    NewMember, Selector, Stamp, TenantAction, TenantMembership, TenantOrder, TenantRecord, TenantRefusal,
    TenantSettings, Tenants,
};
use weft_config::{Settings, units};
use weft_fabric::Endpoint;
use weft_mad::{Guid, PKey, Sl};
use weft_sa::SubnetAdmin;
use weft_sm::tenants::{FullTable, find_full_table};
use weft_subnet::Snapshot;
use weft_text::{counted, listed};

use crate::cabling::Cabling;
use crate::naming::Names;

const MOST_LISTED: usize = 4;

/// What a change is checked against.
pub struct TenantContext<'a> {
    pub subnet: &'a Snapshot,
    /// As of the last `SUBNET UP`. Only a request with a name pays for bringing it up to date.
    pub cabling: &'a Cabling,
    pub settings: &'a Settings,
    pub subnet_admin: &'a SubnetAdmin,
}

/// A change that has passed every check.
pub struct CheckedChange {
    /// The ports whose P_Keys change.
    pub members: BTreeSet<Guid>,
    pub outcome: PartitionOutcome,
}

impl TenantContext<'_> {
    /// Returns the tenants after the request. `tenants` are the stored ones, which may be ahead of the snapshot's.
    pub fn check(
        &self,
        request: &PartitionRequest,
        tenants: &Tenants,
        now: Stamp,
    ) -> Result<(Tenants, CheckedChange), Refusal> {
        let partitions = self.subnet.policy.partitions.with(tenants);
        let action = action(&request.action)?;
        let selector = match &action {
            TenantAction::Change(selector) | TenantAction::Delete(selector) => selector.clone(),
            TenantAction::Create { pkey, .. } | TenantAction::CreateOrChange { pkey, .. } => Selector::PKey(*pkey),
        };
        let former = partitions.find_tenant(&selector).ok().map(|(_, tenant)| tenant);
        let resolver = Resolver::new(self);
        let mut order = TenantOrder {
            settings: settings(&request.settings)?,
            replaces_members: request.replaces_members,
            deletes_if_empty: request.deletes_if_empty,
            ..TenantOrder::new(action)
        };
        // An unknown partition is the first thing to say.
        partitions.carry_out(&order, now).map_err(refusal)?;
        order.remove = resolver.leaving(&request.remove, former)?;
        for new in &request.add {
            let membership = new.membership.map(membership);
            let ports = resolver.joining(&new.ports)?.into_iter();
            order.add.extend(ports.map(|(guid, host)| NewMember { guid, membership, index0: new.index0, host }));
        }

        let record = partitions.carry_out(&order, now).map_err(refusal)?;
        let mut next = tenants.clone();
        next.extend([record.clone().into()]);
        if let Some(full) = find_full_table(self.subnet, self.settings, tenants, &next) {
            return Err(RefusalKind::Refused.because(self.explain(full)));
        }
        let members = next.ports_changed_since(tenants);
        let (added, removed) = self
            .describe(&members)
            .partition(|it| record.tenant.as_ref().is_some_and(|tenant| tenant.members.contains_key(&it.guid.0)));
        let outcome = PartitionOutcome {
            name: record.tenant.as_ref().or(former).map(|tenant| tenant.name.clone()).unwrap_or_default(),
            pkey: record.pkey.to_string(),
            changed: record.tenant.as_ref() != former,
            deleted: record.tenant.is_none(),
            added,
            removed,
            warnings: self.warnings(request, &record),
            standbys: Vec::new(),
        };
        Ok((next, CheckedChange { members, outcome }))
    }

    /// The warning for members that no SMP reaches.
    pub fn warning_of_unreached(&self, unreached: Vec<Guid>) -> Option<String> {
        let name = |it: ChangedMember| it.port.map_or(it.guid.to_string(), |port| port.to_string());
        let ports = Vec::from_iter(self.describe(&unreached.into_iter().collect()).map(name));
        let cause = "the P_Key table of the port or its switch does not answer, and gets the change once it does";
        (!ports.is_empty()).then(|| format!("at {}, {cause}", listed(&ports, MOST_LISTED)))
    }

    fn names(&self) -> Names<'_> {
        self.cabling.names_in(&self.subnet.topology)
    }

    fn describe(&self, members: &BTreeSet<Guid>) -> impl Iterator<Item = ChangedMember> + use<> {
        let topology = &self.subnet.topology;
        let names = self.names();
        let present = BTreeMap::from_iter(topology.endpoints_with(members).into_iter().map(|it| (it.guid, it)));
        let member = |&guid: &Guid| {
            let endpoint = present.get(&guid);
            let cabled_to = endpoint.and_then(|it| topology.peer(it.port)).map(|far| names.port(far));
            ChangedMember { guid: GuidText(guid), port: endpoint.map(|&it| names.endpoint(it)), cabled_to }
        };
        Vec::from_iter(members.iter().map(member)).into_iter()
    }

    fn explain(&self, full: FullTable<'_>) -> String {
        let names = self.names();
        match full {
            FullTable::Own { endpoint, slots } => {
                format!("the P_Key table of {} has room for {}", names.endpoint(endpoint), counted(slots, "key"))
            }
            FullTable::SwitchPort { endpoint, switch_port, slots } => format!(
                "the P_Key table of {}, which filters for {}, has room for {}",
                names.port(switch_port),
                names.endpoint(endpoint),
                counted(slots, "key")
            ),
        }
    }

    fn warnings(&self, request: &PartitionRequest, record: &TenantRecord) -> Vec<String> {
        let Self { subnet, settings, .. } = self;
        let mut warnings = Vec::new();
        if request.settings.sl.is_some_and(|sl| sl != 0) && !settings.qos {
            warnings.push("the SL has no effect without the setting qos".to_owned());
        }
        let is_new = matches!(request.action, PartitionAction::Create { .. }) && record.tenant.is_some();
        if is_new && !settings.enforces_partitions() {
            warnings.push("no switch enforces partitions, since part_enforce is off".to_owned());
        }
        if is_new && open_hosts(subnet).nth(1).is_some() {
            let remedy = "`Default=0x7fff : ALL=limited, SELF=full ;` in the partition file ends that";
            warnings.push(format!("hosts still reach each other in the default partition; {remedy}"));
        }
        warnings
    }
}

/// The hosts' endpoints that are full members of the default partition, and that run no SM.
pub(crate) fn open_hosts(subnet: &Snapshot) -> impl Iterator<Item = Endpoint<'_>> {
    subnet.topology.endpoints().filter(|endpoint| {
        !subnet.topology.node(endpoint.port.node).is_switch()
            && endpoint.pkeys.contains(&PKey::DEFAULT_FULL)
            && subnet.sm_infos.iter().all(|info| info.guid() != endpoint.guid)
    })
}

fn action(action: &PartitionAction) -> Result<TenantAction, Refusal> {
    let selector = |text: &str| match weft_text::strip_hex_prefix(text) {
        None => Ok(Selector::Name(text.into())),
        Some(digits) => {
            let number = weft_text::parse_digits(digits, 16).and_then(|number| u16::try_from(number).ok());
            number.map(|number| Selector::PKey(PKey(number))).ok_or_else(|| refusal(TenantRefusal::BadPKey))
        }
    };
    Ok(match action.clone() {
        PartitionAction::Create { name, pkey } => TenantAction::Create { name, pkey: PKey(pkey) },
        PartitionAction::CreateOrChange { name, pkey } => TenantAction::CreateOrChange { name, pkey: PKey(pkey) },
        PartitionAction::Change { partition } => TenantAction::Change(selector(&partition)?),
        PartitionAction::Delete { partition } => TenantAction::Delete(selector(&partition)?),
    })
}

fn settings(settings: &PartitionSettings) -> Result<TenantSettings, Refusal> {
    let bad = |name: &'static str| move |cause| RefusalKind::BadRequest.because(format_args!("the {name}: {cause}"));
    Ok(TenantSettings {
        ipoib: settings.ipoib,
        mtu: settings.mtu_bytes.map(|bytes| units::read_mtu(&bytes.to_string())).transpose().map_err(bad("MTU"))?,
        rate: settings.rate_gbps.map(|it| units::read_rate(&format!("{it}G"))).transpose().map_err(bad("rate"))?,
        sl: settings.sl.map(Sl),
        membership: settings.membership.map(membership),
        index0: settings.index0,
    })
}

fn membership(membership: Membership) -> TenantMembership {
    match membership {
        Membership::Full => TenantMembership::Full,
        Membership::Limited => TenantMembership::Limited,
    }
}

fn refusal(cause: TenantRefusal) -> Refusal {
    use TenantRefusal::*;
    let kind = match cause {
        BadName | BadPKey | BadGroup | BadGuid => RefusalKind::BadRequest,
        Unknown(_) => RefusalKind::BadName,
        Exists(_) => RefusalKind::Exists,
        InFile(_) | Inherited(_) | TooManyMembers => RefusalKind::Refused,
    };
    kind.because(cause)
}
