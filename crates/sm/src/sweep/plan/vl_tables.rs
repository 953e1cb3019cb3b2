//! Plans each port's SLtoVLMappingTable and VLArbitrationTable, from the QoS settings and the VLs that routes use.
//!
//! Unknown tables are written without being read. Reading costs as many SMPs or, on a switch, far more, and rewriting
//! a table with the same contents disturbs nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_config::{QosTables, Settings};
use weft_fabric::PortRef;
use weft_mad::{SlToVlTable, VlArbitrationBlock};

use super::PortTables;
use super::isl_vls::{has_sl_mapping, usable_vls};
use crate::Configuration;
use crate::sweep::change_tracking::{ByAddress, ChangeCursor};
use crate::sweep::model::{ALL_INPUTS, BlockIndex, BlockRef, SubnetModel};

/// The arbitration weight, in units of 64 bytes: one packet of the largest MTU per turn.
const WEIGHT: u8 = 64;

#[derive(Clone, Debug, Default)]
pub(crate) struct VlPlan {
    pub maps: PortTables<SlToVlTable>,
    pub arbitration: PortTables<VlArbitrationBlock>,
    cursor: ChangeCursor<(ByAddress<Configuration>, bool)>,
    /// Layered routes override the QoS settings: SL n maps to VL n, and all VLs get equal weights unless the configured
    /// arbitration serves every one of them.
    is_layered: bool,
}

impl VlPlan {
    pub(crate) fn update(&mut self, model: &SubnetModel, configuration: &Arc<Configuration>, is_layered: bool) {
        self.is_layered = is_layered;
        let settings = &configuration.settings;
        let nodes = self.cursor.advance(model.topology(), (ByAddress(configuration.clone()), is_layered));
        let mut ports = BTreeSet::from_iter(self.maps.take_ports().chain(self.arbitration.take_ports()));
        if !is_layered && !settings.qos {
            return;
        }
        ports.extend(nodes.into_iter().flat_map(|id| model.ports_in_use(id)));
        let has_tables = |&port: &PortRef| {
            model.is_attached(port) && (model.topology().peer(port).is_some() || model.is_enhanced_port0(port))
        };
        for port in ports.into_iter().filter(has_tables) {
            self.maps.want(model, port, &self.wanted_maps(model, settings, port));
            self.arbitration.want(model, port, &self.wanted_arbitration(model, settings, port));
        }
    }

    pub(crate) fn is_due(&self, port: PortRef) -> bool {
        self.maps.is_due(port) || self.arbitration.is_due(port)
    }

    /// The maps for all packets that leave by `port`, by input port.
    fn wanted_maps(&self, model: &SubnetModel, settings: &Settings, port: PortRef) -> Vec<(BlockIndex, SlToVlTable)> {
        if !has_sl_mapping(model, port) {
            return Vec::new();
        }
        let [own, forwarded] = [model.kind(port), model.kind(port).when_forwarding()].map(|kind| {
            if self.is_layered {
                let vl_count = usable_vls(model, port);
                SlToVlTable::new(|sl| sl.0 % vl_count)
            } else {
                QosTables::new(settings, kind).sl_to_vl(model.info(port))
            }
        });
        let node = model.topology().node(port.node);
        if !node.is_switch() {
            vec![(BlockIndex(0), own)]
        } else if settings.use_optimized_slvl && node.switch_info.optimized_sl_to_vl() && own == forwarded {
            vec![(ALL_INPUTS, own)]
        } else {
            let from_outside = node.external_ports().map(|input| (BlockIndex(input.0.into()), forwarded));
            [(BlockIndex(0), own)].into_iter().chain(from_outside).collect()
        }
    }

    fn wanted_arbitration(
        &self,
        model: &SubnetModel,
        settings: &Settings,
        port: PortRef,
    ) -> Vec<(BlockIndex, VlArbitrationBlock)> {
        let info = model.info(port);
        // A port with one VL has nothing to arbitrate.
        if info.vl_cap().count() <= 1 {
            return Vec::new();
        }
        let vl_count = usable_vls(model, port);
        let qos = settings.qos.then(|| QosTables::new(settings, model.kind(port)));
        let blocks = match qos.filter(|qos| !self.is_layered || (0..vl_count).all(|vl| qos.has_weight(info, vl))) {
            Some(qos) => qos.arbitration(info),
            // Entries of weight 0 are skipped.
            None => [vl_count, 0, 0, 0].map(|served| VlArbitrationBlock::new((0..served).map(|vl| (vl, WEIGHT)))),
        };
        let indexed = (0..).map(BlockIndex).zip(blocks);
        indexed.filter(|&(index, _)| model.vl_arbitration_entries(BlockRef { index, port }) > 0).collect()
    }
}
