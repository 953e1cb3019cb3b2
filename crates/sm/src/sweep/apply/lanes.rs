//! Brings each port's SL-to-VL and arbitration tables into line with the lanes that the routes use.
//!
//! Unknown tables are written without being read. Reading costs as many SMPs or, on a switch, far more, and to write
//! a table that a port already has disturbs nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tracing::warn;
use weft_fabric::PortRef;
use weft_mad::{Attribute, CapabilityMask, PortNum, PortState, SlToVlTable, VlArbitrationBlock};
use weft_routing::{MAX_LANES, ServiceLevels};

use crate::Host;
use crate::dispatch::Failure;
use crate::sweep::known::{Known, LaneTables};
use crate::sweep::wire::{Query, Target, Wire};

/// In units of 64 bytes: one packet of the largest MTU in each turn.
const WEIGHT: u8 = 64;

/// How many lanes every trunk has. One whose parameters are still to be written counts once they are.
pub fn trunk_lanes(known: &Known) -> u8 {
    let ends = known.topology.links().map(|(port, _)| port);
    let trunks = ends.filter(|&port| is_trunk(known, port) && !known.unconfigured.contains(&port));
    trunks.map(|port| usable_lanes(known, port)).min().unwrap_or(MAX_LANES)
}

/// Returns whether every trunk that carries traffic has its tables. A link that lacks them is not activated.
pub async fn program_lanes(wire: &Wire<'_, impl Host>, known: &mut Known, levels: &ServiceLevels) -> bool {
    let wanted = if levels.is_layered() { differing_tables(known) } else { BTreeMap::new() };
    known.tables.lanes.due = wanted.keys().copied().collect();
    let (mut maps, mut blocks) = (Vec::new(), Vec::new());
    for (&port, tables) in &wanted {
        let held = known.lane_tables(port);
        if let Some(map) = tables.map.as_ref().filter(|_| held.is_none_or(|held| held.map != tables.map)) {
            maps.extend(map_modifiers(known, port).into_iter().map(|modifier| (modifier, port, map)));
        }
        let addressed = if known.is_switch(port) { port.number } else { PortNum(0) };
        for (index, block) in tables.arbitration.iter().enumerate() {
            if let Some(contents) = block.as_ref().filter(|_| held.is_none_or(|held| held.arbitration[index] != *block))
            {
                blocks.push((VlArbitrationBlock::modifier(addressed, index as u8 + 1), port, contents));
            }
        }
        known.forget_lane_tables(port);
    }
    // A lane is served before anything is mapped to it.
    let mut failed = write(wire, known, blocks).await;
    failed.extend(write(wire, known, maps).await);
    for (&port, tables) in wanted.iter().filter(|(port, _)| !failed.contains(port)) {
        known.store_lane_tables(port, tables.clone());
    }
    known.needs_writes |= !failed.is_empty();
    !failed.iter().any(|&port| is_trunk(known, port) && known.info(port).state() == PortState::Active)
}

/// Each item is a modifier, a port and a table. Returns the ports that must be written again.
async fn write<A: Attribute + Copy>(
    wire: &Wire<'_, impl Host>,
    known: &mut Known,
    mut items: Vec<(u32, PortRef, &A)>,
) -> BTreeSet<PortRef> {
    // Going by modifier spreads a batch over the nodes.
    items.sort_unstable_by_key(|&(modifier, port, _)| (modifier, port));
    let (mut failed, mut refusing) = (BTreeSet::new(), BTreeSet::new());
    let query = |_: &Known, (modifier, port, table): (u32, PortRef, &A)| Query::set(port, modifier, *table);
    wire.exchange(known, items, query, |known, (_, port, _), answer| match answer {
        Ok(_) => {}
        // No credit loop passes through the link of an end port, so that is better used as it is than left out.
        Err(Failure::Refused(status)) if !is_trunk(known, port) => {
            if refusing.insert(port) {
                warn!("{} refuses its {:?} with status {status}, and keeps its own", known.topology.name(port), A::ID);
            }
        }
        Err(failure) => {
            if failed.insert(port) {
                known.failed(Target::Node(port), A::ID, failure);
            }
        }
    })
    .await;
    failed
}

/// The tables that the ports in use should have, where they are not known to have them.
fn differing_tables(known: &Known) -> BTreeMap<PortRef, Arc<LaneTables>> {
    let port0s = known.topology.switches().map(|(switch, _)| switch.port(PortNum::MANAGEMENT));
    let ports = known.topology.links().map(|(port, _)| port).chain(port0s.filter(|&port| !known.is_base_port0(port)));
    // There are only a few kinds, which the ports share.
    let mut kinds: Vec<Arc<LaneTables>> = Vec::new();
    let mut differing = BTreeMap::new();
    for port in ports {
        let tables = wanted_tables(known, port);
        if known.lane_tables(port).is_none_or(|held| **held != tables) {
            let kind = kinds.iter().position(|kind| **kind == tables).unwrap_or_else(|| {
                kinds.push(Arc::new(tables));
                kinds.len() - 1
            });
            differing.insert(port, kinds[kind].clone());
        }
    }
    differing
}

/// SL n takes lane n, and the levels beyond the lanes are dealt out over them. All lanes take equal turns.
fn wanted_tables(known: &Known, port: PortRef) -> LaneTables {
    let (info, lanes) = (known.info(port), usable_lanes(known, port));
    let (low, high) = (info.vl_arbitration_low_cap(), info.vl_arbitration_high_cap());
    // A port with one lane has nothing to arbitrate. Entries of weight 0 are skipped.
    let block = |exists: bool, served: u8| {
        (exists && info.vl_cap().count() > 1).then(|| VlArbitrationBlock::new((0..served).map(|lane| (lane, WEIGHT))))
    };
    let entries = VlArbitrationBlock::ENTRIES;
    LaneTables {
        map: can_map(known, port).then(|| SlToVlTable::new(|level| level.0 % lanes)),
        arbitration: [block(low > 0, lanes), block(low > entries, 0), block(high > 0, 0), block(high > entries, 0)],
    }
}

/// Those that reach the tables of all packets that leave by `port`.
fn map_modifiers(known: &Known, port: PortRef) -> Vec<u32> {
    let node = known.topology.node(port.node);
    if !node.is_switch() {
        vec![SlToVlTable::modifier(PortNum(0), PortNum(0))]
    } else if node.switch_info.optimized_sl_to_vl() {
        vec![SlToVlTable::modifier_for_all_inputs(port.number)]
    } else {
        (0..=node.info.port_count()).map(|input| SlToVlTable::modifier(PortNum(input), port.number)).collect()
    }
}

/// The operational lanes that a level can be mapped to, and that the arbitration table has room for.
fn usable_lanes(known: &Known, port: PortRef) -> u8 {
    let info = known.info(port);
    let served = Some(info.vl_arbitration_low_cap()).filter(|&entries| entries > 0).unwrap_or(MAX_LANES);
    let operational = info.operational_vls().count().min(MAX_LANES);
    // An adapter that cannot map chooses among all its lanes by itself, so all must be served.
    if is_trunk(known, port) && !can_map(known, port) { 1 } else { operational.min(served) }
}

fn can_map(known: &Known, port: PortRef) -> bool {
    known.info(known.topology.end_port_of(port)).capabilities().contains(CapabilityMask::SL_MAPPING)
}

fn is_trunk(known: &Known, port: PortRef) -> bool {
    known.is_switch(port) && known.topology.peer(port).is_some_and(|far| known.is_switch(far))
}
