//! Writes each port's SLtoVLMappingTable and VLArbitrationTable, from the QoS settings and the VLs that routes use.
//!
//! Unknown tables are written without being read. Reading costs as many SMPs or, on a switch, far more, and rewriting
//! a table with the same contents disturbs nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tracing::warn;
use weft_config::{QosTables, Settings};
use weft_fabric::{NodeId, PortRef};
use weft_mad::{Attribute, PortNum, PortState, SlToVlTable, VlArbitrationBlock};

use super::MasterState;
use super::isl_vls::{has_sl_mapping, usable_vls};
use crate::Runtime;
use crate::dispatch::Failure;
use crate::sweep::model::{SlToVlMaps, SubnetModel, Target, VlTables};
use crate::sweep::smp_client::{SmpClient, SmpOp};

/// The arbitration weight, in units of 64 bytes: one packet of the largest MTU per turn.
const WEIGHT: u8 = 64;

/// Returns whether every Active ISL has the tables that the routes need. A link without its tables is not activated.
pub(crate) async fn program_vl_tables(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    master: &mut MasterState,
) -> bool {
    let requirements = VlRequirements::new(&client.configuration.settings, master);
    let mut nodes = master.vl_tables.advance(&model.topology, (client.reloads(), requirements.is_layered));
    let forgotten = std::mem::take(&mut model.tables.vls.forgotten);
    nodes.extend(forgotten.into_iter().filter_map(|guid| model.topology.find(guid)));
    nodes.extend(model.tables.vls.due.iter().map(|port| port.node));
    let wanted = if requirements.wants_tables() {
        requirements.differing_tables(model, nodes.into_iter().collect())
    } else {
        BTreeMap::new()
    };
    model.tables.vls.due = wanted.keys().copied().collect();
    let mut maps = Vec::new();
    let mut blocks = Vec::new();
    for (&port, tables) in &wanted {
        let held = model.vl_tables(port);
        if let Some(wanted) = &tables.maps
            && held.is_none_or(|held| held.maps != tables.maps)
        {
            maps.extend(
                requirements.map_writes(model, port, wanted).into_iter().map(|(modifier, map)| (modifier, port, map)),
            );
        }
        let addressed = if model.is_switch(port) { port.number } else { PortNum(0) };
        for (index, block) in tables.arbitration.iter().enumerate() {
            if let Some(contents) = block
                && held.is_none_or(|held| held.arbitration[index] != *block)
            {
                blocks.push((VlArbitrationBlock::modifier(addressed, index as u8 + 1), port, contents));
            }
        }
        model.forget_vl_tables(port);
    }
    // Arbitration comes first, so that a VL is served before any SL is mapped to it.
    let mut failed = write(client, model, requirements, blocks).await;
    failed.extend(write(client, model, requirements, maps).await);
    for (&port, tables) in wanted.iter().filter(|(port, _)| !failed.contains(port)) {
        model.store_vl_tables(port, tables.clone());
    }
    model.needs_writes |= !failed.is_empty();
    !failed.iter().any(|&port| requirements.needs_tables(model, port) && model.info(port).state() == PortState::Active)
}

/// Each item is a modifier, a port and a table. Returns the ports that must be written again.
async fn write<A: Attribute + Copy>(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    requirements: VlRequirements<'_>,
    mut items: Vec<(u32, PortRef, &A)>,
) -> BTreeSet<PortRef> {
    // Sorting by modifier spreads a batch over the nodes.
    items.sort_unstable_by_key(|&(modifier, port, _)| (modifier, port));
    let mut failed = BTreeSet::new();
    let mut refusing = BTreeSet::new();
    let op = |_: &SubnetModel, (modifier, port, table): (u32, PortRef, &A)| SmpOp::set(port, modifier, *table);
    client
        .send(model, items, op, |model, (_, port, _), answer| match answer {
            Ok(_) => {}
            Err(Failure::Refused(status)) if !requirements.needs_tables(model, port) => {
                let is_suppressed = A::ID == SlToVlTable::ID && requirements.settings.suppress_sl2vl_mad_status_errors;
                if !is_suppressed && !refusing.contains(&port) {
                    refusing.insert(port);
                    warn!(
                        "{} refuses its {:?} with status {status}, and keeps its own",
                        model.topology.name(port),
                        A::ID
                    );
                }
            }
            Err(failure) => {
                let is_first_failure = failed.insert(port);
                if is_first_failure {
                    model.handle_smp_failure(Target::Node(port), A::ID, failure);
                }
            }
        })
        .await;
    failed
}

