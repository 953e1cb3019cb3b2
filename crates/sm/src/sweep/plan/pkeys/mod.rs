//! Plans the P_Key tables of end ports, and of the switch ports that face them. A switch uses the latter to filter
//! what an HCA sends and receives.

mod enforcement;
mod layout;
mod unknown_partitions;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) use enforcement::needs_enforcement;
use enforcement::{keys_of_silent_hca, limited_to, should_enforce};
use layout::{end_port_layout, switch_port_table, updated_history};
use unknown_partitions::UnknownPartitions;
use weft_config::{PartitionEnforcement, Settings};
use weft_fabric::{Port, PortRef};
use weft_mad::{AttributeId, Guid, Lid, PKey, PKeyBlock, PortState};

use super::PortTables;
use crate::Configuration;
use crate::sweep::change_tracking::{ByAddress, ChangeCursor};
use crate::sweep::model::{BlockIndex, BlockRef, SubnetModel, in_use};

/// The most ports whose P_Key slot history is kept. Beyond this, the histories of absent ports are forgotten.
const MAX_HISTORIES: usize = 2 * Lid::MAX_UNICAST.0 as usize;

#[derive(Clone, Debug, Default)]
pub(crate) struct PKeyPlan {
    pub tables: PortTables<PKeyBlock>,
    cursor: ChangeCursor<ByAddress<Configuration>>,
    /// The ports that are to be planned once their tables are known. A key keeps its slot, so the plan depends on them.
    unplanned: BTreeSet<PortRef>,
    /// Switch ports that have no room for the P_Keys of the port that they face.
    too_small: BTreeSet<PortRef>,
    /// End ports, each with the first key that it has no room for.
    pub overfull: BTreeMap<PortRef, PKey>,
    /// By port GUID: the last key in each slot. A key that comes back, as after a reboot, gets its slot again.
    histories: BTreeMap<Guid, Box<[PKey]>>,
    unknown: UnknownPartitions,
    has_found_unfiltered: bool,
}

/// What one update has planned, and what it has found for the log.
#[derive(Debug, Default)]
pub(crate) struct PKeyFindings {
    pub planned: Vec<PortRef>,
    /// End ports, each with the first key that it has no room for.
    pub overfull: Vec<(PortRef, PKey)>,
    /// Switch ports that have newly been found to have no room for their keys.
    pub unenforced: Vec<PortRef>,
    /// A port of the first switch that was found to have no P_Key tables.
    pub unfiltered: Option<PortRef>,
    /// Partitions that the policy lacks, and the ports that hold them.
    pub unknown: (BTreeSet<PKey>, Vec<PortRef>),
}

impl PKeyPlan {
    /// Finds the ports to plan: all under a new configuration, and otherwise those whose tables are not right. Returns
    /// the blocks to read first.
    pub(crate) fn find_work(&mut self, model: &SubnetModel, configuration: &Arc<Configuration>) -> Vec<BlockRef> {
        let key = ByAddress(configuration.clone());
        let is_new_configuration = !self.cursor.has_key(&key);
        let changed = self.cursor.advance(model.topology(), key).into_iter().flat_map(|id| model.ports_in_use(id));
        self.unplanned.extend(changed.filter(|&port| is_new_configuration || !unknown_blocks(model, port).is_empty()));
        self.unplanned.extend(self.tables.take_ports());
        self.unplanned.retain(|&port| {
            model.is_attached(port) && (model.is_end_port(port) || should_enforce(model, &configuration.settings, port))
        });
        self.too_small.retain(|&port| model.is_attached(port));
        self.overfull.retain(|&port, _| model.is_attached(port));
        self.unplanned.iter().flat_map(|&port| blocks_to_read(model, port)).collect()
    }

    /// Plans the ports that [`Self::find_work`] has found, and whose tables have been read.
    pub(crate) fn update(&mut self, model: &SubnetModel, configuration: &Configuration) -> PKeyFindings {
        let planned = Vec::from_iter(self.unplanned.extract_if(.., |&port| blocks_to_read(model, port).is_empty()));
        let (end_ports, switch_ports): (Vec<_>, Vec<_>) = planned.iter().partition(|&&port| model.is_end_port(port));
        let mut findings = PKeyFindings {
            planned,
            unknown: self.unknown.find(model, &configuration.policy.partitions, end_ports.iter().copied()),
            unfiltered: self.find_unfiltered(model, configuration, &end_ports),
            ..PKeyFindings::default()
        };
        for port in end_ports {
            let (table, omitted) = self.end_port_table(model, configuration, port);
            findings.overfull.extend(omitted.map(|key| (port, key)));
            self.overfull.remove(&port);
            self.overfull.extend(omitted.map(|key| (port, key)));
            self.remember(model, port, &table);
            self.want(model, port, &table);
        }
        for port in switch_ports {
            let table = switch_port_table(&self.keys_behind(model, configuration, port));
            if table.len() <= model.pkey_slots(port) {
                self.too_small.remove(&port);
                self.want(model, port, &table);
            } else if !self.too_small.contains(&port) {
                self.too_small.insert(port);
                findings.unenforced.push(port);
            }
        }
        findings
    }

    pub(crate) fn is_due(&self, port: PortRef) -> bool {
        self.unplanned.contains(&port) || self.tables.is_due(port)
    }

