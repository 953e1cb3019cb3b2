//! Writes the P_Key tables of end ports, and of the switch ports that face them. A switch uses the latter to filter
//! what an HCA sends and receives.

mod enforcement;
mod layout;
mod own_port;
mod unknown_partitions;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use enforcement::{is_enforcing, should_enforce, wanted_enforcement};
pub(crate) use layout::in_use;
use layout::{end_port_layout, switch_port_table, updated_history};
pub(crate) use own_port::read_own_pkeys;
use tracing::{error, warn};
use unknown_partitions::UnknownPartitions;
use weft_config::{MemberPort, PortPKeys};
use weft_fabric::{Port, PortRef};
use weft_mad::{AttributeId, Guid, Lid, PKey, PKeyBlock, PortState};

use crate::dispatch::Failure;
use crate::sweep::model::{SubnetModel, Target};
use crate::sweep::smp_client::{SmpClient, SmpOp};
use crate::{Configuration, Runtime};

/// The most ports whose P_Key slot history is kept. Beyond this, the histories of absent ports are forgotten.
const MAX_HISTORIES: usize = 2 * Lid::MAX_UNICAST.0 as usize;

type Tables = BTreeMap<PortRef, Vec<PKey>>;

#[derive(Debug, Default)]
pub(crate) struct PKeyManager {
    /// By port GUID: the last key in each slot. A key that comes back, as after a reboot, gets its slot again.
    histories: BTreeMap<Guid, Box<[PKey]>>,
    /// The ports whose tables were read in this pass. The next [`Self::program`] does not read them again.
    pub just_read: BTreeSet<PortRef>,
    unknown: UnknownPartitions,
    has_reported_unfiltered: bool,
}

impl PKeyManager {
    pub(crate) async fn program(&mut self, client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel) {
        enforcement::add_due_switch_ports(client, model);
        self.report_unfiltered(client, model);
        let just_read = std::mem::take(&mut self.just_read);
        let (mut read, unread): (Vec<_>, Vec<_>) = model.pkeys_due.iter().partition(|port| just_read.contains(port));
        let on_failure = |model: &mut SubnetModel, port, failure| note_failure(client, model, port, failure);
        read.extend(read_pkey_tables(client, model, unread, on_failure).await);
        let (end_ports, switch_ports): (Vec<_>, Vec<_>) = read.into_iter().partition(|&port| model.is_end_port(port));
        self.unknown.report(model, &client.configuration.policy.partitions, end_ports.iter().copied());

        let mut wanted = Tables::new();
        let mut too_small = Vec::new();
        for port in end_ports {
            let (table, omitted) = self.end_port_table(&client.configuration, model, port);
            if let Some(key) = omitted {
                too_small.push((port, key));
            }
            self.remember(model, port, &table);
            wanted.insert(port, table);
        }
        if let Some(&(port, key)) = too_small.first() {
            let name = model.topology.name(port);
            let count = too_small.len();
            error!(code = "0512", "The P_Key table of {name} has no room for {key}. Ports with that fault: {count}");
        }
        let mut unenforced = Vec::new();
        for switch_port in switch_ports {
            let of_end_port =
                model.topology.peer(switch_port).and_then(|port| wanted.get(&port)).filter(|it| !it.is_empty());
            let table = switch_port_table(
                &of_end_port.cloned().unwrap_or_else(|| self.keys_behind(client, model, switch_port)),
            );
            if table.len() <= model.pkey_slots(switch_port) {
                wanted.insert(switch_port, table);
            } else {
                let is_newly_given_up = enforcement::give_up(client, model, switch_port);
                if is_newly_given_up {
                    unenforced.push(switch_port);
                }
            }
        }
        if let Some(&switch_port) = unenforced.first() {
            let name = model.topology.name(switch_port);
            let count = unenforced.len();
            error!(
                code = "0507",
                "{name} has no room for the P_Keys of the port behind it, and enforces none. Ports with that fault: {count}"
            );
        }
        write_pkey_tables(client, model, wanted).await;
    }

    fn report_unfiltered(&mut self, client: &SmpClient<'_, impl Runtime>, model: &SubnetModel) {
        let Configuration { settings, policy, .. } = &*client.configuration;
        let hca_ports = model.pkeys_due.iter().filter(|&&port| !model.is_switch(port));
        let mut switch_ports = hca_ports
            .filter_map(|&hca_port| model.topology.peer(hca_port))
            .filter(|&switch_port| model.is_switch(switch_port));
        if !self.has_reported_unfiltered
            && !policy.partitions.is_open()
            && enforcement::is_wanted(settings)
            && let Some(switch_port) = switch_ports.find(|&switch_port| model.pkey_slots(switch_port) == 0)
        {
            warn!("Some switches cannot enforce partitions, such as that of {}", model.topology.name(switch_port));
            self.has_reported_unfiltered = true;
        }
    }

