//! Reads the P_Keys that another master has given to end ports.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_config::PortPKeys;
use weft_fabric::PortRef;
use weft_mad::{AttributeId, Guid, Lid, PKey, PortInfo};

use super::subnet_settings;
use crate::Runtime;
use crate::dispatch::Failure;
use crate::fabric_policy::{FabricPolicy, FoundTable};
use crate::sweep::model::{SubnetModel, Target};
use crate::sweep::program::{is_enforcing, read_pkey_tables};
use crate::sweep::smp_client::{SmpClient, SmpOp};

/// Gives `policy` the tables of these ports. Returns every port whose table was read, switch ports included.
pub(crate) async fn read_pkeys_in_force(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    policy: &mut FabricPolicy,
    end_ports: &[PortRef],
    master_lid: Option<Lid>,
) -> BTreeSet<PortRef> {
    let mut end_ports = Vec::from_iter(end_ports.iter().copied().filter(|&port| model.pkey_slots(port) > 0));
    let ports = end_ports.iter().flat_map(|&port| [Some(port), enforcing_port_of(model, port)]).flatten().collect();
    // A master must not write to a port that it could not read. A standby reads it again in its next round.
    let fail = |model: &mut SubnetModel, port, attribute, failure| {
        if client.epoch.is_some() {
            model.handle_smp_failure(Target::Node(port), attribute, failure);
        }
    };
    let read = read_pkey_tables(client, model, ports, |model, port, failure| {
        fail(model, port, AttributeId::PKeyTable, failure)
    });
    let mut read = BTreeSet::from_iter(read.await);
    for &port in &end_ports {
        let misses_switch_port = enforcing_port_of(model, port).is_some_and(|switch_port| !read.contains(&switch_port));
        if misses_switch_port && read.contains(&port) {
            read.remove(&port);
            fail(model, port, AttributeId::PKeyTable, Failure::NoAnswer);
        }
    }
    end_ports.retain(|port| read.contains(port));

    // Most ports hold the same keys, so they share one copy.
    let mut kinds = BTreeSet::<Arc<PortPKeys>>::new();
    let mut tables = BTreeMap::new();
    for port in end_ports {
        let keys = Arc::new(keys_in_force(model, port));
        kinds.insert(keys.clone());
        let held = model.topology.port(port).pkeys.iter().filter(|key| key.partition() != 0).count();
        let is_master = Some(model.info(port).lid()) == master_lid;
        let table = FoundTable {
            keys: kinds.get(&keys).cloned().unwrap_or(keys),
            node_type: model.topology.node(port.node).info.node_type(),
            has_sm: model.has_sm(port) || is_master,
            is_master,
            is_full: held >= model.pkey_slots(port),
        };
        tables.insert(port, table);
    }

    // A node that has just rebooted holds the full default key, which no master gave it. PortInfo shows the reboot.
    if tables.iter().any(|(&port, table)| policy.is_unexpected_table(guid(model, port), table)) {
        let ports: Vec<PortRef> = tables.keys().copied().collect();
        client
            .send(model, ports, SmpOp::get_port_info, |model, port, answer: Result<PortInfo, _>| {
                let before = model.info(port);
                if !answer.is_ok_and(|info| (info.lid(), info.state()) == (before.lid(), before.state())) {
                    tables.remove(&port);
                    read.remove(&port);
                    if let Err(failure) = answer {
                        fail(model, port, AttributeId::PortInfo, failure);
                    }
                }
            })
            .await;
    }
    policy.note_tables(tables.into_iter().map(|(port, table)| (guid(model, port), table)).collect());
    read
}

fn guid(model: &SubnetModel, port: PortRef) -> Guid {
    model.topology.port(port).guid
}

/// The switch port that enforces partitions for this HCA port, if any.
fn enforcing_port_of(model: &SubnetModel, end_port: PortRef) -> Option<PortRef> {
    let checks = |&port: &PortRef| model.is_switch(port) && model.pkey_slots(port) > 0 && is_enforcing(model, port);
    model.topology.peer(end_port).filter(checks)
}

/// An HCA can claim any table, so the switch port that faces it decides which partitions it is a member of.
fn keys_in_force(model: &SubnetModel, end_port: PortRef) -> PortPKeys {
    let claimed = &model.topology.port(end_port).pkeys;
    let granted = &model.topology.port(enforcing_port_of(model, end_port).unwrap_or(end_port)).pkeys;
    // A switch port needs no limited key beside the full one, though an HCA may hold both.
    let twins = claimed.iter().filter(|key| claimed.contains(&key.as_full()) && granted.contains(&key.as_full()));
    let mut keys: BTreeSet<PKey> = granted.iter().chain(twins).copied().filter(|key| key.partition() != 0).collect();
    // While the link was down, another HCA may have replaced the one that the switch port was set up for.
    if !subnet_settings::is_running(model, end_port) {
        keys.retain(|key| claimed.contains(key));
    }
    let first = claimed.first().copied().filter(|key| keys.contains(key) && key.as_full() != PKey::DEFAULT_FULL);
    PortPKeys { keys: keys.into_iter().collect(), first }
}
