//! Takes links from Init to Armed to Active, but only where both nodes are ready to carry traffic.

use std::collections::BTreeSet;

use tracing::{debug, info};
use weft_fabric::PortRef;
use weft_mad::{AttributeId, PortInfo, PortNum, PortState, Status, SwitchInfo};

use super::Plan;
use crate::Host;
use crate::agenda::Look;
use crate::dispatch::Failure;
use crate::sweep::known::{Cause, Known};
use crate::sweep::wire::{Query, Target, Wire};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Trunks,
    All,
}

type Link = (PortRef, PortRef);

pub async fn activate_links(wire: &Wire<'_, impl Host>, known: &mut Known, plan: &mut Plan, which: Links) {
    known.refresh_paths();
    let is_wanted = |&link: &Link| which == Links::All || is_trunk(known, link);
    let pending: Vec<Link> = inactive_links(known).filter(is_wanted).collect();

    raise(wire, known, &pending, PortState::Armed).await;
    check_for_reboots(wire, known, &pending).await;
    if !known.unkeyed.is_empty() {
        plan.partitioner.program(wire, known).await;
    }
    raise(wire, known, &pending, PortState::Active).await;

    for link @ (one, other) in pending {
        if lowest_state(known, link) != PortState::Active {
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

/// Whether a trunk is not Active because of a failure in this pass.
pub fn has_failed_trunk(known: &Known) -> bool {
    let has_failed = |port| known.troubles.failed_in_this_pass(port);
    inactive_links(known).any(|link| is_trunk(known, link) && (has_failed(link.0) || has_failed(link.1)))
}

fn is_trunk(known: &Known, (one, other): Link) -> bool {
    known.is_switch(one) && known.is_switch(other)
}

/// Each cable once, and each enhanced port 0 as a link to itself.
fn inactive_links(known: &Known) -> impl Iterator<Item = Link> {
    let port0s = known.topology.switches().map(|(switch, _)| switch.port(PortNum::MANAGEMENT));
    let enhanced = port0s.filter(|&port| !known.is_base_port0(port) && known.info(port).state().is_up());
    let cables = known.topology.links().filter(|(one, other)| one <= other);
    cables.chain(enhanced.map(|port| (port, port))).filter(|&link| lowest_state(known, link) != PortState::Active)
}

fn lowest_state(known: &Known, (one, other): Link) -> PortState {
    known.info(one).state().min(known.info(other).state())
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
        && (!node.is_switch() || known.tables.is_programmed(node.guid()))
}

fn ready_ports(known: &Known, links: &[Link], at_least: PortState) -> BTreeSet<PortRef> {
    let is_due =
        |&&link: &&Link| lowest_state(known, link) >= at_least && is_ready(known, link.0) && is_ready(known, link.1);
    links.iter().filter(is_due).flat_map(|&(one, other)| [one, other]).collect()
}

async fn raise(wire: &Wire<'_, impl Host>, known: &mut Known, links: &[Link], state: PortState) {
    // Both ends must be Armed before either goes Active.
    let mut ports =
        ready_ports(known, links, if state == PortState::Active { PortState::Armed } else { PortState::Down });
    ports.retain(|&port| known.info(port).state() < state);
    let write = |known: &Known, port| known.set_port_info(port, *known.info(port).unchanged().set_state(state));
    let mut doubtful = Vec::new();
    wire.exchange(known, ports, write, |known, port, answer| match answer {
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
    let rebooted = |known: &mut Known, switch: PortRef, attribute| {
        known.tables.forget(known.topology.node(switch.node).guid());
        known.blame_node(switch, Cause::Forgets(attribute));
    };
    wire.demand(known, switches.clone(), Known::get_port_info, |known, switch, info: PortInfo| {
        if info.lid() != known.info(switch).lid() {
            rebooted(known, switch, AttributeId::PortInfo);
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
                rebooted(known, switch, AttributeId::SwitchInfo);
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
