//! Answers queries for GUIDInfoRecord, and sets and deletes alias GUIDs.

use weft_mad::sa::{GuidInfoComponent as Component, GuidInfoRecord};
use weft_mad::{Guid, GuidBlock};

use super::matching_values;
use crate::limits::ALIASES;
use crate::refusal::Refusal;
use crate::registry::Registry;
use crate::request::context::Context;
use crate::request::reply::{self, HandlerResult};
use crate::subnet::{EndPort, Subnet};

/// The OUI of the OpenIB Alliance, under which SMs assign alias GUIDs.
const ASSIGNED_OUI: u64 = 0x00_1405;

pub(crate) fn query(context: &Context<'_>, registry: &Registry) -> HandlerResult {
    let mut query = context.query::<GuidInfoRecord>();
    let ports = context.visible_ports(query.take(Component::Lid, GuidInfoRecord::lid));
    let given_block = query.given(Component::Block, GuidInfoRecord::block);
    let blocks_of = |port| matching_values(0..block_count(context.subnet, port), given_block);
    let records =
        ports.iter().flat_map(|&port| blocks_of(port).into_iter().map(move |block| record(registry, port, block)));
    reply::select(context, &query, ports.iter().map(|&port| blocks_of(port).len()).sum(), records)
}

/// A zero GUID in the request asks the SA to assign an alias. A zero in the reply means that the alias is taken.
pub(crate) fn set(context: &Context<'_>, registry: &mut Registry) -> HandlerResult {
    let Change { port, block, slots } = Change::requested(context)?;
    let requested_guids = GuidInfoRecord::table(&context.query().template).guids();
    let requested = |index: usize| Some(requested_guids[index % GuidBlock::SLOTS]).filter(|&guid| guid != Guid(0));
    let replaced = slots
        .iter()
        .filter(|&&index| requested(index).is_some_and(|it| registry.aliases.at(port.guid, index) != Some(it)));
    check_unused(registry, port, replaced.copied())?;
    let added = slots.iter().filter(|&&index| registry.aliases.at(port.guid, index).is_none()).count();
    if registry.aliases.count() + added > ALIASES {
        return Err(Refusal::no_resources(format!("the subnet has {ALIASES} aliases, which is its limit")));
    }

    let mut refused = Vec::new();
    for index in slots {
        let is_free = |guid| registry.find_port(context.subnet, guid).is_none() && !registry.has_departed(guid);
        let alias = match (requested(index), registry.aliases.at(port.guid, index)) {
            (requested, Some(present)) if requested.is_none_or(|requested| requested == present) => continue,
            (Some(requested), _) => Some(requested).filter(|&requested| is_free(requested)),
            (None, _) => assigned_aliases(context, port, index).find(|&guid| is_free(guid)),
        };
        match alias {
            Some(alias) => registry.aliases.insert(port.guid, index, alias),
            None => refused.push(index % GuidBlock::SLOTS),
        }
    }
    let mut reply = record(registry, port, block);
    let mut guids = reply.table().guids();
    for slot in refused {
        guids[slot] = Guid(0);
    }
    Ok(context.reply(reply.set_table(GuidBlock::from_guids(guids))))
}

pub(crate) fn delete(context: &Context<'_>, registry: &mut Registry) -> HandlerResult {
    let Change { port, block, slots } = Change::requested(context)?;
    check_unused(registry, port, slots.iter().copied())?;
    for index in slots {
        if let Some(alias) = registry.aliases.at(port.guid, index) {
            registry.aliases.remove(alias);
        }
    }
    Ok(context.reply(&record(registry, port, block)))
}

struct Change {
    port: EndPort,
    block: u8,
    /// Indexes into the port's whole GUID table, without those beyond its GUIDCap.
    slots: Vec<usize>,
}

impl Change {
    fn requested(context: &Context<'_>) -> Result<Self, Refusal> {
        let query = context.query::<GuidInfoRecord>();
        query.require([Component::Lid, Component::Block])?;
        let lid = query.template.lid();
        let block = query.template.block();
        let port = context.subnet.by_lid(lid).filter(|&port| !port.is_virtual() && context.can_see(port));
        let port = port.ok_or_else(|| Refusal::no_records(format!("no port in its partitions has LID {lid}")))?;
        if !context.may_act_for(port) {
            return Err(Refusal::denied(format!("it acts for {} without the SA_Key", context.subnet.name(port))));
        } else if block >= block_count(context.subnet, port) {
            return Err(Refusal::no_records(format!("the port has no block {block}")));
        } else if block == 0 && query.has(Component::Guid0) {
            return Err(Refusal::invalid("the port's own GUID cannot be changed"));
        }
        let places =
            (usize::from(block) * GuidBlock::SLOTS..context.subnet.info(port).guid_cap().into()).zip(Component::SLOTS);
        Ok(Self { port, block, slots: places.filter(|&(_, slot)| query.has(slot)).map(|(index, _)| index).collect() })
    }
}

fn check_unused(registry: &Registry, port: EndPort, slots: impl Iterator<Item = usize>) -> Result<(), Refusal> {
    let aliases: Vec<Guid> = slots.filter_map(|index| registry.aliases.at(port.guid, index)).collect();
    match registry.groups.of_port(port.guid).find(|(_, member)| aliases.contains(member)) {
        Some((mgid, alias)) => Err(Refusal::denied(format!("the alias {alias} is still a member of {mgid}"))),
        None => Ok(()),
    }
}

/// The candidates for an assigned alias. The first depends only on the port and the slot, so a guest keeps its
/// address across a failover.
fn assigned_aliases(context: &Context<'_>, port: EndPort, index: usize) -> impl Iterator<Item = Guid> + use<> {
    const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
    let head = ASSIGNED_OUI << 40 | u64::from(context.settings.sm_assigned_guid) << 32;
    let first = (port.guid.0.wrapping_mul(SPREAD).wrapping_add(index as u64).wrapping_mul(SPREAD) >> 32) as u32;
    (0..u32::MAX).map(move |attempt| Guid(head | u64::from(first.wrapping_add(attempt))))
}

fn block_count(subnet: &Subnet, port: EndPort) -> u8 {
    subnet.info(port).guid_cap().div_ceil(GuidBlock::SLOTS as u8)
}

fn record(registry: &Registry, port: EndPort, block: u8) -> GuidInfoRecord {
    *GuidInfoRecord::default().set_lid(port.lid()).set_block(block).set_table(registry.aliases.block(port.guid, block))
}
