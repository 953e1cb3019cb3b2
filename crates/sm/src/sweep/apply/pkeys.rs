//! Reads each end port's P_Keys, and adds the default one, which it needs to reach the subnet administrator.
//!
//! No key is moved or removed, since queue pairs hold indexes, and a limited member stays one.

use std::collections::BTreeMap;

use tracing::warn;
use weft_fabric::PortRef;
use weft_mad::{PKey, PKeyBlock};

use crate::Host;
use crate::sweep::known::Known;
use crate::sweep::wire::{Query, Wire};

pub async fn add_default_pkeys(wire: &Wire<'_, impl Host>, known: &mut Known) {
    let mut writes = Vec::new();
    for (port, mut keys) in read_tables(wire, known).await {
        match slot_for_default(&keys, port == known.root) {
            Ok(None) => {}
            Ok(Some(slot)) => {
                keys[slot] = PKey::DEFAULT_FULL;
                writes.push((port, slot / PKeyBlock::SLOTS, keys));
                continue;
            }
            Err(NoRoom) => warn!("{} has no room for the default P_Key", known.topology.name(port)),
        }
        store(known, port, &keys);
    }
    let write = |_: &Known, index: usize| {
        let (port, block, keys) = &writes[index];
        Query::set(*port, *block as u32, PKeyBlock::of_table(keys, *block))
    };
    wire.demand(known, 0..writes.len(), write, |known, index, _| store(known, writes[index].0, &writes[index].2)).await;
}

/// The tables that were read whole.
async fn read_tables(wire: &Wire<'_, impl Host>, known: &mut Known) -> BTreeMap<PortRef, Vec<PKey>> {
    let mut tables: BTreeMap<PortRef, Vec<PKey>> = known.unkeyed.iter().map(|&port| (port, Vec::new())).collect();
    for (block, start) in (0..).zip((0..Known::MAX_PKEY_SLOTS).step_by(PKeyBlock::SLOTS)) {
        let longer = tables.iter().filter(|&(&port, keys)| keys.len() == start && start < known.pkey_slots(port));
        let ports: Vec<PortRef> = longer.map(|(&port, _)| port).collect();
        let absorb = |known: &mut Known, port: PortRef, contents: PKeyBlock| {
            tables.entry(port).or_default().extend(contents.keys().into_iter().take(known.pkey_slots(port) - start));
        };
        wire.demand(known, ports, |_, port| Query::get(port, block), absorb).await;
    }
    tables.retain(|&port, keys| keys.len() == known.pkey_slots(port));
    tables
}

struct NoRoom;

/// The manager itself must be a full member, to be reached by limited ones.
fn slot_for_default(keys: &[PKey], must_be_full: bool) -> Result<Option<usize>, NoRoom> {
    match keys.iter().position(|key| key.partition() == PKey::DEFAULT_FULL.partition()) {
        Some(slot) => Ok((must_be_full && !keys.contains(&PKey::DEFAULT_FULL)).then_some(slot)),
        None => keys.iter().position(|key| key.partition() == 0).map(Some).ok_or(NoRoom),
    }
}

fn store(known: &mut Known, port: PortRef, keys: &[PKey]) {
    let in_use = &keys[..keys.iter().rposition(|key| key.0 != 0).map_or(0, |last| last + 1)];
    if *known.topology.port(port).pkeys != *in_use {
        known.topology.port_mut(port).pkeys = in_use.into();
    }
    known.unkeyed.remove(&port);
}
