//! Reads NodeInfo, NodeDescription, SwitchInfo and PortInfo of the stale nodes.

use std::collections::BTreeMap;

use weft_fabric::PortRef;
use weft_mad::{AttributeId, NodeDescription, NodeInfo, PortInfo, PortInfoModifier, PortState, SwitchInfo};
use weft_subnet::FailureCause;

use super::Discovery;
use crate::Runtime;
use crate::dispatch::Failure;
use crate::sweep::model::{SubnetModel, Target};
use crate::sweep::smp_client::{SmpClient, SmpOp};
use crate::sweep_triggers::ReadDepth;

pub(crate) async fn read_nodes(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    discovery: &mut Discovery,
    nearest_ports: &BTreeMap<PortRef, ReadDepth>,
) {
    let at_least =
        |least: ReadDepth| nearest_ports.iter().filter(move |&(_, &depth)| depth >= least).map(|(&port, _)| port);
    let get = |_: &SubnetModel, port: PortRef| SmpOp::get(port, 0);

    let mut unidentified = Vec::new();
    for port in at_least(ReadDepth::Ports) {
        let was_identified = discovery.identified.remove(&port);
        if !was_identified {
            unidentified.push(port);
        }
    }
    client.send_required(model, unidentified, get, check_identity).await;

    // A node can work without a description, so a failed read is ignored. The audit asks again.
    let describe = |model: &mut SubnetModel, port: PortRef, answer: Result<NodeDescription, _>| {
        let node = model.topology.node(port.node);
        let description = answer.unwrap_or(node.description);
        let mapped_name = client.configuration.policy.node_names.0.get(&node.guid()).map(|it| NodeDescription::new(it));
        // Change the node only if it differs, or a heavy sweep would copy every node that a snapshot shares.
        if (description, mapped_name) != (node.description, node.mapped_name) {
            let node = model.topology.node_mut(port.node);
            node.description = description;
            node.mapped_name = mapped_name;
        }
    };
    client.send(model, at_least(ReadDepth::Full), |_, port| SmpOp::get(port, 0), describe).await;

    let switches: Vec<_> = at_least(ReadDepth::ChangeBit).filter(|&port| model.is_switch(port)).collect();
    client
        .send_required(
            model,
            switches,
            |_, port| SmpOp::get(port, 0),
            |model, port, info| {
                handle_switch_info(model, port, info, nearest_ports[&port]);
            },
        )
        .await;

    // Clear PortStateChange before the ports are read, so that a change from here on sets it again.
    let switches: Vec<_> = at_least(ReadDepth::Ports).filter(|&port| model.is_switch(port)).collect();
    let ours: Vec<_> = switches.iter().copied().filter(|port| !model.unclaimed.contains(&port.node)).collect();
    clear_port_state_change(client, model, ours).await;

    // The end port comes first, because it tells whether to ask for extended speeds.
    let end_ports = nearest_ports.iter().filter(|&(&port, &depth)| depth >= ReadDepth::Ports || !model.is_switch(port));
    let end_ports: Vec<_> = end_ports.map(|(&port, _)| (port, model.likely_modifier(port))).collect();
    let mut on_reply = |model: &mut SubnetModel, port: PortRef, info: PortInfo| {
        handle_port_info(model, discovery, port, info, nearest_ports[&model.topology.end_port_of(port)]);
    };
    let read = |_: &SubnetModel, (port, asked): (PortRef, PortInfoModifier)| SmpOp::get(port, asked.bits());
    client
        .send(model, end_ports.iter().copied(), read, |model, (port, asked), answer| match answer {
            Ok(info) => on_reply(model, port, info),
            Err(Failure::Refused(_)) if asked != model.port_info_modifier(port) => {}
            Err(failure) => model.handle_smp_failure(Target::Node(port), AttributeId::PortInfo, failure),
        })
        .await;
    model.note_hca_types(end_ports.iter().map(|&(port, _)| port));
    let asked_wrongly = end_ports.iter().filter(|&&(port, asked)| asked != model.port_info_modifier(port));
    let mut ports: Vec<_> = asked_wrongly.map(|&(port, _)| port).collect();
    for switch in switches {
        ports.extend(model.topology.node(switch.node).external_ports().map(|number| switch.node.port(number)));
    }
    client.send_required(model, ports, SmpOp::get_port_info, &mut on_reply).await;

    for (&port, &depth) in nearest_ports {
        if model.stale_ports.contains_key(&port) {
            model.mark_stale(port, depth);
        } else {
            model.unread.remove(&port);
        }
        if depth == ReadDepth::Full {
            model.pkeys_due.insert(port);
            model.needs_writes = true;
        }
    }
}

