//! Brings the P_Key tables into line with the partitions: those of end ports, and those of the switch ports that face
//! them, by which a switch filters what a host sends and receives.

mod enforcement;
mod layout;
mod own_port;
mod unknown_partitions;

use std::collections::{BTreeMap, BTreeSet};

pub use enforcement::{enforcement, is_enforcing, is_filter};
pub use layout::in_use;
use layout::{end_port_layout, filter_table, remembered};
pub use own_port::read_own_pkeys;
use unknown_partitions::Strays;
use tracing::{error, warn};
use weft_config::{Candidate, PortKeys};
use weft_fabric::{Port, PortRef};
use weft_mad::{AttributeId, Guid, Lid, PKey, PKeyBlock, PortState};

use crate::dispatch::Failure;
use crate::sweep::model::Known;
use crate::sweep::smp_client::{Query, Target, Wire};
use crate::{Configuration, Host};

/// Beyond this many, the histories of absent ports are forgotten.
const MAX_HISTORIES: usize = 2 * Lid::MAX_UNICAST.0 as usize;

type Tables = BTreeMap<PortRef, Vec<PKey>>;

#[derive(Debug, Default)]
pub struct Partitioner {
    /// By port GUID: the last key in each slot. A key that comes back, as after a reboot, gets its slot again.
    histories: BTreeMap<Guid, Box<[PKey]>>,
    /// Their tables have been read in this pass, which spares the next [`Self::program`] a second reading.
    pub just_read: BTreeSet<PortRef>,
    strays: Strays,
    has_reported_unfiltered: bool,
}

impl Partitioner {
    pub async fn program(&mut self, wire: &Wire<'_, impl Host>, known: &mut Known) {
        enforcement::doubt(wire, known);
        self.report_unfiltered(wire, known);
        let just_read = std::mem::take(&mut self.just_read);
        let (mut read, unread): (Vec<_>, Vec<_>) = known.unkeyed.iter().partition(|port| just_read.contains(port));
        read.extend(
            read_tables(wire, known, unread, |known, port, failure| note_failure(wire, known, port, failure)).await,
        );
        let (end_ports, gates): (Vec<_>, Vec<_>) = read.into_iter().partition(|&port| known.is_end_port(port));
        self.strays.report(known, &wire.configuration.policy.partitions, end_ports.iter().copied());

        let (mut wanted, mut too_small) = (Tables::new(), Vec::new());
        for port in end_ports {
            let (table, left_out) = self.end_port_table(&wire.configuration, known, port);
            too_small.extend(left_out.map(|key| (port, key)));
            self.remember(known, port, &table);
            wanted.insert(port, table);
        }
        if let Some(&(port, key)) = too_small.first() {
            let (name, count) = (known.topology.name(port), too_small.len());
            error!(code = "0512", "The P_Key table of {name} has no room for {key}. Ports with that fault: {count}");
        }
        let mut unenforced = Vec::new();
        for gate in gates {
            let of_end_port = known.topology.peer(gate).and_then(|port| wanted.get(&port)).filter(|it| !it.is_empty());
            let table = filter_table(&of_end_port.cloned().unwrap_or_else(|| self.keys_behind(wire, known, gate)));
            if table.len() <= known.pkey_slots(gate) {
                wanted.insert(gate, table);
            } else if enforcement::give_up(wire, known, gate) {
                unenforced.push(gate);
            }
        }
        if let Some(&gate) = unenforced.first() {
            let (name, count) = (known.topology.name(gate), unenforced.len());
            error!(
                code = "0507",
                "{name} has no room for the P_Keys of the port behind it, and enforces none. Ports with that fault: {count}"
            );
        }
        write_tables(wire, known, wanted).await;
    }

    fn report_unfiltered(&mut self, wire: &Wire<'_, impl Host>, known: &Known) {
        let Configuration { settings, policy, .. } = &*wire.configuration;
        let hosts = known.unkeyed.iter().filter(|&&port| !known.is_switch(port));
        let mut gates = hosts.filter_map(|&host| known.topology.peer(host)).filter(|&gate| known.is_switch(gate));
        if !self.has_reported_unfiltered
            && !policy.partitions.is_open()
            && enforcement::is_wanted(settings)
            && let Some(gate) = gates.find(|&gate| known.pkey_slots(gate) == 0)
        {
            warn!("Some switches cannot enforce partitions, such as that of {}", known.topology.name(gate));
            self.has_reported_unfiltered = true;
        }
    }

    /// Also returns the first key that does not fit.
    pub fn end_port_table(
        &self,
        configuration: &Configuration,
        known: &Known,
        port: PortRef,
    ) -> (Vec<PKey>, Option<PKey>) {
        let keeps_indexes = configuration.settings.keep_pkey_indexes;
        let history = if keeps_indexes { self.history(known, port) } else { Vec::new() };
        let layout = end_port_layout(&keys_of(configuration, known.candidate(port)), &history, known.pkey_slots(port));
        (layout.table, layout.left_out.first().copied().filter(|_| known.pkey_slots(port) > 0))
    }

