//! `partitions`: which ports hold which P_Keys.

use std::collections::{BTreeMap, BTreeSet};

use weft_api::commands::partitions::{PartitionEntry, PartitionList, PartitionsRequest};
use weft_api::names::GuidText;
use weft_api::protocol::Refusal;
use weft_fabric::{Endpoint, NodeId};
use weft_mad::{Guid, PKey};
use weft_subnet::Snapshot;
use weft_text::listed;

use crate::naming::Names;

const MOST_LISTED: usize = 10;

/// If the request names a member, each partition lists that member alone.
pub fn list(subnet: &Snapshot, request: &PartitionsRequest) -> Result<PartitionList, Refusal> {
    let names = Names::new(&subnet.topology);
    let defined = subnet.partitions();
    let mut partitions = members(subnet, names.sorted_nodes());
    let is_called = |pkey: PKey, text: &str| {
        let number = weft_text::parse_hex(text).and_then(|number| u16::try_from(number).ok());
        defined.name(pkey) == Some(text) || number.is_some_and(|number| PKey(number).partition() == pkey.partition())
    };
    match request.name.as_deref() {
        Some(text) if partitions.keys().any(|&pkey| is_called(pkey, text)) => {
            partitions.retain(|&pkey, _| is_called(pkey, text));
        }
        Some(text) => {
            let is_named = names.find_endpoints(text).map_err(|cause| {
                let known = Vec::from_iter(partitions.keys().map(|&pkey| label(subnet, pkey)));
                let message = format!("{cause}. The partitions are {}", listed(&known, MOST_LISTED));
                Refusal { message, ..cause.into() }
            })?;
            partitions.retain(|_, Members { full, limited, absent }| {
                absent.clear();
                for ports in [&mut *full, limited] {
                    ports.retain(|&endpoint| is_named(endpoint));
                }
                full.len() + limited.len() > 0
            });
        }
        None => {}
    }
    let list = |members: Vec<Endpoint<'_>>| members.into_iter().map(|it| names.endpoint(it)).collect();
    let entries = partitions.into_iter().map(|(pkey, members)| PartitionEntry {
        pkey: pkey.to_string(),
        name: defined.name(pkey).map(Into::into),
        by_command: defined.is_tenant_key(pkey),
        full_members: list(members.full),
        limited_members: list(members.limited),
        absent: members.absent.into_iter().map(GuidText).collect(),
    });
    Ok(PartitionList { partitions: entries.collect() })
}

#[derive(Default)]
pub struct Members<'t> {
    pub full: Vec<Endpoint<'t>>,
    pub limited: Vec<Endpoint<'t>>,
    pub absent: BTreeSet<Guid>,
}

/// The members among `nodes` according to the ports' P_Key tables, by limited P_Key. A port with both keys counts as a full member.
pub fn members(subnet: &Snapshot, nodes: impl IntoIterator<Item = NodeId>) -> BTreeMap<PKey, Members<'_>> {
    let topology = &subnet.topology;
    let defined = subnet.partitions();
    let mut partitions: BTreeMap<PKey, Members> = defined.pkeys().map(|pkey| (pkey, Members::default())).collect();
    for endpoint @ Endpoint { pkeys: held, .. } in nodes.into_iter().flat_map(|id| topology.endpoints_of(id)) {
        for &key in held.iter().filter(|key| key.partition() != 0) {
            let members = partitions.entry(PKey(key.partition())).or_default();
            if key.is_full() {
                members.full.push(endpoint);
            } else if !held.contains(&key.as_full()) {
                members.limited.push(endpoint);
            }
        }
    }
    let present: BTreeSet<Guid> = topology.endpoints().map(|it| it.guid).collect();
    for (guid, pkey) in defined.listed_guids().filter(|(guid, _)| !present.contains(guid)) {
        partitions.entry(PKey(pkey.partition())).or_default().absent.insert(guid);
    }
    partitions
}

/// A partition's name for messages: `storage (0x0010)`.
pub fn label(subnet: &Snapshot, pkey: PKey) -> String {
    let pkey = PKey(pkey.partition());
    subnet.partitions().name(pkey).map_or_else(|| pkey.to_string(), |name| format!("{name} ({pkey})"))
}
