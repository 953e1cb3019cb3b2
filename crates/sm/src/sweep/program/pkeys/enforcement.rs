//! Partition enforcement: decides which switch ports check the P_Keys of an HCA's packets, and in which directions.

use weft_config::{PartitionEnforcement, Settings};
use weft_fabric::PortRef;
use weft_mad::PKey;

use super::keys_of;
use crate::Runtime;
use crate::sweep::model::SubnetModel;
use crate::sweep::smp_client::SmpClient;

pub(crate) fn is_wanted(settings: &Settings) -> bool {
    !settings.no_partition_enforcement && settings.part_enforce != PartitionEnforcement::Off
}

/// Whether this switch port should enforce partitions. That includes a port whose HCA has stopped answering SMPs: the
/// HCA still has its link, and must not keep its partitions by staying silent.
pub(crate) fn should_enforce(model: &SubnetModel, settings: &Settings, switch_port: PortRef) -> bool {
    let faces_hca =
        model.topology.peer(switch_port).is_some_and(|far| !model.is_switch(far)) || model.faces_lost_hca(switch_port);
    is_wanted(settings) && faces_hca && !model.is_end_port(switch_port) && model.pkey_slots(switch_port) > 0
}

pub(crate) fn is_enforcing(model: &SubnetModel, switch_port: PortRef) -> bool {
    model.info(switch_port).enforces_inbound() || model.info(switch_port).enforces_outbound()
}

/// Whether a switch port should enforce inbound, and outbound. `None` until the port has its P_Key table.
pub(crate) fn wanted_enforcement(
    model: &SubnetModel,
    settings: &Settings,
    switch_port: PortRef,
) -> Option<(bool, bool)> {
    use PartitionEnforcement::{Both, Inbound, Outbound};
    let is_on = should_enforce(model, settings, switch_port) && !model.unenforceable.contains(&switch_port);
    let is_in = |directions: [PartitionEnforcement; 2]| is_on && directions.contains(&settings.part_enforce);
    (!model.pkeys_due.contains(&switch_port)).then(|| (is_in([Both, Inbound]), is_in([Both, Outbound])))
}

/// Adds switch ports to the P_Key tables that are due. A switch port is checked together with the end port behind it,
/// and also together with its switch's port 0, in case that end port does not answer.
pub(crate) fn add_due_switch_ports(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel) {
    let mut switch_ports = Vec::new();
    for &port in model.pkeys_due.iter().filter(|&&port| model.is_end_port(port)) {
        if model.is_switch(port) {
            switch_ports.extend(model.topology.node(port.node).external_ports().map(|number| port.node.port(number)));
        }
        switch_ports.extend(model.topology.peer(port));
    }
    let settings = &client.configuration.settings;
    let mut ports = std::mem::take(&mut model.pkeys_due);
    ports.extend(switch_ports);
    ports.retain(|&port| model.is_end_port(port) || should_enforce(model, settings, port));
    model.pkeys_due = ports;
}

/// The keys for a switch port whose HCA no longer answers. Nothing confirms who is there, so rights can only shrink.
pub(crate) fn keys_of_lost_hca(
    client: &SmpClient<'_, impl Runtime>,
    model: &SubnetModel,
    switch_port: PortRef,
) -> Vec<PKey> {
    let held = model.topology.port(switch_port).pkeys.iter().copied();
    let Some(granted) =
        model.lost_hcas.get(&switch_port).map(|&hca_port| keys_of(&client.configuration, hca_port).keys)
    else {
        let partitions = &client.configuration.policy.partitions;
        let has_no_file = partitions.is_open() || partitions.is_inherited();
        return held.filter(|&key| has_no_file || partitions.sl(key).is_some()).collect();
    };
    if !is_enforcing(model, switch_port) {
        return granted;
    }
    let lesser = |key: PKey| {
        let most = granted.iter().copied().filter(|it| it.partition() == key.partition()).max()?;
        Some(most.min(key))
    };
    held.filter_map(lesser).collect()
}

/// Stops enforcing on a switch port until the audit tries again. Returns whether the port was not given up already.
pub(crate) fn give_up(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel, switch_port: PortRef) -> bool {
    let has_changed = model.unenforceable.insert(switch_port);
    finish(client, model, switch_port);
    has_changed
}

/// Marks the P_Key table of any port as done. A switch port then gets a PortInfo write if its enforcement must change.
pub(crate) fn finish(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel, port: PortRef) {
    model.pkeys_due.remove(&port);
    let present = (model.info(port).enforces_inbound(), model.info(port).enforces_outbound());
    if !model.is_end_port(port) && wanted_enforcement(model, &client.configuration.settings, port) != Some(present) {
        model.port_info_due.insert(port);
    }
}
