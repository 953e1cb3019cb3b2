//! Reads the P_Keys that another master has given to end ports.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_config::PortKeys;
use weft_fabric::PortRef;
use weft_mad::{AttributeId, Guid, Lid, PKey, PortInfo};

use super::subnet_settings;
use crate::Host;
use crate::dispatch::Failure;
use crate::fabric_policy::{FabricPolicy, FoundTable};
use crate::sweep::program::{is_enforcing, read_tables};
use crate::sweep::model::Known;
use crate::sweep::smp_client::{Target, Wire};

/// Gives `policy` the tables of these ports. Returns every port whose table was read, switch ports included.
pub async fn note_tables(
    wire: &Wire<'_, impl Host>,
    known: &mut Known,
    policy: &mut FabricPolicy,
    end_ports: &[PortRef],
    master_lid: Option<Lid>,
) -> BTreeSet<PortRef> {
    let mut end_ports = Vec::from_iter(end_ports.iter().copied().filter(|&port| known.pkey_slots(port) > 0));
    let ports = end_ports.iter().flat_map(|&port| [Some(port), filter_of(known, port)]).flatten().collect();
    // A master must not write to a port that it could not read. A standby reads it again in its next round.
    let fail = |known: &mut Known, port, attribute, failure| {
        if wire.epoch.is_some() {
            known.failed(Target::Node(port), attribute, failure);
        }
    };
    let read =
        read_tables(wire, known, ports, |known, port, failure| fail(known, port, AttributeId::PKeyTable, failure));
    let mut read = BTreeSet::from_iter(read.await);
    for &port in &end_ports {
        if filter_of(known, port).is_some_and(|filter| !read.contains(&filter)) && read.remove(&port) {
            fail(known, port, AttributeId::PKeyTable, Failure::NoAnswer);
        }
    }
    end_ports.retain(|port| read.contains(port));

    // Most ports hold the same keys, which they share.
    let mut kinds = BTreeSet::<Arc<PortKeys>>::new();
    let mut tables = BTreeMap::new();
    for port in end_ports {
        let keys = Arc::new(keys_in_force(known, port));
        kinds.insert(keys.clone());
        let held = known.topology.port(port).pkeys.iter().filter(|key| key.partition() != 0).count();
        let is_master = Some(known.info(port).lid()) == master_lid;
        let table = FoundTable {
            keys: kinds.get(&keys).cloned().unwrap_or(keys),
            node_type: known.topology.node(port.node).info.node_type(),
            has_sm: known.has_manager(port) || is_master,
            is_master,
            is_full: held >= known.pkey_slots(port),
        };
        tables.insert(port, table);
    }

    // A node that has just rebooted holds the full default key, which no master gave it.
    if tables.iter().any(|(&port, table)| policy.is_surprising(guid(known, port), table)) {
        let ports: Vec<PortRef> = tables.keys().copied().collect();
        wire.exchange(known, ports, Known::get_port_info, |known, port, answer: Result<PortInfo, _>| {
            let before = known.info(port);
            if !answer.is_ok_and(|info| (info.lid(), info.state()) == (before.lid(), before.state())) {
                tables.remove(&port);
                read.remove(&port);
                if let Err(failure) = answer {
                    fail(known, port, AttributeId::PortInfo, failure);
                }
            }
        })
        .await;
    }
    policy.note_tables(tables.into_iter().map(|(port, table)| (guid(known, port), table)).collect());
    read
}

fn guid(known: &Known, port: PortRef) -> Guid {
    known.topology.port(port).guid
}

/// The switch port that checks this host's packets, if it does.
fn filter_of(known: &Known, end_port: PortRef) -> Option<PortRef> {
    let checks = |&port: &PortRef| known.is_switch(port) && known.pkey_slots(port) > 0 && is_enforcing(known, port);
    known.topology.peer(end_port).filter(checks)
}

/// A host can claim any table, so the switch port before it decides what it is a member of.
fn keys_in_force(known: &Known, end_port: PortRef) -> PortKeys {
    let claimed = &known.topology.port(end_port).pkeys;
    let granted = &known.topology.port(filter_of(known, end_port).unwrap_or(end_port)).pkeys;
    // A switch port needs no limited key beside the full one, though a host may hold both.
    let twins = claimed.iter().filter(|key| claimed.contains(&key.as_full()) && granted.contains(&key.as_full()));
    let mut keys: BTreeSet<PKey> = granted.iter().chain(twins).copied().filter(|key| key.partition() != 0).collect();
    // While the link was down, another host may have taken the place of the one that the switch port was set for.
    if !subnet_settings::is_running(known, end_port) {
        keys.retain(|key| claimed.contains(key));
    }
    let first = claimed.first().copied().filter(|key| keys.contains(key) && key.as_full() != PKey::DEFAULT_FULL);
    PortKeys { keys: keys.into_iter().collect(), first }
}
