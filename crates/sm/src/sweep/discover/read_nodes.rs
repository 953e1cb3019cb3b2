//! Reads NodeInfo, NodeDescription, SwitchInfo and PortInfo of the stale nodes.

use std::collections::BTreeMap;

use weft_fabric::PortRef;
use weft_mad::{AttributeId, NodeDescription, NodeInfo, PortInfo, PortInfoModifier, PortState, SwitchInfo};
use weft_subnet::FailureCause;

use super::Discovery;
use crate::Runtime;
use crate::dispatch::Failure;
use crate::sweep::smp_client::{SmpClient, SmpOp, SweepIo};
use crate::sweep::state::{SweepState, Target, Task};
use crate::sweep_triggers::ReadDepth;

pub(crate) async fn read_nodes(
    client: &SmpClient<'_, impl Runtime>,
    state: &mut SweepState,
    discovery: &mut Discovery,
    nearest_ports: &BTreeMap<PortRef, ReadDepth>,
) {
    let at_least =
        |least: ReadDepth| nearest_ports.iter().filter(move |&(_, &depth)| depth >= least).map(|(&port, _)| port);
    let get = |_: &SweepState, port: PortRef| SmpOp::get(port, 0);

    let mut unidentified = Vec::new();
    for port in at_least(ReadDepth::Ports) {
        let was_identified = discovery.identified.remove(&port);
        if !was_identified {
            unidentified.push(port);
        }
    }
    client.send_required(state, unidentified, get, check_identity).await;

    // A node can work without a description, so a failed read is ignored. The audit asks again.
    let describe = |state: &mut SweepState, port: PortRef, answer: Result<NodeDescription, _>| {
        state.store_description(port.node, answer.unwrap_or(state.topology().node(port.node).description));
    };
    client.send(state, at_least(ReadDepth::Full), |_, port| SmpOp::get(port, 0), describe).await;

    let switches: Vec<_> = at_least(ReadDepth::ChangeBit).filter(|&port| state.is_switch(port)).collect();
    client
        .send_required(
            state,
            switches,
            |_, port| SmpOp::get(port, 0),
            |state, port, info| {
                handle_switch_info(state, port, info, nearest_ports[&port]);
            },
        )
        .await;

    // Clear PortStateChange before the ports are read, so that a change from here on sets it again.
    let switches: Vec<_> = at_least(ReadDepth::Ports).filter(|&port| state.is_switch(port)).collect();
    let ours: Vec<_> = switches.iter().copied().filter(|port| !state.work[Task::Claim].contains(port)).collect();
    clear_port_state_change(client, state, ours).await;

    // The end port comes first, because it tells whether to ask for extended speeds.
    let end_ports = nearest_ports.iter().filter(|&(&port, &depth)| depth >= ReadDepth::Ports || !state.is_switch(port));
    let end_ports: Vec<_> = end_ports.map(|(&port, _)| (port, state.likely_modifier(port))).collect();
    let mut on_reply = |state: &mut SweepState, port: PortRef, info: PortInfo| {
        handle_port_info(state, discovery, port, info, nearest_ports[&state.topology().end_port_of(port)]);
    };
    let read = |_: &SweepState, (port, asked): (PortRef, PortInfoModifier)| SmpOp::get(port, asked.bits());
    client
        .send(state, end_ports.iter().copied(), read, |state, (port, asked), answer| match answer {
            Ok(info) => on_reply(state, port, info),
            Err(Failure::Refused(_)) if asked != state.port_info_modifier(port) => {}
            Err(failure) => state.handle_smp_failure(Target::Node(port), AttributeId::PortInfo, failure),
        })
        .await;
    state.note_hca_types(end_ports.iter().map(|&(port, _)| port));
    let asked_wrongly = end_ports.iter().filter(|&&(port, asked)| asked != state.port_info_modifier(port));
    let mut ports: Vec<_> = asked_wrongly.map(|&(port, _)| port).collect();
    for switch in switches {
        ports.extend(state.topology().node(switch.node).external_ports().map(|number| switch.node.port(number)));
    }
    client.send_required(state, ports, SmpOp::get_port_info, &mut on_reply).await;

    for (&port, &depth) in nearest_ports {
        if state.work.stale.contains_key(&port) {
            state.mark_stale(port, depth);
        } else {
            state.work[Task::FinishReading].remove(&port);
        }
        if depth >= ReadDepth::Ports {
            state.mark_vports_stale(port, depth);
        }
        if depth == ReadDepth::Full {
            reread_pkeys(state, port);
            if state.is_switch(port) {
                state.work[Task::CompareSwitchInfo].insert(port);
            }
        }
    }
}