/// Clears PortStateChange on those of `switches` where we saw it set.
pub(crate) async fn clear_port_state_change(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    mut switches: Vec<PortRef>,
) {
    switches.retain(|port| model.topology.node(port.node).switch_info.port_state_change());
    let clear = |model: &SubnetModel, port: PortRef| {
        let mut info = model.topology.node(port.node).switch_info;
        SmpOp::set(port, 0, *info.unchanged().set_port_state_change(true))
    };
    client
        .send_required(model, switches, clear, |model, port, info| {
            model.topology.node_mut(port.node).switch_info = info
        })
        .await;
}

fn check_identity(model: &mut SubnetModel, port: PortRef, info: NodeInfo) {
    let expected = model.topology.node(port.node).info;
    if info.node_guid() != expected.node_guid() || info.port_guid() != model.topology.port(port).guid {
        model.record_node_failure(port, FailureCause::IdentityChanged);
    } else if info.system_image_guid() != expected.system_image_guid() {
        model.topology.node_mut(port.node).info.set_system_image_guid(info.system_image_guid());
    }
}

fn handle_switch_info(model: &mut SubnetModel, port: PortRef, info: SwitchInfo, depth: ReadDepth) {
    let node = model.topology.node(port.node);
    if info.top_in_force() != node.switch_info.top_in_force() {
        model.tables.forget(node.guid());
        model.needs_writes = true;
        if depth == ReadDepth::ChangeBit {
            model.mark_stale(port, ReadDepth::Ports);
        }
    }
    if info.port_state_change() {
        model.failures.retry_soon(port.node);
        if depth == ReadDepth::ChangeBit {
            model.mark_stale(port, ReadDepth::Ports);
        }
    }
    if model.topology.node(port.node).switch_info != info {
        model.topology.node_mut(port.node).switch_info = info;
    }
}

fn handle_port_info(
    model: &mut SubnetModel,
    discovery: &mut Discovery,
    port: PortRef,
    info: PortInfo,
    depth: ReadDepth,
) {
    let before = *model.info(port);
    model.note_link_state(port, info.state());
    model.store_info(port, info);
    let has_drifted = parameters(&before) != parameters(model.info(port));
    model.needs_writes |= has_drifted || info.state() != before.state();

    let is_end_port = model.is_end_port(port);
    if is_end_port && model.has_sm(port) {
        model.stale_sms.insert(port);
    }
    // A port with another LID may have rebooted, and lost its P_Keys.
    if is_end_port && info.lid() != before.lid() {
        model.pkeys_due.insert(port);
    }
    if model.is_in_use(port) && (has_drifted || depth == ReadDepth::Full || info.state() == PortState::Init) {
        model.port_info_due.insert(port);
    }
    if info.state() == PortState::Init {
        model.forget_vl_tables(port);
    }
    if info.state() == PortState::Init && !model.is_switch(port) {
        model.reregister_due.insert(port);
    }
    // If an HCA port has been reset, the switch port that faces it has changed too.
    let was_reset = is_end_port && depth < ReadDepth::Full && info.state() < before.state();
    if was_reset && let Some(egress_port) = model.topology.peer(port) {
        model.mark_stale(egress_port, ReadDepth::Ports);
    }
    if !model.is_egress_port(port) {
        return;
    }
    if !info.state().is_up() {
        model.remove_link(port);
        model.failures.clear(port);
        model.unprobed.remove(&port);
        return;
    }
    if info.state() < before.state() {
        discovery.confirmed.remove(&port);
    }
    // A cable cannot be moved without its ports passing through Init, and only we raise them from there.
    let is_trusted =
        model.topology.peer(port).is_some() && info.state() == PortState::Active && depth < ReadDepth::Full;
    if !is_trusted && !discovery.confirmed.contains(&port) && !model.failures.is_failed_link(port) {
        model.unprobed.insert(port);
    }
}

/// The fields that we write, apart from the state.
fn parameters(info: &PortInfo) -> impl PartialEq + use<> {
    let address = (info.lid(), info.lmc(), info.master_sm_lid(), info.master_sm_sl(), info.subnet_prefix());
    let link = (info.neighbor_mtu(), info.operational_vls(), info.head_of_queue_life(), info.vl_stall_count());
    let keys = (info.m_key(), info.m_key_protection(), info.m_key_lease_period());
    let policy = (info.enforces_inbound(), info.enforces_outbound(), info.vl_high_limit());
    (address, link, keys, policy, info.subnet_timeout(), info.local_phy_errors(), info.overrun_errors())
}
