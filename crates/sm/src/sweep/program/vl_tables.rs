//! Brings each port's SL-to-VL and arbitration tables into line with the QoS settings, and with the lanes that
//! the routes use.
//!
//! Unknown tables are written without being read. Reading costs as many SMPs or, on a switch, far more, and to write
//! a table that a port already has disturbs nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tracing::warn;
use weft_config::{QosTables, Settings};
use weft_fabric::{NodeId, PortRef};
use weft_mad::{Attribute, PortNum, PortState, SlToVlTable, VlArbitrationBlock};

use super::Plan;
use super::isl_vls::{can_map, usable_lanes};
use crate::Host;
use crate::dispatch::Failure;
use crate::sweep::model::{Known, LaneMaps, LaneTables};
use crate::sweep::smp_client::{Query, Target, Wire};

/// In units of 64 bytes: one packet of the largest MTU in each turn.
const WEIGHT: u8 = 64;

/// Returns whether every trunk that carries traffic has its tables. A link that lacks them is not activated.
pub async fn program_lanes(wire: &Wire<'_, impl Host>, known: &mut Known, plan: &mut Plan) -> bool {
    let demand = Demand::new(&wire.configuration.settings, plan);
    let mut nodes = plan.lane_tables.advance(&known.topology, (wire.reloads(), demand.is_layered));
    nodes
        .extend(std::mem::take(&mut known.tables.lanes.forgotten).into_iter().filter_map(|it| known.topology.find(it)));
    nodes.extend(known.tables.lanes.due.iter().map(|port| port.node));
    let wanted = if demand.wants_tables() {
        demand.differing_tables(known, nodes.into_iter().collect())
    } else {
        BTreeMap::new()
    };
    known.tables.lanes.due = wanted.keys().copied().collect();
    let (mut maps, mut blocks) = (Vec::new(), Vec::new());
    for (&port, tables) in &wanted {
        let held = known.lane_tables(port);
        if let Some(wanted) = tables.maps.as_ref().filter(|_| held.is_none_or(|held| held.maps != tables.maps)) {
            maps.extend(
                demand.map_writes(known, port, wanted).into_iter().map(|(modifier, map)| (modifier, port, map)),
            );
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
    let mut failed = write(wire, known, demand, blocks).await;
    failed.extend(write(wire, known, demand, maps).await);
    for (&port, tables) in wanted.iter().filter(|(port, _)| !failed.contains(port)) {
        known.store_lane_tables(port, tables.clone());
    }
    known.needs_writes |= !failed.is_empty();
    !failed.iter().any(|&port| demand.is_vital(known, port) && known.info(port).state() == PortState::Active)
}

/// Each item is a modifier, a port and a table. Returns the ports that must be written again.
async fn write<A: Attribute + Copy>(
    wire: &Wire<'_, impl Host>,
    known: &mut Known,
    demand: Demand<'_>,
    mut items: Vec<(u32, PortRef, &A)>,
) -> BTreeSet<PortRef> {
    // Going by modifier spreads a batch over the nodes.
    items.sort_unstable_by_key(|&(modifier, port, _)| (modifier, port));
    let (mut failed, mut refusing) = (BTreeSet::new(), BTreeSet::new());
    let query = |_: &Known, (modifier, port, table): (u32, PortRef, &A)| Query::set(port, modifier, *table);
    wire.exchange(known, items, query, |known, (_, port, _), answer| match answer {
        Ok(_) => {}
        Err(Failure::Refused(status)) if !demand.is_vital(known, port) => {
            let is_suppressed = A::ID == SlToVlTable::ID && demand.settings.suppress_sl2vl_mad_status_errors;
            if !is_suppressed && refusing.insert(port) {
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

/// What the tables follow from.
#[derive(Clone, Copy)]
pub struct Demand<'s> {
    settings: &'s Settings,
    is_layered: bool,
}

impl<'s> Demand<'s> {
    pub fn new(settings: &'s Settings, plan: &Plan) -> Self {
        Self { settings, is_layered: plan.router.routes().levels.is_layered() }
    }

    /// `None` for a port that keeps those that it has.
    pub fn tables_of(self, known: &Known, port: PortRef) -> Option<LaneTables> {
        let has_tables = known.topology.peer(port).is_some() || is_enhanced_port0(known, port);
        (self.wants_tables() && has_tables).then(|| self.tables(known, port))
    }

    fn wants_tables(self) -> bool {
        self.is_layered || self.settings.qos
    }

    /// Without its tables, a credit loop could pass through the port. Any other is better used as it is than left out.
    fn is_vital(self, known: &Known, port: PortRef) -> bool {
        self.is_layered && known.is_trunk(port)
    }

    /// The tables that the ports in use on `nodes` should have, where they are not known to have them.
    fn differing_tables(self, known: &Known, mut nodes: BTreeSet<NodeId>) -> BTreeMap<PortRef, Arc<LaneTables>> {
        nodes.retain(|&id| known.topology.get(id).is_some());
        let port0s = nodes.iter().map(|id| id.port(PortNum::MANAGEMENT));
        let cabled = nodes.iter().flat_map(|&id| known.topology.links_of(id)).map(|(port, _)| port);
        let ports = cabled.chain(port0s.filter(|&port| is_enhanced_port0(known, port)));
        // There are only a few kinds, which the ports share.
        let mut kinds: Vec<Arc<LaneTables>> = Vec::new();
        let mut differing = BTreeMap::new();
        for port in ports {
            let tables = self.tables(known, port);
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

    /// Layered routes outrank the settings: SL n takes lane n, and all lanes take equal turns unless the settings
    /// give each of them some.
    fn tables(self, known: &Known, port: PortRef) -> LaneTables {
        let (info, lanes) = (known.info(port), usable_lanes(known, port));
        let qos = self.settings.qos.then(|| QosTables::new(self.settings, known.kind(port)));
        let maps = match qos.filter(|_| !self.is_layered) {
            Some(qos) => {
                let forwarding = QosTables::new(self.settings, known.kind(port).when_forwarding());
                LaneMaps { own: qos.map(info), forwarded: forwarding.map(info) }
            }
            None => LaneMaps::alike(SlToVlTable::new(|level| level.0 % lanes)),
        };
        let blocks = match qos.filter(|qos| !self.is_layered || (0..lanes).all(|lane| qos.serves(info, lane))) {
            Some(qos) => qos.arbitration(info),
            // Entries of weight 0 are skipped.
            None => [lanes, 0, 0, 0].map(|served| VlArbitrationBlock::new((0..served).map(|lane| (lane, WEIGHT)))),
        };
        let (low, high) = (info.vl_arbitration_low_cap(), info.vl_arbitration_high_cap());
        let exist = [low > 0, low > VlArbitrationBlock::ENTRIES, high > 0, high > VlArbitrationBlock::ENTRIES];
        LaneTables {
            maps: can_map(known, port).then_some(maps),
            // A port with one lane has nothing to arbitrate.
            arbitration: std::array::from_fn(|index| {
                (exist[index] && info.vl_cap().count() > 1).then_some(blocks[index])
            }),
        }
    }

    /// The modifiers that reach the tables of all packets that leave by `port`, each with its table.
    fn map_writes<'m>(self, known: &Known, port: PortRef, maps: &'m LaneMaps) -> Vec<(u32, &'m SlToVlTable)> {
        let node = known.topology.node(port.node);
        let from = |input: u8| if input == 0 { &maps.own } else { &maps.forwarded };
        if !node.is_switch() {
            vec![(SlToVlTable::modifier(PortNum(0), PortNum(0)), &maps.own)]
        } else if self.settings.use_optimized_slvl
            && node.switch_info.optimized_sl_to_vl()
            && maps.own == maps.forwarded
        {
            vec![(SlToVlTable::modifier_for_all_inputs(port.number), &maps.own)]
        } else {
            (0..=node.info.port_count())
                .map(|input| (SlToVlTable::modifier(PortNum(input), port.number), from(input)))
                .collect()
        }
    }
}

fn is_enhanced_port0(known: &Known, port: PortRef) -> bool {
    port.number == PortNum::MANAGEMENT && known.is_switch(port) && !known.is_base_port0(port)
}
