//! Finds out what is behind an egress port with NodeInfo, and tells a moved cable from a duplicate GUID.

use std::cmp::Reverse;

use weft_fabric::PortRef;
use weft_mad::{DirectedPath, Guid, NodeInfo, NodeType, PortNum, PortState};
use weft_subnet::FailureCause;

use super::Discovery;
use crate::Runtime;
use crate::sweep::model::is_plausible;
use crate::sweep::smp_client::{SmpClient, SmpOp, SweepIo};
use crate::sweep::state::{SweepState, Task};
use crate::sweep_triggers::ReadDepth;

pub(crate) async fn probe(
    client: &SmpClient<'_, impl Runtime>,
    state: &mut SweepState,
    discovery: &mut Discovery,
    egress_ports: Vec<PortRef>,
) {
    let is_at_limit =
        |&egress_port: &PortRef| state.distance(egress_port).map(usize::from) == Some(DirectedPath::MAX_HOPS);
    let (at_limit, mut egress_ports): (Vec<_>, Vec<_>) = egress_ports.into_iter().partition(is_at_limit);
    for egress_port in at_limit {
        state.record_link_failure(egress_port, FailureCause::TooManyHops);
    }

    // The same port number of many switches tends to lead to one node, so each switch starts at a different port.
    for (rank, of_switch) in egress_ports.chunk_by_mut(|one, other| one.node == other.node).enumerate() {
        of_switch.rotate_left(2 * rank % of_switch.len());
    }
    client.prepare_probes(state, &egress_ports).await;
    let mut replies: Vec<(PortRef, NodeInfo)> = Vec::new();
    client
        .send_required(
            state,
            egress_ports,
            |_, egress_port| SmpOp::probe(egress_port),
            |_, egress_port, info| replies.push((egress_port, info)),
        )
        .await;
    let mut known = Vec::new();
    for (egress_port, info) in replies {
        discovery.newcomers.remove(&egress_port);
        if info.node_type() != NodeType::Switch && client.keyring().guards_switch(info.port_guid()) {
            let cause = FailureCause::DuplicateGuid { guid: info.port_guid(), holder: "a switch".into() };
            state.record_link_failure(egress_port, cause);
        } else if client.is_newcomer(state, egress_port, &info) {
            discovery.newcomers.insert(egress_port, info);
        } else {
            known.push((egress_port, info));
        }
    }
    resolve_all(state, discovery, known);
}

/// Admits the waiting switches, or else the waiting HCAs, so that no HCA takes the GUID of a switch that is yet to be
/// found. Returns whether any node was waiting.
pub(crate) fn admit_newcomers(state: &mut SweepState, discovery: &mut Discovery) -> bool {
    let is_switch = |info: &NodeInfo| info.node_type() == NodeType::Switch;
    let has_switch = discovery.newcomers.values().any(is_switch);
    let mut replies = Vec::from_iter(discovery.newcomers.extract_if(.., |_, info| is_switch(info) == has_switch));
    let was_waiting = !replies.is_empty();
    replies.retain(|&(egress_port, _)| state.is_attached(egress_port) && state.info(egress_port).state().is_up());
    resolve_all(state, discovery, replies);
    was_waiting
}

fn resolve_all(state: &mut SweepState, discovery: &mut Discovery, mut replies: Vec<(PortRef, NodeInfo)>) {
    // Of two nodes with the same GUID, prefer the one that is already carrying traffic.
    replies.sort_by_key(|&(egress_port, _)| (Reverse(state.info(egress_port).state()), egress_port));
    for &(egress_port, info) in &replies {
        resolve(state, discovery, egress_port, info);
    }
    for (egress_port, _) in replies {
        if let Some(&(far, _)) = discovery.claims.get(&egress_port) {
            probe_other_side(state, discovery, far);
        }
    }
}

fn resolve(state: &mut SweepState, discovery: &mut Discovery, egress_port: PortRef, info: NodeInfo) {
    if !is_plausible(&info) {
        return state.record_link_failure(egress_port, FailureCause::InvalidNodeInfo);
    }
    let far = state.topology().find(info.node_guid()).map(|node| node.port(info.local_port()));
    let former = state.topology().peer(egress_port);
    if let Some(far) = far.filter(|&far| Some(far) == former && is_same_port(state, far, &info)) {
        state.model.store_device(far.node, &info);
        return confirm(state, discovery, egress_port, far);
    }
    if former.is_some_and(|former| state.is_switch(former)) {
        // Writes that were meant for one node may have reached another.
        state.model.forget_all_tables();
        state.queue_reregister(state.end_ports());
        state.mark_all_stale();
    }
    state.remove_link(egress_port);

    let Some(far) = far else { return add_node(state, discovery, egress_port, info) };
    let node = state.topology().node(far.node);
    if (node.info.node_type(), node.info.port_count()) != (info.node_type(), info.port_count()) {
        let first_linked = state.topology().links_of(far.node).next().map(|(port, _)| port);
        return record_duplicate_guid(
            state,
            egress_port,
            info.node_guid(),
            first_linked.unwrap_or(far.node.port(PortNum::MANAGEMENT)),
        );
    }
    let is_confirmed = match node.is_switch() {
        true => far == egress_port || discovery.claims.get(&far).is_some_and(|&(claimed, _)| claimed == egress_port),
        false => state.topology().peer(far).is_none(),
    };
    if is_confirmed {
        add_link(state, discovery, egress_port, far, &info);
    } else {
        discovery.claims.insert(egress_port, (far, info));
    }
}

