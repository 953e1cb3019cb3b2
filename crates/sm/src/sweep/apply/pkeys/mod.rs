//! Brings the P_Key tables into line with the partitions: those of end ports, and those of the switch ports that face
//! them, by which a switch filters what a host sends and receives.

mod layout;
mod standby;
mod strays;

use std::collections::BTreeMap;

use tracing::{error, warn};
use weft_config::{Candidate, PartitionEnforcement, PortKeys, Settings};
use weft_fabric::{Port, PortRef};
use weft_mad::{AttributeId, Guid, Lid, NodeType, PKey, PKeyBlock, PortState};

use crate::Host;
use crate::dispatch::Failure;
use crate::sweep::known::Known;
use crate::sweep::wire::{Query, Target, Wire};
use layout::{end_port_layout, filter_table, in_use, remembered};
pub use standby::{foresee_changes, read_own_pkeys};
use strays::Strays;

/// Beyond this many, the histories of absent ports are forgotten.
const MAX_HISTORIES: usize = 2 * Lid::MAX_UNICAST.0 as usize;

type Tables = BTreeMap<PortRef, Vec<PKey>>;

#[derive(Debug, Default)]
pub struct Partitioner {
    /// By port GUID: the last key in each slot. A key that comes back, as after a reboot, gets its slot again.
    histories: BTreeMap<Guid, Box<[PKey]>>,
    strays: Strays,
}

