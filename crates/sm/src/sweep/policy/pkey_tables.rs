//! Reads the P_Keys that another master has given to end ports.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tracing::warn;
use weft_config::PortPKeys;
use weft_fabric::PortRef;
use weft_fabric::VirtualPort;
use weft_mad::{AttributeId, Guid, Lid, PKey, PKeyBlock, PortInfo};
use weft_subnet::SaLink;
use weft_text::counted;

use super::subnet_settings;
use crate::Runtime;
use crate::dispatch::Failure;
use crate::fabric_policy::{FabricPolicy, FoundTable};
use crate::sweep::model::{BlockIndex, BlockRef};
use crate::sweep::program::read_active_vports;
use crate::sweep::program::tables;
use crate::sweep::smp_client::{SmpClient, SmpOp, SweepIo};
use crate::sweep::state::{SweepState, Target};

/// Gives `policy` the tables of these ports. Returns every port whose table was read, switch ports included.
pub(crate) async fn read_pkeys_in_force(
    client: &SmpClient<'_, impl Runtime>,
    state: &mut SweepState,
    policy: &mut FabricPolicy,
    end_ports: &[PortRef],
    master_lid: Option<Lid>,
) -> BTreeSet<PortRef> {
    let mut end_ports = Vec::from_iter(end_ports.iter().copied().filter(|&port| state.pkey_slots(port) > 0));
    let mut read = read_tables(client, state, &end_ports).await;
    end_ports.retain(|port| read.contains(port));

    let tenants = client.runtime().tenants(state.topology());
    let found_keys = |state: &SweepState, policy: &FabricPolicy, port| {
        policy.keys_without_tenants(state.candidate(port), keys_in_force(state, port), &tenants)
    };
    // Most ports hold the same keys, so they share one copy.
    let mut holders = BTreeMap::<Arc<PortPKeys>, usize>::new();
    let mut tables = BTreeMap::new();
    for port in end_ports {
        let entry = holders.entry(Arc::new(found_keys(state, policy, port)));
        let keys = entry.key().clone();
        *entry.or_default() += 1;
        let held = state.topology().port(port).pkeys.iter().filter(|key| key.partition() != 0).count();
        let is_master = Some(state.info(port).lid()) == master_lid;
        let table = FoundTable {
            keys,
            node_type: state.topology().node(port.node).info.node_type(),
            has_sm: state.has_sm(port) || is_master,
            is_master,
            is_full: held >= state.pkey_slots(port),
        };
        tables.insert(port, table);
    }

    // A garbled reply gives keys that no other port has, and that a second reading does not repeat.
    let is_doubtful = |(&port, table): (&PortRef, &FoundTable)| {
        (holders[&table.keys] == 1 && policy.is_unexpected_table(guid(state, port), table)).then_some(port)
    };
    let doubtful = Vec::from_iter(tables.iter().filter_map(is_doubtful));
    let reread = read_tables(client, state, &doubtful).await;
    for port in doubtful {
        if !reread.contains(&port) || *tables[&port].keys != found_keys(state, policy, port) {
            tables.remove(&port);
            read.remove(&port);
            fail(client, state, port, AttributeId::PKeyTable, Failure::NoAnswer);
        }
    }

    // A node that has just rebooted holds the full default key, which no master gave it. PortInfo shows the reboot.
    if tables.iter().any(|(&port, table)| policy.is_unexpected_table(guid(state, port), table)) {
        let ports: Vec<PortRef> = tables.keys().copied().collect();
        client
            .send(state, ports, SmpOp::get_port_info, |state, port, answer: Result<PortInfo, _>| {
                let before = state.info(port);
                if !answer.is_ok_and(|info| (info.lid(), info.state()) == (before.lid(), before.state())) {
                    tables.remove(&port);
                    state.model.forget_table::<PKeyBlock>(port);
                    read.remove(&port);
                    if let Err(failure) = answer {
                        fail(client, state, port, AttributeId::PortInfo, failure);
                    }
                }
            })
            .await;
    }
    policy.note_tables(tables.into_iter().map(|(port, table)| (guid(state, port), table)).collect());
    read
}

/// Takes the tenants' members from these running ports. Another master may have changed them without this SM.
pub(crate) async fn read_tenants_in_force(
    client: &SmpClient<'_, impl Runtime>,
    state: &mut SweepState,
    policy: &FabricPolicy,
    running: &[PortRef],
) {
    let partitions = policy.partitions_with(&state.tenants);
    if partitions.tenants().next().is_none() {
        return;
    }
    let running = Vec::from_iter(running.iter().copied().filter(|&port| state.pkey_slots(port) > 0));
    let differences = async |state: &mut SweepState| {
        let found = read_keys_in_force(client, state, &running).await;
        let records = policy.partitions_with(&state.tenants).records_as_found(&found);
        (records, found)
    };
    let (mut records, found) = differences(state).await;
    let partitions = policy.partitions_with(&state.tenants);
    if records.is_empty() {
        let lacks_key = |(&guid, held): (&Guid, &PortPKeys)| {
            partitions.tenants.of_port(guid).next().is_some()
                && !held.keys.iter().any(|&it| partitions.is_tenant_key(it))
        };
        if found.iter().any(lacks_key) {
            warn!(target: "system", "The former master left no tenant on the fabric. The stored tenants apply again");
        }
        return;
    }
    // A garbled reply must not change a tenant.
    let (repeated, _) = differences(state).await;
    records.retain(|record| repeated.contains(record));
    let changed = counted(records.len(), "partition");
    warn!(target: "system", "Keeping the members that a former master gave {changed}, which differ from the stored ones");
    client.runtime().merge_tenants(records);
    state.tenants = client.runtime().tenants(state.topology());
}

