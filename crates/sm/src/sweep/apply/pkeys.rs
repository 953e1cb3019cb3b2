//! Gives each end port the default P_Key, which it needs to reach the subnet administrator.
//!
//! No key is moved or removed, since queue pairs hold indexes, and a limited member stays one.

use std::collections::{BTreeMap, BTreeSet};

use tracing::warn;
use weft_fabric::PortRef;
use weft_mad::{PKey, PKeyBlock};

use crate::Host;
use crate::sweep::known::Known;
use crate::sweep::wire::{Query, Wire};

/// How far into a table we look: 512 keys.
const BLOCKS_SEARCHED: u32 = 16;

pub async fn add_default_pkeys(wire: &Wire<'_, impl Host>, known: &mut Known) {
    let mut searching = known.unkeyed.clone();
    let mut writes: BTreeMap<PortRef, (u32, PKeyBlock)> = BTreeMap::new();
    let mut lacking = Vec::new();
    for block in 0..=BLOCKS_SEARCHED {
        let ports = std::mem::take(&mut searching).into_iter();
        let (ports, exhausted): (BTreeSet<_>, BTreeSet<_>) = ports.partition(|&port| slots_in(known, port, block) > 0);
        lacking.extend(exhausted);
        wire.demand(
            known,
            ports,
            |_, port| Query::get(port, block),
            |known, port, contents: PKeyBlock| {
                let keys = &contents.keys()[..slots_in(known, port, block)];
                let default = keys.iter().position(|key| key.partition() == PKey::DEFAULT_FULL.partition());
                match default {
                    // The manager itself must be a full member, to be reached by limited ones.
                    Some(slot) if port == known.root && !keys.contains(&PKey::DEFAULT_FULL) => {
                        writes.insert(port, (block, with_default(contents, slot)));
                        lacking.push(port);
                    }
                    Some(_) => _ = known.unkeyed.remove(&port),
                    None => {
                        if let Some(slot) = keys.iter().position(|key| key.partition() == 0) {
                            writes.entry(port).or_insert((block, with_default(contents, slot)));
                        }
                        searching.insert(port);
                    }
                }
            },
        )
        .await;
    }
    let (writable, full): (Vec<_>, Vec<_>) = lacking.into_iter().partition(|port| writes.contains_key(port));
    for port in full {
        warn!("{} has no room for the default P_Key", known.topology.name(port));
        known.unkeyed.remove(&port);
    }
    let write = |_: &Known, port: PortRef| Query::set(port, writes[&port].0, writes[&port].1);
    wire.demand(known, writable, write, |known, port, _| _ = known.unkeyed.remove(&port)).await;
}

fn slots_in(known: &Known, port: PortRef, block: u32) -> usize {
    let capacity = usize::from(known.topology.node(port.node).info.partition_cap());
    let searched = capacity.min(BLOCKS_SEARCHED as usize * PKeyBlock::SLOTS);
    searched.saturating_sub(block as usize * PKeyBlock::SLOTS).min(PKeyBlock::SLOTS)
}

fn with_default(contents: PKeyBlock, slot: usize) -> PKeyBlock {
    let mut keys = contents.keys();
    keys[slot] = PKey::DEFAULT_FULL;
    PKeyBlock::from_keys(keys)
}
