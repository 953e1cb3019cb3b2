//! Moves ports from Init to Armed to Active, but only on links where both nodes are ready to carry traffic.

use std::collections::BTreeSet;

use tracing::{debug, info};
use weft_fabric::PortRef;
use weft_mad::{AttributeId, PortInfo, PortNum, PortState, Status, SwitchInfo};
use weft_subnet::FailureCause;

use super::MasterState;
use crate::Runtime;
use crate::dispatch::Failure;
use crate::sweep::model::{Link, SubnetModel, Target};
use crate::sweep::smp_client::{SmpClient, SmpOp};
use crate::sweep_triggers::ReadDepth;

/// A snapshot keeps the old copy of each node alive. Taking a new snapshot after this many ports frees those copies,
/// so that the subnet is not in memory twice.
const PORTS_PER_SNAPSHOT: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LinkSelection {
    Isls,
    All,
}

pub(crate) async fn activate_links(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    master: &mut MasterState,
    selection: LinkSelection,
) {
    model.refresh_paths();
    let mut pending = model.inactive_links();
    pending.retain(|&(one, _)| selection == LinkSelection::All || model.topology.is_isl(one));

    raise_state(client, model, master, &pending, selection, PortState::Armed).await;
    check_for_reboots(client, model, &pending).await;
    if !model.pkeys_due.is_empty() {
        master.pkeys.program(client, model).await;
    }
    raise_state(client, model, master, &pending, selection, PortState::Active).await;

    for link @ (one, other) in pending {
        if model.lowest_state(link) != PortState::Active {
            model.needs_writes |= selection == LinkSelection::All;
            continue;
        }
        model.subnet_up_due = true;
        for end in [one, other] {
            if let Some(retraining) = master.retrained.get_mut(&model.topology.port(end).guid) {
                retraining.is_finished = true;
            }
        }
        let rate = model.topology.rate(one);
        let one = model.topology.name(one);
        let other = model.topology.name(other);
        if master.port_log.has_begun() && link.0.number != PortNum::MANAGEMENT {
            info!("Link up: {one} <-> {other} at {rate}");
        } else {
            debug!("Link up: {one} <-> {other} at {rate}");
        }
    }
}

/// Whether an ISL that routes may use is not Active because of a failure in this pass.
pub(crate) fn has_failed_isl(model: &mut SubnetModel) -> bool {
    let links = model.inactive_links();
    let has_failed = |port| model.failures.failed_in_this_pass(port) && !model.is_excluded(port);
    links.into_iter().any(|(one, other)| model.topology.is_isl(one) && (has_failed(one) || has_failed(other)))
}

fn is_ready(model: &SubnetModel, port: PortRef) -> bool {
    let node = model.topology.node(port.node);
    let end_port = model.topology.end_port_of(port);
    model.path(Target::Node(port)).is_some()
        && !model.failures.failed_in_this_pass(port)
        && !model.unprobed.contains(&port)
        && !model.port_info_due.contains(&port)
        && !model.port_info_due.contains(&end_port)
        && !model.pkeys_due.contains(&port)
        && !model.pkeys_due.contains(&end_port)
        && !model.tables.vls.due.contains(&port)
        && (!node.is_switch() || model.tables.find_programmed(node.guid()).is_some())
}

fn ready_ports(model: &SubnetModel, links: &[Link], at_least: PortState) -> Vec<PortRef> {
    let is_due =
        |&&link: &&Link| model.lowest_state(link) >= at_least && is_ready(model, link.0) && is_ready(model, link.1);
    let mut ports = Vec::from_iter(links.iter().filter(is_due).flat_map(|&(one, other)| [one, other]));
    ports.sort_unstable();
    ports.dedup();
    ports
}

