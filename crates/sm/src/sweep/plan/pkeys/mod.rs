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
use weft_config::tenants::Tenants;
use weft_config::{PartitionEnforcement, Settings};
use weft_fabric::{Endpoint, EndpointRef, PortRef};
use weft_mad::{AttributeId, Guid, Lid, PKey, PKeyBlock, PortState, VPortPKeyBlock};
use weft_subnet::grants::{Grant, GrantRules};

use super::PortTables;
use crate::Configuration;
use crate::sweep::change_tracking::{ByAddress, ChangeCursor};
use crate::sweep::model::{BlockIndex, BlockRef, SubnetModel, in_use, pkey_blocks_of};

/// The most ports whose P_Key slot history is kept. Beyond this, the histories of absent ports are forgotten.
const MAX_HISTORIES: usize = 2 * Lid::MAX_UNICAST.0 as usize;

#[derive(Clone, Debug, Default)]
pub(crate) struct PKeyPlan {
    pub tables: PortTables<PKeyBlock>,
    pub vport_tables: PortTables<VPortPKeyBlock>,
    cursor: ChangeCursor<ByAddress<Configuration>>,
    /// The tenants as of the last [`Self::find_work`].
    tenants: Arc<Tenants>,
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
    /// End ports whose virtual ports have unknown P_Key tables.
    pub unread_vports: Vec<PortRef>,
    /// A port of the first switch that was found to have no P_Key tables.
    pub unfiltered: Option<PortRef>,
    /// Partitions that the policy lacks, and the ports that hold them.
    pub unknown: (BTreeSet<PKey>, Vec<PortRef>),
}

impl PKeyPlan {
    /// Finds the ports to plan: all under a new configuration, and otherwise those whose tenants have changed or whose
    /// tables are not right. Returns the blocks to read first.
    pub(crate) fn find_work(
        &mut self,
        model: &SubnetModel,
        configuration: &Arc<Configuration>,
        tenants: &Arc<Tenants>,
    ) -> Vec<BlockRef> {
        if !Arc::ptr_eq(&self.tenants, tenants) {
            self.unplanned.extend(ports_of_members(model, &tenants.ports_changed_since(&self.tenants)));
            self.tenants = tenants.clone();
        }
        let key = ByAddress(configuration.clone());
        let is_new_configuration = !self.cursor.has_key(&key);
        let changed = self.cursor.advance(model.topology(), key).into_iter().flat_map(|id| model.ports_in_use(id));
        let is_unknown =
            |port| !unknown_blocks(model, port).is_empty() || model.unknown_vport_blocks(port).next().is_some();
        self.unplanned.extend(changed.filter(|&port| is_new_configuration || is_unknown(port)));
        self.unplanned.extend(self.tables.take_ports().chain(self.vport_tables.take_ports()));
        self.unplanned.retain(|&port| {
            model.is_attached(port) && (model.is_end_port(port) || should_enforce(model, &configuration.settings, port))
        });
        self.too_small.retain(|&port| model.is_attached(port));
        self.overfull.retain(|&port, _| model.is_attached(port));
        self.unplanned.iter().flat_map(|&port| blocks_to_read(model, port)).collect()
    }

    /// Has the port planned again, with its virtual ports and its switch port.
    pub(crate) fn note_changed_vports(&mut self, model: &SubnetModel, port: PortRef) {
        self.unplanned.extend([port].into_iter().chain(model.topology().peer(port)));
    }