    /// It follows the policy, and not what the host has taken: a host that refuses its keys is filtered all the same.
    fn keys_behind(&self, wire: &Wire<'_, impl Host>, known: &Known, gate: PortRef) -> Vec<PKey> {
        match known.topology.peer(gate) {
            Some(port) if known.pkey_slots(port) > 0 => self.end_port_table(&wire.configuration, known, port).0,
            Some(port) => keys_of(&wire.configuration, known.candidate(port)).keys,
            None => enforcement::keys_of_lost_host(wire, known, gate),
        }
    }

    fn history(&self, known: &Known, port: PortRef) -> Vec<PKey> {
        let Port { guid, info, pkeys, .. } = known.topology.port(port);
        match self.histories.get(guid) {
            // It may have rebooted, and then holds only what it starts with.
            Some(history) if info.state() < PortState::Active => history.to_vec(),
            history => remembered(history.map_or(&[], |history| history), pkeys),
        }
    }

    fn remember(&mut self, known: &Known, port: PortRef, table: &[PKey]) {
        self.strays.note_given(table);
        let history = remembered(&self.history(known, port), table);
        if history.len() > 1 {
            if self.histories.len() >= MAX_HISTORIES {
                self.histories.retain(|&guid, _| known.find_port(guid).is_some());
            }
            self.histories.insert(known.topology.port(port).guid, history.into());
        }
    }
}

fn keys_of(Configuration { settings, policy, .. }: &Configuration, candidate: Candidate) -> PortKeys {
    policy.partitions.keys_of(candidate, settings.allow_both_pkeys)
}

/// Returns the ports whose tables were read whole.
pub async fn read_tables(
    wire: &Wire<'_, impl Host>,
    known: &mut Known,
    ports: Vec<PortRef>,
    fail: impl Fn(&mut Known, PortRef, Failure),
) -> Vec<PortRef> {
    let mut tables: Tables = ports.into_iter().map(|port| (port, Vec::new())).collect();
    for (block, start) in (0..Known::MAX_PKEY_SLOTS).step_by(PKeyBlock::SLOTS).enumerate() {
        let ports: Vec<PortRef> = tables.keys().copied().filter(|&port| start < known.pkey_slots(port)).collect();
        if ports.is_empty() {
            break;
        }
        let read = |known: &Known, port| Query::get(port, known.pkey_modifier(port, block));
        wire.exchange(known, ports, read, |known, port, answer: Result<PKeyBlock, _>| match answer {
            Ok(contents) => {
                // Most blocks are empty, and take no memory.
                let keys = contents.keys();
                let used = in_use(&keys[..PKeyBlock::SLOTS.min(known.pkey_slots(port) - start)]);
                if let Some(table) = tables.get_mut(&port).filter(|_| !used.is_empty()) {
                    table.resize(start, PKey(0));
                    table.extend(used);
                }
            }
            Err(failure) => {
                tables.remove(&port);
                fail(known, port, failure);
            }
        })
        .await;
    }
    tables.iter().for_each(|(&port, keys)| store(known, port, keys));
    tables.into_keys().collect()
}

/// Writes the blocks that differ. A port stays in doubt unless it takes them all.
async fn write_tables(wire: &Wire<'_, impl Host>, known: &mut Known, mut wanted: Tables) {
    let mut writes = Vec::new();
    for (&port, table) in &wanted {
        let held = &known.topology.port(port).pkeys;
        let blocks =
            (0..held.len().max(table.len()).div_ceil(PKeyBlock::SLOTS)).map(|it| (it, PKeyBlock::of_table(table, it)));
        let differing = blocks.filter(|&(block, contents)| contents != PKeyBlock::of_table(held, block));
        writes.extend(differing.map(|(block, contents)| (port, block, contents)));
    }
    let write = |known: &Known, (port, block, contents)| Query::set(port, known.pkey_modifier(port, block), contents);
    wire.exchange(known, writes, write, |known, (port, ..), answer| {
        if let Err(failure) = answer
            && wanted.remove(&port).is_some()
        {
            note_failure(wire, known, port, failure);
        }
    })
    .await;
    for (port, table) in wanted {
        store(known, port, &table);
        known.unenforceable.remove(&port);
        enforcement::finish(wire, known, port);
    }
}

/// A switch that has never filtered is better used without, than left out with all its hosts.
fn note_failure(wire: &Wire<'_, impl Host>, known: &mut Known, port: PortRef, failure: Failure) {
    match failure {
        Failure::Refused(status) if !known.is_end_port(port) && !enforcement::is_enforcing(known, port) => {
            if enforcement::give_up(wire, known, port) {
                let name = known.topology.name(port);
                error!(
                    code = "0507",
                    "{name} refuses its P_Key table with status {status}, and enforces no partitions"
                );
            }
        }
        failure => known.failed(Target::Node(port), AttributeId::PKeyTable, failure),
    }
}

fn store(known: &mut Known, port: PortRef, keys: &[PKey]) {
    if *known.topology.port(port).pkeys != *in_use(keys) {
        known.topology.port_mut(port).pkeys = in_use(keys).into();
    }
}