fn is_same_port(state: &SweepState, port: PortRef, info: &NodeInfo) -> bool {
    state.topology().port(state.topology().end_port_of(port)).guid == info.port_guid()
}

fn confirm(state: &mut SweepState, discovery: &mut Discovery, egress_port: PortRef, far: PortRef) {
    state.stop_keeping(egress_port);
    let is_new = discovery.confirmed.insert(far);
    discovery.confirmed.insert(egress_port);
    // The link has been down, so the far node may have rebooted.
    if is_new && state.info(egress_port).state() != PortState::Active {
        state.mark_stale(far, if state.is_switch(far) { ReadDepth::Ports } else { ReadDepth::Full });
    }
    if state.work.stale.contains_key(&state.topology().end_port_of(far)) && !state.is_switch(far) {
        discovery.identified.insert(far);
    }
}

fn add_node(state: &mut SweepState, discovery: &mut Discovery, egress_port: PortRef, info: NodeInfo) {
    if let Some(holder) = state.find_port(info.port_guid()) {
        return record_duplicate_guid(state, egress_port, info.port_guid(), holder);
    }
    let Some(node) = state.model.add_node(info) else { return };
    let far = node.port(info.local_port());
    if state.is_switch(far) {
        add_end_port(state, discovery, state.topology().end_port_of(far), &info);
    }
    add_link(state, discovery, egress_port, far, &info);
}

fn add_link(state: &mut SweepState, discovery: &mut Discovery, egress_port: PortRef, far: PortRef, info: &NodeInfo) {
    if !state.is_switch(far) && far != state.own_port() {
        // An HCA may have moved here from behind a silent switch, which cannot report that.
        state.remove_link(far);
        // Another HCA may have claimed this one's GUID until now.
        state.model.store_device(far.node, info);
        match state.find_port(info.port_guid()) {
            Some(holder) => return record_duplicate_guid(state, egress_port, info.port_guid(), holder),
            None => add_end_port(state, discovery, far, info),
        }
    }
    state.add_link(egress_port, far);
    discovery.confirmed.extend([egress_port, far]);
    discovery.claims.remove(&egress_port);
    discovery.claims.remove(&far);
}

fn add_end_port(state: &mut SweepState, discovery: &mut Discovery, end_port: PortRef, info: &NodeInfo) {
    state.add_end_port(end_port, info.port_guid());
    discovery.identified.insert(end_port);
}

/// Queues the probe that can confirm a claim. A claimed switch port must lead back to the claimant. A claimed HCA port
/// must be gone from where we knew it.
fn probe_other_side(state: &mut SweepState, discovery: &Discovery, claimed: PortRef) {
    let other_side = if state.is_switch(claimed) { Some(claimed) } else { state.topology().peer(claimed) };
    let is_unprobed = |egress_port: &PortRef| {
        !discovery.confirmed.contains(egress_port) && !discovery.claims.contains_key(egress_port)
    };
    if let Some(egress_port) = other_side.filter(is_unprobed).filter(|&egress_port| state.is_egress_port(egress_port)) {
        state.mark_stale(egress_port, ReadDepth::Ports);
        state.work[Task::Probe].insert(egress_port);
    }
}

/// Decides the open claims once nothing else is left to read. Returns whether that gave discovery more to do.
pub(crate) fn settle_claims(state: &mut SweepState, discovery: &mut Discovery) -> bool {
    while let Some((egress_port, (far, info))) = discovery.claims.pop_first() {
        let is_switch = state.is_switch(far);
        let is_cut_off = !state.is_managed(far)
            || if is_switch { !state.is_reachable(far) } else { state.topology().peer(far).is_none() };
        let other_side = if is_switch { Some(far) } else { state.topology().peer(far) };
        if is_cut_off {
            // The node has moved here, so none of its other links can be trusted.
            add_link(state, discovery, egress_port, far, &info);
            if is_switch {
                state.mark_stale(far, ReadDepth::Full);
            }
            return true;
        } else if let Some(cause) = other_side.and_then(|other_side| state.fault_of(other_side)).cloned() {
            state.record_link_failure(egress_port, cause);
        } else if other_side.is_some_and(|it| state.work[Task::Probe].contains(&it) || state.distance(it).is_none()) {
            state.work[Task::Probe].insert(egress_port);
        } else {
            record_duplicate_guid(state, egress_port, info.node_guid(), far);
        }
    }
    false
}

fn record_duplicate_guid(state: &mut SweepState, egress_port: PortRef, guid: Guid, holder: PortRef) {
    // The holder may have gone without our noticing.
    if state.is_switch(holder) || state.topology().peer(holder).is_some() {
        state.mark_stale(holder, ReadDepth::Ports);
    }
    let name = state.topology().name(state.topology().end_port_of(holder));
    let holder = match state.topology().peer(holder) {
        Some(neighbor) if !state.is_switch(holder) => format!("{name} behind {}", state.topology().name(neighbor)),
        _ => name.to_string(),
    };
    state.record_link_failure(egress_port, FailureCause::DuplicateGuid { guid, holder });
}