/// The keys of those of these ports that answer, and of their virtual ports.
async fn read_keys_in_force(
    client: &SmpClient<'_, impl Runtime>,
    state: &mut SweepState,
    end_ports: &[PortRef],
) -> BTreeMap<Guid, PortPKeys> {
    let read = read_tables(client, state, end_ports).await;
    let read = Vec::from_iter(end_ports.iter().copied().filter(|port| read.contains(port)));
    let vports = read_active_vports(client, state, &read).await;
    let of_vport = |(port, vport): (PortRef, VirtualPort)| {
        let granted = enforcing_port_of(state, port).map(|switch_port| &state.topology().port(switch_port).pkeys);
        let is_granted = |key: &PKey| granted.is_none_or(|it| it.contains(key) || it.contains(&key.as_full()));
        let keys = Vec::from_iter(vport.pkeys.iter().copied().filter(|key| key.partition() != 0).filter(is_granted));
        let first = vport.pkeys.first().copied().filter(|key| keys.contains(key));
        (vport.guid(), PortPKeys { keys, first })
    };
    // A physical port comes last, and so wins over a virtual port that claims its GUID.
    let of_ports = read.iter().map(|&port| (guid(state, port), keys_in_force(state, port)));
    vports.into_iter().map(of_vport).chain(of_ports).collect()
}

/// Gives `policy` what the master's SA has said of its groups.
pub(crate) fn note_groups(client: &SmpClient<'_, impl Runtime>, state: &SweepState, policy: &mut FabricPolicy) {
    let runtime = client.runtime();
    let groups = policy.groups_without_tenants(runtime.sa_link().master_groups(), &runtime.tenants(state.topology()));
    policy.note_groups(groups);
}

/// Reads the tables of end ports and of the switch ports that enforce for them. Returns the ports that were read. An end
/// port counts only together with its switch port.
async fn read_tables(
    client: &SmpClient<'_, impl Runtime>,
    state: &mut SweepState,
    end_ports: &[PortRef],
) -> BTreeSet<PortRef> {
    let mut read: BTreeSet<PortRef> =
        end_ports.iter().flat_map(|&port| [Some(port), enforcing_port_of(state, port)]).flatten().collect();
    let blocks_of =
        |&port| (0..state.pkey_block_count(port)).map(move |index| BlockRef { index: BlockIndex(index), port });
    let blocks = read.iter().flat_map(blocks_of).collect();
    tables::read::<PKeyBlock>(client, state, blocks, |state, port, failure| {
        read.remove(&port);
        fail(client, state, port, AttributeId::PKeyTable, failure);
    })
    .await;
    for &port in end_ports {
        let misses_switch_port = enforcing_port_of(state, port).is_some_and(|switch_port| !read.contains(&switch_port));
        if misses_switch_port && read.contains(&port) {
            read.remove(&port);
            fail(client, state, port, AttributeId::PKeyTable, Failure::NoAnswer);
        }
    }
    read
}

/// A master must not write to a port that it could not read. A standby reads it again in its next round.
fn fail(
    client: &SmpClient<'_, impl Runtime>,
    state: &mut SweepState,
    port: PortRef,
    attribute: AttributeId,
    failure: Failure,
) {
    if client.epoch.is_some() {
        state.handle_smp_failure(Target::Node(port), attribute, failure);
    }
}

/// Reads a standby's own table, as far as the default partition's key. The standby needs that key's index to reach the
/// master's SA.
pub(crate) async fn read_own_pkeys(client: &SmpClient<'_, impl Runtime>, state: &mut SweepState) {
    let port = state.own_port();
    for index in (0..state.pkey_block_count(port)).map(BlockIndex) {
        let at = BlockRef { index, port };
        tables::try_read::<PKeyBlock>(client, state, &[at]).await;
        let has_default = |block: PKeyBlock| block.keys().iter().any(|key| key.as_full() == PKey::DEFAULT_FULL);
        if state.held(at).is_none_or(has_default) {
            return;
        }
    }
}

fn guid(state: &SweepState, port: PortRef) -> Guid {
    state.topology().port(port).guid
}

/// The switch port that enforces partitions for this HCA port, if any.
fn enforcing_port_of(state: &SweepState, end_port: PortRef) -> Option<PortRef> {
    let checks = |&port: &PortRef| state.is_switch(port) && state.pkey_slots(port) > 0 && state.is_enforcing(port);
    state.topology().peer(end_port).filter(checks)
}

/// An HCA can claim any table, so the switch port that faces it decides which partitions it is a member of.
fn keys_in_force(state: &SweepState, end_port: PortRef) -> PortPKeys {
    let claimed = &state.topology().port(end_port).pkeys;
    let granted = &state.topology().port(enforcing_port_of(state, end_port).unwrap_or(end_port)).pkeys;
    // A switch port needs no limited key beside the full one, though an HCA may hold both.
    let twins = claimed.iter().filter(|key| claimed.contains(&key.as_full()) && granted.contains(&key.as_full()));
    let mut keys: BTreeSet<PKey> = granted.iter().chain(twins).copied().filter(|key| key.partition() != 0).collect();
    // While the link was down, another HCA may have replaced the one that the switch port was set up for.
    // A switch port also has the keys of the HCA's virtual ports.
    if !subnet_settings::is_running(state, end_port) || state.may_have_vports(end_port) {
        keys.retain(|key| claimed.contains(key));
    }
    let first = claimed.first().copied().filter(|key| keys.contains(key) && key.as_full() != PKey::DEFAULT_FULL);
    PortPKeys { keys: keys.into_iter().collect(), first }
}
