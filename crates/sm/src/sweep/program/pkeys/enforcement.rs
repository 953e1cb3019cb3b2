//! The switch ports that check the P_Keys of a host's packets.

use weft_config::{PartitionEnforcement, Settings};
use weft_fabric::PortRef;
use weft_mad::PKey;

use super::keys_of;
use crate::Host;
use crate::sweep::model::Known;
use crate::sweep::smp_client::Wire;

pub fn is_wanted(settings: &Settings) -> bool {
    !settings.no_partition_enforcement && settings.part_enforce != PartitionEnforcement::Off
}

/// A host that has stopped answering SMPs keeps its link, and must not keep its partitions that way.
pub fn is_filter(known: &Known, settings: &Settings, gate: PortRef) -> bool {
    let faces_host = known.topology.peer(gate).is_some_and(|far| !known.is_switch(far)) || known.faces_lost_host(gate);
    is_wanted(settings) && faces_host && !known.is_end_port(gate) && known.pkey_slots(gate) > 0
}

pub fn is_enforcing(known: &Known, gate: PortRef) -> bool {
    known.info(gate).enforces_inbound() || known.info(gate).enforces_outbound()
}

/// Whether a switch port is to check what it receives, and what it sends. `None` until it has its table.
pub fn enforcement(known: &Known, settings: &Settings, gate: PortRef) -> Option<(bool, bool)> {
    use PartitionEnforcement::{Both, Inbound, Outbound};
    let is_on = is_filter(known, settings, gate) && !known.unenforceable.contains(&gate);
    let is_in = |directions: [PartitionEnforcement; 2]| is_on && directions.contains(&settings.part_enforce);
    (!known.unkeyed.contains(&gate)).then(|| (is_in([Both, Inbound]), is_in([Both, Outbound])))
}

/// A switch port's table is checked with that of the end port behind it, and with its switch's, in case that is silent.
pub fn doubt(wire: &Wire<'_, impl Host>, known: &mut Known) {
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
    known.unkeyed = ports;
}

/// Nothing confirms who is there now, so it can only lose rights.
pub fn keys_of_lost_host(wire: &Wire<'_, impl Host>, known: &Known, gate: PortRef) -> Vec<PKey> {
    let held = known.topology.port(gate).pkeys.iter().copied();
    let Some(granted) = known.lost_hosts.get(&gate).map(|&host| keys_of(&wire.configuration, host).keys) else {
        let partitions = &wire.configuration.policy.partitions;
        let has_no_file = partitions.is_open() || partitions.is_inherited();
        return held.filter(|&key| has_no_file || partitions.service_level(key).is_some()).collect();
    };
    if !is_enforcing(known, gate) {
        return granted;
    }
    let lesser = |key: PKey| {
        let most = granted.iter().copied().filter(|it| it.partition() == key.partition()).max()?;
        Some(most.min(key))
    };
    held.filter_map(lesser).collect()
}

/// Returns whether that is news. The audit tries again.
pub fn give_up(wire: &Wire<'_, impl Host>, known: &mut Known, gate: PortRef) -> bool {
    let is_news = known.unenforceable.insert(gate);
    finish(wire, known, gate);
    is_news
}

/// The table of this port, of whichever kind, needs no more work.
pub fn finish(wire: &Wire<'_, impl Host>, known: &mut Known, port: PortRef) {
    known.unkeyed.remove(&port);
    let present = (known.info(port).enforces_inbound(), known.info(port).enforces_outbound());
    if !known.is_end_port(port) && enforcement(known, &wire.configuration.settings, port) != Some(present) {
        known.unconfigured.insert(port);
    }
}