    /// Returns the wanted table of an end port, and the first key that does not fit.
    pub(crate) fn end_port_table(
        &self,
        configuration: &Configuration,
        model: &SubnetModel,
        port: PortRef,
    ) -> (Vec<PKey>, Option<PKey>) {
        let keeps_indexes = configuration.settings.keep_pkey_indexes;
        let history = if keeps_indexes { self.history(model, port) } else { Vec::new() };
        let layout = end_port_layout(&keys_of(configuration, model.candidate(port)), &history, model.pkey_slots(port));
        let first_omitted = if model.pkey_slots(port) > 0 { layout.omitted.first().copied() } else { None };
        (layout.table, first_omitted)
    }

    /// The keys that the policy gives the HCA behind a switch port. An HCA that refuses them is filtered all the same.
    fn keys_behind(
        &self,
        client: &SmpClient<'_, impl Runtime>,
        model: &SubnetModel,
        switch_port: PortRef,
    ) -> Vec<PKey> {
        match model.topology.peer(switch_port) {
            Some(port) if model.pkey_slots(port) > 0 => self.end_port_table(&client.configuration, model, port).0,
            Some(port) => keys_of(&client.configuration, model.candidate(port)).keys,
            None => enforcement::keys_of_lost_hca(client, model, switch_port),
        }
    }

    fn history(&self, model: &SubnetModel, port: PortRef) -> Vec<PKey> {
        let Port { guid, info, pkeys, .. } = model.topology.port(port);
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
            self.histories.insert(model.topology.port(port).guid, history.into());
        }
    }
}

fn keys_of(Configuration { settings, policy, .. }: &Configuration, candidate: MemberPort) -> PortPKeys {
    policy.partitions.pkeys_of(candidate, settings.allow_both_pkeys)
}

/// Reads the P_Key tables of `ports` into the model. Returns the ports whose tables were read completely.
pub(crate) async fn read_pkey_tables(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    ports: Vec<PortRef>,
    fail: impl Fn(&mut SubnetModel, PortRef, Failure),
) -> Vec<PortRef> {
    let mut tables: Tables = ports.into_iter().map(|port| (port, Vec::new())).collect();
    for (block, start) in (0..SubnetModel::MAX_PKEY_SLOTS).step_by(PKeyBlock::SLOTS).enumerate() {
        let ports: Vec<PortRef> = tables.keys().copied().filter(|&port| start < model.pkey_slots(port)).collect();
        if ports.is_empty() {
            break;
        }
        let read = |model: &SubnetModel, port| SmpOp::get(port, model.pkey_modifier(port, block));
        client
            .send(model, ports, read, |model, port, answer: Result<PKeyBlock, _>| match answer {
                Ok(contents) => {
                    // Most blocks are empty. Storing only the used part saves memory.
                    let keys = contents.keys();
                    let used = in_use(&keys[..PKeyBlock::SLOTS.min(model.pkey_slots(port) - start)]);
                    if !used.is_empty()
                        && let Some(table) = tables.get_mut(&port)
                    {
                        table.resize(start, PKey(0));
                        table.extend(used);
                    }
                }
                Err(failure) => {
                    tables.remove(&port);
                    fail(model, port, failure);
                }
            })
            .await;
    }
    for (&port, keys) in &tables {
        store(model, port, keys);
    }
    tables.into_keys().collect()
}

/// Writes the blocks that differ. A port's table stays due unless the port accepts all of them.
async fn write_pkey_tables(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel, mut wanted: Tables) {
    let mut writes = Vec::new();
    for (&port, table) in &wanted {
        let held = &model.topology.port(port).pkeys;
        let blocks =
            (0..held.len().max(table.len()).div_ceil(PKeyBlock::SLOTS)).map(|it| (it, PKeyBlock::of_table(table, it)));
        let differing = blocks.filter(|&(block, contents)| contents != PKeyBlock::of_table(held, block));
        writes.extend(differing.map(|(block, contents)| (port, block, contents)));
    }
    let write =
        |model: &SubnetModel, (port, block, contents)| SmpOp::set(port, model.pkey_modifier(port, block), contents);
    client
        .send(model, writes, write, |model, (port, ..), answer| {
            let Err(failure) = answer else { return };
            let is_first_failure = wanted.remove(&port).is_some();
            if is_first_failure {
                note_failure(client, model, port, failure);
            }
        })
        .await;
    for (port, table) in wanted {
        store(model, port, &table);
        model.unenforceable.remove(&port);
        enforcement::finish(client, model, port);
    }
}

/// A switch port that refuses its table and is not enforcing stays in use unenforced, so that its HCA is not lost.
fn note_failure(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel, port: PortRef, failure: Failure) {
    match failure {
        Failure::Refused(status) if !model.is_end_port(port) && !enforcement::is_enforcing(model, port) => {
            let is_newly_given_up = enforcement::give_up(client, model, port);
            if is_newly_given_up {
                let name = model.topology.name(port);
                error!(
                    code = "0507",
                    "{name} refuses its P_Key table with status {status}, and enforces no partitions"
                );
            }
        }
        failure => model.handle_smp_failure(Target::Node(port), AttributeId::PKeyTable, failure),
    }
}

fn store(model: &mut SubnetModel, port: PortRef, keys: &[PKey]) {
    if *model.topology.port(port).pkeys != *in_use(keys) {
        model.topology.port_mut(port).pkeys = in_use(keys).into();
    }
}