async fn raise_state(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    master: &MasterState,
    links: &[Link],
    selection: LinkSelection,
    state: PortState,
) {
    // Both ends must be Armed before either goes Active.
    let at_least = if state == PortState::Active { PortState::Armed } else { PortState::Down };
    let mut ports = ready_ports(model, links, at_least);
    ports.retain(|&port| model.info(port).state() < state);
    for batch in ports.chunks(PORTS_PER_SNAPSHOT) {
        set_states(client, model, batch, state).await;
        // ISLs are activated earlier in the pass, when the SA must not see the new state yet.
        if batch.len() == PORTS_PER_SNAPSHOT && selection == LinkSelection::All {
            master.publish_snapshot(client, model);
        }
    }
}

async fn set_states(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    ports: &[PortRef],
    state: PortState,
) {
    let write =
        |model: &SubnetModel, port| SmpOp::set_port_info(model, port, *model.info(port).unchanged().set_state(state));
    let mut unconfirmed = Vec::new();
    client
        .send(model, ports.iter().copied(), write, |model, port, answer| match answer {
            Ok(reply) if reply.state() >= state => model.store_info(port, reply),
            Ok(_) => unconfirmed.push((port, Status::OK)),
            Err(Failure::Refused(status)) => unconfirmed.push((port, status)),
            Err(failure) => model.handle_smp_failure(Target::Node(port), AttributeId::PortInfo, failure),
        })
        .await;

    // A port refuses a transition that it has already made, which happens when a Set is resent. Read the real state.
    let read = |model: &SubnetModel, (port, _): (PortRef, Status)| SmpOp::get_port_info(model, port);
    client
        .send_required(model, unconfirmed, read, |model, (port, status), info: PortInfo| {
            if (state..=PortState::Active).contains(&info.state()) {
                model.store_info(port, info);
            } else if info.state() < model.info(port).state() {
                // The link was reset in the meantime. That is a link event, not a failure.
                model.mark_stale(port, ReadDepth::Ports);
                model.mark_stale(model.topology.peer(port).unwrap_or(port), ReadDepth::Ports);
            } else {
                let attribute = AttributeId::PortInfo;
                let cause = if status == Status::OK {
                    FailureCause::IgnoresSet(attribute)
                } else {
                    FailureCause::Refuses(attribute, status)
                };
                match model.topology.peer(port) {
                    Some(_) => model.record_link_failure(port, cause),
                    None => model.record_node_failure(port, cause),
                }
            }
        })
        .await;
}

/// A switch that rebooted after it got its tables has lost its LID or its LinearFDBTop. A switch that reboots after
/// this check has its ports in Init, and those refuse to go Active.
async fn check_for_reboots(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel, links: &[Link]) {
    let ports = ready_ports(model, links, PortState::Armed).into_iter().filter(|&port| model.is_switch(port));
    let switches: BTreeSet<PortRef> = ports.map(|port| model.topology.end_port_of(port)).collect();
    client
        .send_required(model, switches.clone(), SmpOp::get_port_info, |model, switch, info: PortInfo| {
            if info.lid() != model.info(switch).lid() {
                model.record_reboot(switch, AttributeId::PortInfo);
            }
        })
        .await;
    let mut changed_switches = BTreeSet::new();
    client
        .send_required(
            model,
            switches,
            |_, switch| SmpOp::get(switch, 0),
            |model, switch, info: SwitchInfo| {
                if info.linear_fdb_top() != model.topology.node(switch.node).switch_info.linear_fdb_top() {
                    model.record_reboot(switch, AttributeId::SwitchInfo);
                } else if info.port_state_change() {
                    // A cable may have moved since it was probed. Once the link is Active, the move would go unnoticed.
                    model.mark_stale(switch, ReadDepth::Full);
                    changed_switches.insert(switch.node);
                }
            },
        )
        .await;
    // PortStateChange can also mean that an HCA has rebooted and lost the tables that it was given.
    for (switch_port, hca_port) in links.iter().flat_map(|&(one, other)| [(one, other), (other, one)]) {
        if changed_switches.contains(&switch_port.node) && !model.is_switch(hca_port) {
            model.pkeys_due.insert(hca_port);
            model.forget_vl_tables(hca_port);
        }
    }
}
