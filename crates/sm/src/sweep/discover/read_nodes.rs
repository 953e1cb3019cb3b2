//! Reads the nodes that are in doubt.

use std::collections::BTreeMap;

use weft_fabric::PortRef;
use weft_mad::{AttributeId, NodeDescription, NodeInfo, PortInfo, PortInfoModifier, PortState, SwitchInfo};
use weft_subnet::Cause;

use super::Walk;
use crate::Host;
use crate::agenda::Look;
use crate::dispatch::Failure;
use crate::sweep::model::Known;
use crate::sweep::smp_client::{Query, Target, Wire};

pub async fn visit(wire: &Wire<'_, impl Host>, known: &mut Known, walk: &mut Walk, level: &BTreeMap<PortRef, Look>) {
    let at_least = |depth: Look| level.iter().filter(move |&(_, &look)| look >= depth).map(|(&port, _)| port);
    let get = |_: &Known, port: PortRef| Query::get(port, 0);

    let strangers: Vec<_> = at_least(Look::Ports).filter(|port| !walk.identified.remove(port)).collect();
    wire.demand(known, strangers, get, check_identity).await;

    // A node can work without a name. The audit asks again.
    let describe = |known: &mut Known, port: PortRef, answer: Result<NodeDescription, _>| {
        let node = known.topology.node(port.node);
        let description = answer.unwrap_or(node.description);
        let mapped_name = wire.configuration.policy.node_names.0.get(&node.guid()).map(|it| NodeDescription::new(it));
        // A heavy sweep would otherwise copy every node.
        if (description, mapped_name) != (node.description, node.mapped_name) {
            let node = known.topology.node_mut(port.node);
            (node.description, node.mapped_name) = (description, mapped_name);
        }
    };
    wire.exchange(known, at_least(Look::Full), |_, port| Query::get(port, 0), describe).await;

    let switches: Vec<_> = at_least(Look::Glance).filter(|&port| known.is_switch(port)).collect();
    wire.demand(
        known,
        switches,
        |_, port| Query::get(port, 0),
        |known, port, info| {
            absorb_switch_info(known, port, info, level[&port]);
        },
    )
    .await;

    // Cleared before the ports are read, so that a change from here on sets it again.
    let switches: Vec<_> = at_least(Look::Ports).filter(|&port| known.is_switch(port)).collect();
    let ours: Vec<_> = switches.iter().copied().filter(|port| !known.unclaimed.contains(&port.node)).collect();
    clear_port_state_change(wire, known, ours).await;

    // The end port comes first, because it tells whether to ask for extended speeds.
    let end_ports = level.iter().filter(|&(&port, &look)| look >= Look::Ports || !known.is_switch(port));
    let end_ports: Vec<_> = end_ports.map(|(&port, _)| (port, known.likely_modifier(port))).collect();
    let mut absorb = |known: &mut Known, port: PortRef, info: PortInfo| {
        absorb_port_info(known, walk, port, info, level[&known.topology.end_port_of(port)]);
    };
    let read = |_: &Known, (port, asked): (PortRef, PortInfoModifier)| Query::get(port, asked.bits());
    wire.exchange(known, end_ports.iter().copied(), read, |known, (port, asked), answer| match answer {
        Ok(info) => absorb(known, port, info),
        Err(Failure::Refused(_)) if asked != known.port_info_modifier(port) => {}
        Err(failure) => known.failed(Target::Node(port), AttributeId::PortInfo, failure),
    })
    .await;
    known.note_models(end_ports.iter().map(|&(port, _)| port));
    let asked_wrongly = end_ports.iter().filter(|&&(port, asked)| asked != known.port_info_modifier(port));
    let mut ports: Vec<_> = asked_wrongly.map(|&(port, _)| port).collect();
    for switch in switches {
        ports.extend(known.topology.node(switch.node).external_ports().map(|number| switch.node.port(number)));
    }
    wire.demand(known, ports, Known::get_port_info, &mut absorb).await;

    for (&port, &look) in level {
        if known.looks.contains_key(&port) {
            known.look(port, look);
        } else {
            known.unread.remove(&port);
        }
        if look == Look::Full {
            known.unkeyed.insert(port);
            known.needs_writes = true;
        }
    }
}