/// The inputs that decide a port's VL tables.
#[derive(Clone, Copy)]
pub(crate) struct VlRequirements<'s> {
    settings: &'s Settings,
    is_layered: bool,
}

impl<'s> VlRequirements<'s> {
    pub(crate) fn new(settings: &'s Settings, master: &MasterState) -> Self {
        Self { settings, is_layered: master.router.routes().path_sls.is_layered() }
    }

    /// `None` for a port that keeps its current tables.
    pub(crate) fn tables_of(self, model: &SubnetModel, port: PortRef) -> Option<VlTables> {
        let has_tables = model.topology.peer(port).is_some() || is_enhanced_port0(model, port);
        (self.wants_tables() && has_tables).then(|| self.tables(model, port))
    }

    fn wants_tables(self) -> bool {
        self.is_layered || self.settings.qos
    }

    /// Whether a credit loop could pass through the port without its tables. Any other port is used even if it refuses.
    fn needs_tables(self, model: &SubnetModel, port: PortRef) -> bool {
        self.is_layered && model.topology.is_isl(port)
    }

    /// The wanted tables of the ports in use on `nodes`, for each port that is not known to hold them.
    fn differing_tables(self, model: &SubnetModel, mut nodes: BTreeSet<NodeId>) -> BTreeMap<PortRef, Arc<VlTables>> {
        nodes.retain(|&id| model.topology.get(id).is_some());
        let port0s = nodes.iter().map(|id| id.port(PortNum::MANAGEMENT));
        let cabled = nodes.iter().flat_map(|&id| model.topology.links_of(id)).map(|(port, _)| port);
        let ports = cabled.chain(port0s.filter(|&port| is_enhanced_port0(model, port)));
        // Only a few distinct sets of tables occur, so the ports share them.
        let mut kinds: Vec<Arc<VlTables>> = Vec::new();
        let mut differing = BTreeMap::new();
        for port in ports {
            let tables = self.tables(model, port);
            if model.vl_tables(port).is_none_or(|held| **held != tables) {
                let kind = kinds.iter().position(|kind| **kind == tables).unwrap_or_else(|| {
                    kinds.push(Arc::new(tables));
                    kinds.len() - 1
                });
                differing.insert(port, kinds[kind].clone());
            }
        }
        differing
    }

    /// Layered routes override the QoS settings: SL n maps to VL n, and all VLs get equal weights unless the configured
    /// arbitration serves every one of them.
    fn tables(self, model: &SubnetModel, port: PortRef) -> VlTables {
        let info = model.info(port);
        let vl_count = usable_vls(model, port);
        let qos = self.settings.qos.then(|| QosTables::new(self.settings, model.kind(port)));
        let maps = match qos {
            Some(qos) if !self.is_layered => {
                let forwarding = QosTables::new(self.settings, model.kind(port).when_forwarding());
                SlToVlMaps { own: qos.sl_to_vl(info), forwarded: forwarding.sl_to_vl(info) }
            }
            _ => SlToVlMaps::alike(SlToVlTable::new(|sl| sl.0 % vl_count)),
        };
        let blocks = match qos.filter(|qos| !self.is_layered || (0..vl_count).all(|vl| qos.has_weight(info, vl))) {
            Some(qos) => qos.arbitration(info),
            // Entries of weight 0 are skipped.
            None => [vl_count, 0, 0, 0].map(|served| VlArbitrationBlock::new((0..served).map(|vl| (vl, WEIGHT)))),
        };
        let low = info.vl_arbitration_low_cap();
        let high = info.vl_arbitration_high_cap();
        let exist = [low > 0, low > VlArbitrationBlock::ENTRIES, high > 0, high > VlArbitrationBlock::ENTRIES];
        VlTables {
            maps: has_sl_mapping(model, port).then_some(maps),
            // A port with one VL has nothing to arbitrate.
            arbitration: std::array::from_fn(|index| {
                (exist[index] && info.vl_cap().count() > 1).then_some(blocks[index])
            }),
        }
    }

    /// The SLtoVLMappingTable Sets, as modifier and table, that cover all packets that leave by `port`.
    fn map_writes<'m>(self, model: &SubnetModel, port: PortRef, maps: &'m SlToVlMaps) -> Vec<(u32, &'m SlToVlTable)> {
        let node = model.topology.node(port.node);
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

fn is_enhanced_port0(model: &SubnetModel, port: PortRef) -> bool {
    port.number == PortNum::MANAGEMENT && model.is_switch(port) && !model.is_base_port0(port)
}