impl Partitioner {
    pub async fn program(&mut self, wire: &Wire<'_, impl Host>, known: &mut Known) {
        doubt_filters(wire, known);
        let read = read_tables(wire, known).await;
        let (end_ports, filters): (Vec<_>, Vec<_>) = read.into_iter().partition(|&port| known.is_end_port(port));
        self.strays.report(known, &wire.configuration.policy.partitions, end_ports.iter().copied());

        let (mut wanted, mut too_small) = (Tables::new(), Vec::new());
        for port in end_ports {
            let (table, left_out) = self.end_port_table(wire, known, port);
            too_small.extend(left_out.map(|key| (port, key)));
            self.remember(known, port, &table);
            wanted.insert(port, table);
        }
        if let Some(&(port, key)) = too_small.first() {
            let (name, count) = (known.topology.name(port), too_small.len());
            error!(code = "0512", "The P_Key table of {name} has no room for {key}. Ports with that fault: {count}");
        }
        let mut unenforced = Vec::new();
        for gate in filters {
            let of_end_port = known.topology.peer(gate).and_then(|port| wanted.get(&port)).filter(|it| !it.is_empty());
            let table = filter_table(&of_end_port.cloned().unwrap_or_else(|| self.keys_behind(wire, known, gate)));
            if table.len() <= known.pkey_slots(gate) {
                wanted.insert(gate, table);
            } else {
                give_up_filter(known, gate);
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

    /// Also returns the first key that does not fit.
    fn end_port_table(&self, wire: &Wire<'_, impl Host>, known: &Known, port: PortRef) -> (Vec<PKey>, Option<PKey>) {
        let keeps_indexes = wire.configuration.settings.keep_pkey_indexes;
        let history = if keeps_indexes { self.history(known, port) } else { Vec::new() };
        let layout = end_port_layout(&keys_of_port(wire, known, port), &history, known.pkey_slots(port));
        (layout.table, layout.left_out.first().copied().filter(|_| known.pkey_slots(port) > 0))
    }

    /// Those of the policy, and not those that the host has taken: a host that refuses its keys is filtered all the same.
    fn keys_behind(&self, wire: &Wire<'_, impl Host>, known: &Known, gate: PortRef) -> Vec<PKey> {
        match known.topology.peer(gate) {
            Some(port) if known.pkey_slots(port) > 0 => self.end_port_table(wire, known, port).0,
            Some(port) => keys_of_port(wire, known, port).keys,
            None => match wire.keyring().neighbor(known.cable_end(gate)) {
                Some(port_guid) => {
                    keys_of(wire, Candidate { port_guid, node_type: NodeType::ChannelAdapter, is_manager: false }).keys
                }
                None => known.topology.port(gate).pkeys.to_vec(),
            },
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

/// Whether a switch port is to check the P_Keys of what it receives, and of what it sends. `None` until it has its table.
pub fn enforcement(known: &Known, settings: &Settings, gate: PortRef) -> Option<(bool, bool)> {
    use PartitionEnforcement::{Both, Inbound, Outbound};
    let is_on = is_filter(known, settings, gate) && !known.unenforceable.contains(&gate);
    let is_in = |directions: [PartitionEnforcement; 2]| is_on && directions.contains(&settings.part_enforce);
    (!known.unkeyed.contains(&gate)).then(|| (is_in([Both, Inbound]), is_in([Both, Outbound])))
}

pub fn is_filter(known: &Known, settings: &Settings, gate: PortRef) -> bool {
    let info = known.info(gate);
    let faces_end_port = match known.topology.peer(gate) {
        Some(far) => !known.is_switch(far),
        // A host that has stopped answering SMPs keeps its link, and must not keep its partitions that way.
        None => info.state() == PortState::Active && (info.enforces_inbound() || info.enforces_outbound()),
    };
    let is_wanted = !settings.no_partition_enforcement && settings.part_enforce != PartitionEnforcement::Off;
    is_wanted && faces_end_port && !known.is_end_port(gate) && known.pkey_slots(gate) > 0
}

/// A switch port's table is checked with that of the end port behind it, and with its switch's, in case that is silent.
fn doubt_filters(wire: &Wire<'_, impl Host>, known: &mut Known) {
    let mut gates = Vec::new();
    for &port in known.unkeyed.iter().filter(|&&port| known.is_end_port(port)) {
        if known.is_switch(port) {
            gates.extend(known.topology.node(port.node).external_ports().map(|number| port.node.port(number)));
        }
        gates.extend(known.topology.peer(port));
    }
    let (settings, mut ports) = (&wire.configuration.settings, std::mem::take(&mut known.unkeyed));
    ports.extend(gates);
    ports.retain(|&port| known.is_end_port(port) || is_filter(known, settings, port));
    known.unenforceable.retain(|gate| !ports.contains(gate));
    known.unkeyed = ports;
}

fn keys_of_port(wire: &Wire<'_, impl Host>, known: &Known, port: PortRef) -> PortKeys {
    let (port_guid, node_type) = (known.topology.port(port).guid, known.topology.node(port.node).info.node_type());
    keys_of(wire, Candidate { port_guid, node_type, is_manager: port == known.root })
}

fn keys_of(wire: &Wire<'_, impl Host>, candidate: Candidate) -> PortKeys {
    wire.configuration.policy.partitions.keys_of(candidate, wire.configuration.settings.allow_both_pkeys)
}

/// Reads the tables that are in doubt. Returns the ports whose tables were read whole.
async fn read_tables(wire: &Wire<'_, impl Host>, known: &mut Known) -> Vec<PortRef> {
    let mut tables: Tables = known.unkeyed.iter().map(|&port| (port, Vec::new())).collect();
    for (block, start) in (0..Known::MAX_PKEY_SLOTS).step_by(PKeyBlock::SLOTS).enumerate() {
        let longer = tables.iter().filter(|&(&port, keys)| keys.len() == start && start < known.pkey_slots(port));
        let ports: Vec<PortRef> = longer.map(|(&port, _)| port).collect();
        let read = |known: &Known, port| Query::get(port, known.pkey_modifier(port, block));
        wire.exchange(known, ports, read, |known, port, answer: Result<PKeyBlock, _>| match answer {
            Ok(contents) => {
                tables
                    .entry(port)
                    .or_default()
                    .extend(contents.keys().into_iter().take(known.pkey_slots(port) - start));
            }
            Err(failure) => note_failure(known, port, failure),
        })
        .await;
    }
    tables.retain(|&port, keys| keys.len() == known.pkey_slots(port));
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
            note_failure(known, port, failure);
        }
    })
    .await;
    for (port, table) in wanted {
        store(known, port, &table);
        finish(known, port);
    }
}

/// A switch that cannot filter is better used without, than left out with all its hosts.
fn note_failure(known: &mut Known, port: PortRef, failure: Failure) {
    match failure {
        Failure::Refused(status) if !known.is_end_port(port) => {
            warn!(
                "{} refuses its P_Key table with status {status}, and enforces no partitions",
                known.topology.name(port)
            );
            give_up_filter(known, port);
        }
        failure => known.failed(Target::Node(port), AttributeId::PKeyTable, failure),
    }
}

fn give_up_filter(known: &mut Known, gate: PortRef) {
    known.unenforceable.insert(gate);
    finish(known, gate);
}

fn finish(known: &mut Known, port: PortRef) {
    known.unkeyed.remove(&port);
    if !known.is_end_port(port) {
        known.unconfigured.insert(port);
    }
}

fn store(known: &mut Known, port: PortRef, keys: &[PKey]) {
    if *known.topology.port(port).pkeys != *in_use(keys) {
        known.topology.port_mut(port).pkeys = in_use(keys).into();
    }
}