    /// Whether a switch port should enforce inbound, and outbound. `None` until the port has its P_Key table.
    pub(crate) fn wanted_enforcement(
        &self,
        model: &SubnetModel,
        settings: &Settings,
        port: PortRef,
    ) -> Option<(bool, bool)> {
        use PartitionEnforcement::{Both, Inbound, Outbound};
        let is_on = should_enforce(model, settings, port)
            && !self.too_small.contains(&port)
            && !model.has_refused(port, AttributeId::PKeyTable);
        let is_in = |directions: [PartitionEnforcement; 2]| is_on && directions.contains(&settings.part_enforce);
        (!self.is_due(port)).then(|| (is_in([Both, Inbound]), is_in([Both, Outbound])))
    }

    /// The running end ports that are about to get a key that they lack, each with its new table.
    pub(crate) fn grants(&self, model: &SubnetModel) -> Vec<(PortRef, Vec<PKey>)> {
        let is_running = |port| model.is_end_port(port) && model.info(port).state() == PortState::Active;
        let running = self.tables.iter().filter(|&(port, _)| is_running(port) && model.is_managed(port));
        let tables = running.map(|(port, blocks)| {
            (port, in_use(&Vec::from_iter(blocks.iter().flat_map(|(_, block)| block.keys()))).to_vec())
        });
        let is_held = |port, key: &PKey| key.partition() == 0 || model.topology().port(port).pkeys.contains(key);
        tables.filter(|(port, keys)| !keys.iter().all(|key| is_held(*port, key))).collect()
    }

    /// Returns the wanted table of an end port, and the first key that does not fit.
    pub(crate) fn end_port_table(
        &self,
        model: &SubnetModel,
        configuration: &Configuration,
        port: PortRef,
    ) -> (Vec<PKey>, Option<PKey>) {
        let history = if configuration.settings.keep_pkey_indexes { self.history(model, port) } else { Vec::new() };
        let layout = end_port_layout(&configuration.pkeys_of(model.candidate(port)), &history, model.pkey_slots(port));
        let first_omitted = if model.pkey_slots(port) > 0 { layout.omitted.first().copied() } else { None };
        (layout.table, first_omitted)
    }

    fn want(&mut self, model: &SubnetModel, port: PortRef, table: &[PKey]) {
        let block = |index: u16| (BlockIndex(index), PKeyBlock::of_table(table, index.into()));
        self.tables.want(model, port, &Vec::from_iter((0..model.pkey_block_count(port)).map(block)));
    }

    fn find_unfiltered(
        &mut self,
        model: &SubnetModel,
        configuration: &Configuration,
        end_ports: &[PortRef],
    ) -> Option<PortRef> {
        if self.has_found_unfiltered || !needs_enforcement(configuration) {
            return None;
        }
        let mut peers = end_ports.iter().filter_map(|&port| model.topology().peer(port));
        let unfiltered = peers.find(|&peer| model.is_switch(peer) && model.pkey_slots(peer) == 0);
        self.has_found_unfiltered = unfiltered.is_some();
        unfiltered
    }

    /// The keys that the policy gives the HCA behind a switch port. An HCA that refuses them is filtered all the same.
    fn keys_behind(&self, model: &SubnetModel, configuration: &Configuration, switch_port: PortRef) -> Vec<PKey> {
        match model.topology().peer(switch_port) {
            Some(port) if !model.is_managed(port) => {
                keys_of_silent_hca(model, configuration, switch_port, Some(model.candidate(port)))
            }
            Some(port) if model.pkey_slots(port) > 0 => self.end_port_table(model, configuration, port).0,
            Some(port) => configuration.pkeys_of(model.candidate(port)).keys,
            None => keys_of_silent_hca(model, configuration, switch_port, model.lost_hca(switch_port)),
        }
    }

    fn history(&self, model: &SubnetModel, port: PortRef) -> Vec<PKey> {
        let Port { guid, info, pkeys, .. } = model.topology().port(port);
        match self.histories.get(guid) {
            // The port may have rebooted, and its table then shows only the power-on default.
            Some(history) if info.state() < PortState::Active => history.to_vec(),
            history => updated_history(history.map_or(&[], |history| history), pkeys),
        }
    }

    fn remember(&mut self, model: &SubnetModel, port: PortRef, table: &[PKey]) {
        self.unknown.note_given(table);
        let history = updated_history(&self.history(model, port), table);
        if history.len() > 1 {
            if self.histories.len() >= MAX_HISTORIES {
                self.histories.retain(|&guid, _| model.find_port(guid).is_some());
            }
            self.histories.insert(model.topology().port(port).guid, history.into());
        }
    }
}

fn unknown_blocks(model: &SubnetModel, port: PortRef) -> Vec<BlockRef> {
    model.unknown_blocks::<PKeyBlock>(port, model.pkey_block_count(port))
}

/// A port that has refused its table is offered all of it, and is not read first.
fn blocks_to_read(model: &SubnetModel, port: PortRef) -> Vec<BlockRef> {
    if model.has_refused(port, AttributeId::PKeyTable) { Vec::new() } else { unknown_blocks(model, port) }
}

/// The unmanaged ports that hold more than the policy gives them, each with what is left of its table. A host
/// must not keep a partition by staying silent.
pub(crate) fn revocations(model: &SubnetModel, configuration: &Configuration) -> Vec<(PortRef, Vec<PKey>)> {
    let revocation = |&port: &PortRef| {
        let held = &model.topology().port(port).pkeys;
        let granted = configuration.pkeys_of(model.candidate(port)).keys;
        let left = Vec::from_iter(held.iter().map(|&key| limited_to(key, &granted).unwrap_or(PKey(0))));
        (*left != **held).then_some((port, left))
    };
    model.unmanaged().iter().filter_map(revocation).collect()
}