    /// Plans the ports that [`Self::find_work`] has found, and whose tables have been read.
    pub(crate) fn update(&mut self, model: &SubnetModel, rules: GrantRules<'_>) -> PKeyFindings {
        // A switch port must not lose the keys of virtual ports that are running, and that we have yet to find.
        let is_ready = |&port: &PortRef| {
            blocks_to_read(model, port).is_empty()
                && !model.topology().peer(port).is_some_and(|far| model.has_unread_vports(far))
        };
        let planned = Vec::from_iter(self.unplanned.extract_if(.., is_ready));
        let (end_ports, switch_ports): (Vec<_>, Vec<_>) = planned.iter().partition(|&&port| model.is_end_port(port));
        let mut findings = PKeyFindings {
            planned,
            unknown: self.unknown.find(model, rules.partitions, end_ports.iter().copied()),
            unfiltered: self.find_unfiltered(model, rules, &end_ports),
            ..PKeyFindings::default()
        };
        for port in end_ports {
            let grants = rules.grants_at(model.topology(), port);
            let (table, omitted) = self.table_for(model, rules.settings, &grants[0]);
            let omitted =
                self.plan_vports(model, rules.settings, port, &grants[1..]).filter(|_| omitted.is_none()).or(omitted);
            findings.unread_vports.extend(model.unknown_vport_blocks(port).next().map(|_| port));
            findings.overfull.extend(omitted.map(|key| (port, key)));
            self.overfull.remove(&port);
            self.overfull.extend(omitted.map(|key| (port, key)));
            self.remember(model, model.topology().endpoint(port), &table);
            self.want(model, port, &table);
        }
        for port in switch_ports {
            let table = switch_port_table(&self.keys_behind(model, rules, port));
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

    /// Plans the tables that are known. Returns the first key that one has no room for.
    fn plan_vports(
        &mut self,
        model: &SubnetModel,
        settings: &Settings,
        port: PortRef,
        grants: &[Grant<'_>],
    ) -> Option<PKey> {
        let mut blocks = Vec::new();
        let mut first_omitted = None;
        for (grant, vport) in grants.iter().filter_map(|grant| Some((grant, grant.endpoint.vport?))) {
            if pkey_blocks_of(port, vport).all(|at| model.held::<VPortPKeyBlock>(at).is_some()) {
                let (table, omitted) = self.table_for(model, settings, grant);
                first_omitted = first_omitted.or(omitted);
                self.remember(model, grant.endpoint, &table);
                let contents = |at: BlockRef| VPortPKeyBlock(PKeyBlock::of_table(&table, at.vport().1.into()).0);
                blocks.extend(pkey_blocks_of(port, vport).map(|at| (at.index, contents(at))));
            }
        }
        self.vport_tables.want(model, port, &blocks);
        first_omitted
    }

    /// Whether a virtual port of this port, or the switch port that filters for them, may lack its P_Keys.
    pub(crate) fn has_due_vports(&self, model: &SubnetModel, port: PortRef) -> bool {
        !model.vports(port).is_empty()
            && (self.vport_tables.is_due(port)
                || self.unplanned.contains(&port)
                || model.unknown_vport_blocks(port).next().is_some()
                || model.topology().peer(port).is_some_and(|far| self.is_due(far)))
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

    /// The running endpoints that are about to get a key that they lack, each with its new table.
    pub(crate) fn grants(&self, model: &SubnetModel) -> Vec<(EndpointRef, Vec<PKey>)> {
        let is_running = |port| model.is_end_port(port) && model.info(port).state() == PortState::Active;
        let mut tables = BTreeMap::<EndpointRef, Vec<PKey>>::new();
        for (port, blocks) in self.tables.iter().filter(|&(port, _)| is_running(port)) {
            tables.insert(port.into(), blocks.iter().flat_map(|(_, block)| block.keys()).collect());
        }
        for (port, blocks) in self.vport_tables.iter() {
            for &(index, block) in blocks {
                let (at, _) = BlockRef { index, port }.vport();
                if model.vport(at).is_some_and(|vport| vport.is_active()) {
                    tables.entry(at).or_default().extend(PKeyBlock::from(block).keys());
                }
            }
        }
        let is_grant = |(at, keys): &(EndpointRef, Vec<PKey>)| {
            let held = model.vport(*at).map_or(&model.topology().port(at.port).pkeys, |vport| &vport.pkeys);
            model.is_managed(at.port) && keys.iter().any(|key| key.partition() != 0 && !held.contains(key))
        };
        tables.into_iter().filter(is_grant).map(|(at, keys)| (at, in_use(&keys).to_vec())).collect()
    }

    /// Returns the wanted table of an end port, and the first key that does not fit.
    pub(crate) fn end_port_table(
        &self,
        model: &SubnetModel,
        rules: GrantRules<'_>,
        port: PortRef,
    ) -> (Vec<PKey>, Option<PKey>) {
        self.table_for(model, rules.settings, &rules.grants_at(model.topology(), port)[0])
    }

    fn table_for(&self, model: &SubnetModel, settings: &Settings, grant: &Grant<'_>) -> (Vec<PKey>, Option<PKey>) {
        let history = if settings.keep_pkey_indexes { self.history(model, grant.endpoint) } else { Vec::new() };
        let slots = model.topology().pkey_slots_of(grant.endpoint);
        let layout = end_port_layout(&grant.keys, &history, slots);
        let first_omitted = layout.omitted.first().filter(|_| slots > 0).or(grant.withheld.first());
        (layout.table, first_omitted.copied())
    }

    fn want(&mut self, model: &SubnetModel, port: PortRef, table: &[PKey]) {
        let block = |index: u16| (BlockIndex(index), PKeyBlock::of_table(table, index.into()));
        self.tables.want(model, port, &Vec::from_iter((0..model.pkey_block_count(port)).map(block)));
    }

    fn find_unfiltered(
        &mut self,
        model: &SubnetModel,
        rules: GrantRules<'_>,
        end_ports: &[PortRef],
    ) -> Option<PortRef> {
        if self.has_found_unfiltered || !needs_enforcement(rules) {
            return None;
        }
        let mut peers = end_ports.iter().filter_map(|&port| model.topology().peer(port));
        let unfiltered = peers.find(|&peer| model.is_switch(peer) && model.pkey_slots(peer) == 0);
        self.has_found_unfiltered = unfiltered.is_some();
        unfiltered
    }

    /// The keys that the policy gives the HCA behind a switch port. An HCA that refuses them is filtered all the same.
    fn keys_behind(&self, model: &SubnetModel, rules: GrantRules<'_>, switch_port: PortRef) -> Vec<PKey> {
        let Some(port) = model.topology().peer(switch_port) else {
            let granted = model.lost_hca(switch_port).map(|hca_port| rules.pkeys_of(hca_port).keys);
            return keys_of_silent_hca(model, rules.partitions, switch_port, granted);
        };
        let keys_of = |grant: Grant<'_>| {
            let has_table = model.is_managed(port) && model.topology().pkey_slots_of(grant.endpoint) > 0;
            if has_table { self.table_for(model, rules.settings, &grant).0 } else { grant.keys.keys }
        };
        let keys = rules.grants_at(model.topology(), port).into_iter().flat_map(keys_of).collect();
        if model.is_managed(port) { keys } else { keys_of_silent_hca(model, rules.partitions, switch_port, Some(keys)) }
    }

    fn history(&self, model: &SubnetModel, endpoint: Endpoint<'_>) -> Vec<PKey> {
        let state = endpoint.vport.map_or_else(|| model.info(endpoint.port).state(), |vport| vport.info.state());
        match self.histories.get(&endpoint.guid) {
            // The port may have rebooted, and its table then shows only the power-on default.
            Some(history) if state < PortState::Active => history.to_vec(),
            history => updated_history(history.map_or(&[], |history| history), endpoint.pkeys),
        }
    }

    fn remember(&mut self, model: &SubnetModel, endpoint: Endpoint<'_>, table: &[PKey]) {
        self.unknown.note_given(table);
        let history = updated_history(&self.history(model, endpoint), table);
        if history.len() > 1 {
            if self.histories.len() >= MAX_HISTORIES {
                self.histories.retain(|&guid, _| model.find_physical_port(guid).is_some());
            }
            self.histories.insert(endpoint.guid, history.into());
        }
    }
}

/// The ports whose P_Key tables depend on the memberships of these endpoints.
pub(crate) fn ports_of_members(model: &SubnetModel, members: &BTreeSet<Guid>) -> Vec<PortRef> {
    let ports = members.iter().filter_map(|&guid| model.find_physical_port(guid));
    let lost = model.lost_hcas().iter().filter(|(_, hca)| members.contains(&hca.port_guid)).map(|(&port, _)| port);
    ports.flat_map(|port| [Some(port), model.topology().peer(port)]).flatten().chain(lost).collect()
}

fn unknown_blocks(model: &SubnetModel, port: PortRef) -> Vec<BlockRef> {
    model.unknown_blocks::<PKeyBlock>(port, model.pkey_block_count(port))
}

/// A port that has refused its table is offered all of it, and is not read first.
fn blocks_to_read(model: &SubnetModel, port: PortRef) -> Vec<BlockRef> {
    if model.has_refused(port, AttributeId::PKeyTable) { Vec::new() } else { unknown_blocks(model, port) }
}

/// The endpoints of these ports that hold more than the policy gives them, each with what is left of its table. A host
/// must not keep a partition by staying silent.
pub(crate) fn revocations(
    model: &SubnetModel,
    rules: GrantRules<'_>,
    unwritable: impl Iterator<Item = PortRef>,
) -> Vec<(EndpointRef, Vec<PKey>)> {
    let grants = unwritable.flat_map(|port| rules.grants_at(model.topology(), port));
    let revocations = grants.filter_map(|Grant { endpoint, keys, .. }| {
        let left = Vec::from_iter(endpoint.pkeys.iter().map(|&key| limited_to(key, &keys.keys).unwrap_or(PKey(0))));
        (left != endpoint.pkeys).then_some((endpoint.at(), left))
    });
    revocations.collect()
}