fn reread_pkeys(state: &mut SweepState, end_port: PortRef) {
    state.model.forget_pkeys(end_port);
    state.work[Task::CheckPolicy].insert(end_port);
}

/// Clears PortStateChange on those of `switches` where we saw it set.
pub(crate) async fn clear_port_state_change(client: &impl SweepIo, state: &mut SweepState, mut switches: Vec<PortRef>) {
    switches.retain(|port| state.topology().node(port.node).switch_info.port_state_change());
    let clear = |state: &SweepState, port: PortRef| {
        let mut info = state.topology().node(port.node).switch_info;
        SmpOp::set(port, 0, *info.unchanged().set_port_state_change(true))
    };
    client
        .send_required(state, switches, clear, |state, port, info| state.model.store_switch_info(port.node, info))
        .await;
}

fn check_identity(state: &mut SweepState, port: PortRef, info: NodeInfo) {
    let expected = state.topology().node(port.node).info;
    if info.node_guid() != expected.node_guid() || info.port_guid() != state.topology().port(port).guid {
        state.record_node_failure(port, FailureCause::IdentityChanged);
    } else {
        state.model.store_system_image_guid(port.node, info.system_image_guid());
    }
}

fn handle_switch_info(state: &mut SweepState, port: PortRef, info: SwitchInfo, depth: ReadDepth) {
    let node = state.topology().node(port.node);
    if info.top_in_force() != node.switch_info.top_in_force() {
        state.model.forget_tables(port.node);
        if depth == ReadDepth::ChangeBit {
            state.mark_stale(port, ReadDepth::Ports);
        }
    }
    if info.port_state_change() {
        state.health.failures.retry_soon(port.node);
        if depth == ReadDepth::ChangeBit {
            state.mark_stale(port, ReadDepth::Ports);
        }
    }
    state.model.store_switch_info(port.node, info);
}

fn handle_port_info(
    state: &mut SweepState,
    discovery: &mut Discovery,
    port: PortRef,
    info: PortInfo,
    depth: ReadDepth,
) {
    let before = *state.info(port);
    state.note_link_state(port, info.state());
    state.store_info(port, info);
    let has_drifted = parameters(&before) != parameters(state.info(port));

    let is_end_port = state.is_end_port(port);
    if is_end_port && state.has_sm(port) {
        state.work[Task::PollSm].insert(port);
    }
    // The trap that announces a new SM can be lost. If that SM has become master, the ports name it.
    if is_end_port && before.master_sm_lid().is_unicast() && info.master_sm_lid() != before.master_sm_lid() {
        let named = state.find_lid(info.master_sm_lid()).filter(|&named| !state.has_sm(named));
        for named in Vec::from_iter(named.filter(|_| info.master_sm_lid().is_unicast())) {
            state.mark_stale(named, ReadDepth::Ports);
        }
    }
    // A port with another LID may have rebooted, and lost its P_Keys.
    if is_end_port && info.lid() != before.lid() {
        reread_pkeys(state, port);
    }
    if state.is_in_use(port) && (has_drifted || depth == ReadDepth::Full || info.state() == PortState::Init) {
        state.work[Task::ComparePortInfo].insert(port);
    }
    if info.state() == PortState::Init {
        state.model.forget_link_tables(port);
    }
    if info.state() == PortState::Init && !state.is_switch(port) {
        state.work[Task::Reregister].insert(port);
    }
    // If an HCA port has been reset, the switch port that faces it has changed too.
    let was_reset = is_end_port && depth < ReadDepth::Full && info.state() < before.state();
    if was_reset && let Some(egress_port) = state.topology().peer(port) {
        state.mark_stale(egress_port, ReadDepth::Ports);
    }
    if !state.is_egress_port(port) {
        return;
    }
    if !info.state().is_up() {
        state.remove_link(port);
        state.health.failures.clear(port);
        state.work[Task::Probe].remove(&port);
        return;
    }
    // A silent node whose link has restarted may have lost its tables.
    if info.state() != PortState::Active && state.health.failures.is_kept(port) {
        state.remove_link(port);
    }
    if info.state() < before.state() {
        discovery.confirmed.remove(&port);
    }
    // A cable cannot be moved without its ports passing through Init, and only we raise them from there.
    let is_trusted =
        state.topology().peer(port).is_some() && info.state() == PortState::Active && depth < ReadDepth::Full;
    if !is_trusted && !discovery.confirmed.contains(&port) && !state.health.failures.is_failed_link(port) {
        state.work[Task::Probe].insert(port);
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