/// Clears PortStateChange on those of `switches` where we saw it set.
pub async fn clear_port_state_change(wire: &Wire<'_, impl Host>, known: &mut Known, mut switches: Vec<PortRef>) {
    switches.retain(|port| known.topology.node(port.node).switch_info.port_state_change());
    let clear = |known: &Known, port: PortRef| {
        let mut info = known.topology.node(port.node).switch_info;
        Query::set(port, 0, *info.unchanged().set_port_state_change(true))
    };
    wire.demand(known, switches, clear, |known, port, info| known.topology.node_mut(port.node).switch_info = info)
        .await;
}

fn check_identity(known: &mut Known, port: PortRef, info: NodeInfo) {
    let expected = known.topology.node(port.node).info;
    if info.node_guid() != expected.node_guid() || info.port_guid() != known.topology.port(port).guid {
        known.blame_node(port, Cause::Misplaced);
    } else if info.system_image_guid() != expected.system_image_guid() {
        known.topology.node_mut(port.node).info.set_system_image_guid(info.system_image_guid());
    }
}

fn absorb_switch_info(known: &mut Known, port: PortRef, info: SwitchInfo, look: Look) {
    let node = known.topology.node(port.node);
    if info.top_in_force() != node.switch_info.top_in_force() {
        known.tables.forget(node.guid());
        known.needs_writes = true;
        if look == Look::Glance {
            known.look(port, Look::Ports);
        }
    }
    if info.port_state_change() {
        known.troubles.hasten(port.node);
        if look == Look::Glance {
            known.look(port, Look::Ports);
        }
    }
    if known.topology.node(port.node).switch_info != info {
        known.topology.node_mut(port.node).switch_info = info;
    }
}

fn absorb_port_info(known: &mut Known, walk: &mut Walk, port: PortRef, info: PortInfo, look: Look) {
    let before = *known.info(port);
    known.note_link_state(port, info.state());
    known.store_info(port, info);
    let has_drifted = parameters(&before) != parameters(known.info(port));
    known.needs_writes |= has_drifted || info.state() != before.state();

    let is_end_port = known.is_end_port(port);
    if is_end_port && known.has_manager(port) {
        known.unasked.insert(port);
    }
    // It may have rebooted.
    if is_end_port && info.lid() != before.lid() {
        known.unkeyed.insert(port);
    }
    if known.is_in_use(port) && (has_drifted || look == Look::Full || info.state() == PortState::Init) {
        known.unconfigured.insert(port);
    }
    if info.state() == PortState::Init {
        known.forget_lane_tables(port);
    }
    if info.state() == PortState::Init && !known.is_switch(port) {
        known.unregistered.insert(port);
    }
    // An adapter's port that has been reset is news to its switch too.
    let was_reset = is_end_port && look < Look::Full && info.state() < before.state();
    if let Some(gate) = known.topology.peer(port).filter(|_| was_reset) {
        known.look(gate, Look::Ports);
    }
    if !known.is_gate(port) {
        return;
    }
    if !info.state().is_up() {
        known.cut(port);
        known.troubles.clear(port);
        known.unprobed.remove(&port);
        return;
    }
    if info.state() < before.state() {
        walk.confirmed.remove(&port);
    }
    // A cable cannot be moved without its ports passing through Init, and only we take them further.
    let is_trusted = known.topology.peer(port).is_some() && info.state() == PortState::Active && look < Look::Full;
    if !is_trusted && !walk.confirmed.contains(&port) && !known.troubles.is_left_out(port) {
        known.unprobed.insert(port);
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
