//! Takes links from Init to Armed to Active, but only where both nodes are ready to carry traffic.

use std::collections::BTreeSet;

use tracing::{debug, info};
use weft_fabric::PortRef;
use weft_mad::{AttributeId, PortInfo, PortNum, PortState, Status, SwitchInfo};
use weft_subnet::Cause;

use super::Plan;
use crate::Host;
use crate::agenda::Look;
use crate::dispatch::Failure;
use crate::sweep::model::{Known, Link};
use crate::sweep::smp_client::{Query, Target, Wire};

/// A snapshot keeps the nodes as they were. A new one after this many ports frees them, where the subnet would
/// otherwise be in memory twice.
const PORTS_PER_SNAPSHOT: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Trunks,
    All,
}

pub async fn activate_links(wire: &Wire<'_, impl Host>, known: &mut Known, plan: &mut Plan, which: Links) {
    known.refresh_paths();
    let mut pending = known.inactive_links();
    pending.retain(|&link| which == Links::All || is_trunk(known, link));

    raise(wire, known, plan, &pending, which, PortState::Armed).await;
    check_for_reboots(wire, known, &pending).await;
    if !known.unkeyed.is_empty() {
        plan.partitioner.program(wire, known).await;
    }
    raise(wire, known, plan, &pending, which, PortState::Active).await;

    for link @ (one, other) in pending {
        if known.lowest_state(link) != PortState::Active {
            known.needs_writes |= which == Links::All;
            continue;
        }
        known.has_news = true;
        for end in [one, other] {
            plan.retrained.entry(known.topology.port(end).guid).and_modify(|retraining| retraining.is_finished = true);
        }
        let (rate, one, other) = (known.topology.rate(one), known.topology.name(one), known.topology.name(other));
        if plan.roll.has_begun() && link.0.number != PortNum::MANAGEMENT {
            info!("Link up: {one} <-> {other} at {rate}");
        } else {
            debug!("Link up: {one} <-> {other} at {rate}");
        }
    }
}

/// Whether a trunk that routes may use is not Active because of a failure in this pass.
pub fn has_failed_trunk(known: &mut Known) -> bool {
    let links = known.inactive_links();
    let has_failed = |port| known.troubles.failed_in_this_pass(port) && !known.is_kept_out(port);
    links.into_iter().any(|link| is_trunk(known, link) && (has_failed(link.0) || has_failed(link.1)))
}

fn is_trunk(known: &Known, (one, other): Link) -> bool {
    known.is_switch(one) && known.is_switch(other)
}

fn is_ready(known: &Known, port: PortRef) -> bool {
    let (node, end_port) = (known.topology.node(port.node), known.topology.end_port_of(port));
    known.path(Target::Node(port)).is_some()
        && !known.troubles.failed_in_this_pass(port)
        && !known.unprobed.contains(&port)
        && !known.unconfigured.contains(&port)
        && !known.unconfigured.contains(&end_port)
        && !known.unkeyed.contains(&port)
        && !known.unkeyed.contains(&end_port)
        && !known.tables.lanes.due.contains(&port)
        && (!node.is_switch() || known.tables.find_programmed(node.guid()).is_some())
}

fn ready_ports(known: &Known, links: &[Link], at_least: PortState) -> Vec<PortRef> {
    let is_due =
        |&&link: &&Link| known.lowest_state(link) >= at_least && is_ready(known, link.0) && is_ready(known, link.1);
    let mut ports = Vec::from_iter(links.iter().filter(is_due).flat_map(|&(one, other)| [one, other]));
    ports.sort_unstable();
    ports.dedup();
    ports
}

async fn raise(
    wire: &Wire<'_, impl Host>,
    known: &mut Known,
    plan: &Plan,
    links: &[Link],
    which: Links,
    state: PortState,
) {
    // Both ends must be Armed before either goes Active.
    let mut ports =
        ready_ports(known, links, if state == PortState::Active { PortState::Armed } else { PortState::Down });
    ports.retain(|&port| known.info(port).state() < state);
    for share in ports.chunks(PORTS_PER_SNAPSHOT) {
        set_states(wire, known, share, state).await;
        // Trunks come up before the administrator is due to hear of the pass.
        if share.len() == PORTS_PER_SNAPSHOT && which == Links::All {
            plan.update_administration(wire, known);
        }
    }
}

async fn set_states(wire: &Wire<'_, impl Host>, known: &mut Known, ports: &[PortRef], state: PortState) {
    let write = |known: &Known, port| known.set_port_info(port, *known.info(port).unchanged().set_state(state));
    let mut doubtful = Vec::new();
    wire.exchange(known, ports.iter().copied(), write, |known, port, answer| match answer {
        Ok(reply) if reply.state() >= state => known.store_info(port, reply),
        Ok(_) => doubtful.push((port, Status::OK)),
        Err(Failure::Refused(status)) => doubtful.push((port, status)),
        Err(failure) => known.failed(Target::Node(port), AttributeId::PortInfo, failure),
    })
    .await;

    // A port refuses a transition that it has already made, as it has if the Set was sent twice.
    let read = |known: &Known, (port, _): (PortRef, Status)| known.get_port_info(port);
    wire.demand(known, doubtful, read, |known, (port, status), info: PortInfo| {
        if (state..=PortState::Active).contains(&info.state()) {
            known.store_info(port, info);
        } else if info.state() < known.info(port).state() {
            // The link was reset under us, which is an event and no fault.
            known.look(port, Look::Ports);
            known.look(known.topology.peer(port).unwrap_or(port), Look::Ports);
        } else {
            let attribute = AttributeId::PortInfo;
            let cause =
                if status == Status::OK { Cause::Forgets(attribute) } else { Cause::Refuses(attribute, status) };
            match known.topology.peer(port) {
                Some(_) => known.blame_cable(port, cause),
                None => known.blame_node(port, cause),
            }
        }
    })
    .await;
}

/// A switch that rebooted after it got its tables has lost its LID or its top. One that reboots after this check has
/// ports in Init, which refuse to go Active.
async fn check_for_reboots(wire: &Wire<'_, impl Host>, known: &mut Known, links: &[Link]) {
    let ports = ready_ports(known, links, PortState::Armed).into_iter().filter(|&port| known.is_switch(port));
    let switches: BTreeSet<PortRef> = ports.map(|port| known.topology.end_port_of(port)).collect();
    wire.demand(known, switches.clone(), Known::get_port_info, |known, switch, info: PortInfo| {
        if info.lid() != known.info(switch).lid() {
            known.blame_reboot(switch, AttributeId::PortInfo);
        }
    })
    .await;
    let mut unsettled = BTreeSet::new();
    wire.demand(
        known,
        switches,
        |_, switch| Query::get(switch, 0),
        |known, switch, info: SwitchInfo| {
            if info.linear_fdb_top() != known.topology.node(switch.node).switch_info.linear_fdb_top() {
                known.blame_reboot(switch, AttributeId::SwitchInfo);
            } else if info.port_state_change() {
                // A cable may have moved since it was probed, and once it is Active that would not show.
                known.look(switch, Look::Full);
                unsettled.insert(switch.node);
            }
        },
    )
    .await;
    // Or a host may have rebooted since it got its tables.
    for (gate, host) in links.iter().flat_map(|&(one, other)| [(one, other), (other, one)]) {
        if unsettled.contains(&gate.node) && !known.is_switch(host) {
            known.unkeyed.insert(host);
            known.forget_lane_tables(host);
        }
    }
}
