//! Finds out what is behind a gate, and tells a moved cable from a duplicate GUID.

use std::cmp::Reverse;

use weft_fabric::PortRef;
use weft_mad::{DirectedPath, Guid, NodeInfo, NodeType, PortNum, PortState};
use weft_subnet::Cause;

use super::Walk;
use crate::Host;
use crate::agenda::Look;
use crate::sweep::model::Known;
use crate::sweep::smp_client::{Query, Wire};

/// Whether a node behind a cable could have sent this.
pub fn is_plausible(info: &NodeInfo) -> bool {
    !matches!(info.node_type(), NodeType::Other(_))
        && info.node_guid() != Guid(0)
        && info.port_guid() != Guid(0)
        && info.port_count() < PortNum::NONE.0
        && (1..=info.port_count()).contains(&info.local_port().0)
}

pub async fn probe(wire: &Wire<'_, impl Host>, known: &mut Known, walk: &mut Walk, gates: Vec<PortRef>) {
    let is_at_limit = |&gate: &PortRef| known.distance(gate).map(usize::from) == Some(DirectedPath::MAX_HOPS);
    let (at_limit, mut gates): (Vec<_>, Vec<_>) = gates.into_iter().partition(is_at_limit);
    at_limit.into_iter().for_each(|gate| known.blame_cable(gate, Cause::TooFar));

    // The same port of many switches tends to lead to one node, so each switch starts at another.
    for (rank, of_switch) in gates.chunk_by_mut(|one, other| one.node == other.node).enumerate() {
        of_switch.rotate_left(2 * rank % of_switch.len());
    }
    let mut sightings = Vec::new();
    wire.demand(known, gates, |_, gate| Query::probe(gate), |_, gate, info| sightings.push((gate, info))).await;
    // Of two nodes with one GUID, the one that is already carrying traffic is taken.
    sightings.sort_by_key(|&(gate, _)| (Reverse(known.info(gate).state()), gate));
    for &(gate, info) in &sightings {
        resolve(known, walk, gate, info);
    }
    for (gate, _) in sightings {
        if let Some(&(far, _)) = walk.claims.get(&gate) {
            ask_for_agreement(known, walk, far);
        }
    }
}

fn resolve(known: &mut Known, walk: &mut Walk, gate: PortRef, info: NodeInfo) {
    if !is_plausible(&info) {
        return known.blame_cable(gate, Cause::Implausible);
    }
    let far = known.topology.find(info.node_guid()).map(|node| node.port(info.local_port()));
    let former = known.topology.peer(gate);
    if let Some(far) = far.filter(|&far| Some(far) == former && is_same_port(known, far, &info)) {
        return confirm(known, walk, gate, far);
    }
    if former.is_some_and(|former| known.is_switch(former)) {
        // Writes that were meant for one node may have reached another.
        known.tables.forget_all();
        known.unregistered.extend(known.end_ports());
        known.doubt_everything();
    }
    known.cut(gate);

    let Some(far) = far else { return add_node(known, walk, gate, info) };
    let node = known.topology.node(far.node);
    if (node.info.node_type(), node.info.port_count()) != (info.node_type(), info.port_count()) {
        let first_cabled = known.topology.links_of(far.node).next().map(|(port, _)| port);
        return blame_duplicate(
            known,
            gate,
            info.node_guid(),
            first_cabled.unwrap_or(far.node.port(PortNum::MANAGEMENT)),
        );
    }
    let is_agreed = match node.is_switch() {
        true => far == gate || walk.claims.get(&far).is_some_and(|&(claimed, _)| claimed == gate),
        false => known.topology.peer(far).is_none(),
    };
    if is_agreed {
        link(known, walk, gate, far, &info);
    } else {
        walk.claims.insert(gate, (far, info));
    }
}

fn is_same_port(known: &Known, port: PortRef, info: &NodeInfo) -> bool {
    known.topology.port(known.topology.end_port_of(port)).guid == info.port_guid()
}

fn confirm(known: &mut Known, walk: &mut Walk, gate: PortRef, far: PortRef) {
    let is_news = walk.confirmed.insert(far);
    walk.confirmed.insert(gate);
    // The link has been down, so the far node may have rebooted.
    if is_news && known.info(gate).state() != PortState::Active {
        known.look(far, if known.is_switch(far) { Look::Ports } else { Look::Full });
        known.needs_writes = true;
    }
    if known.looks.contains_key(&known.topology.end_port_of(far)) && !known.is_switch(far) {
        walk.identified.insert(far);
    }
}

fn add_node(known: &mut Known, walk: &mut Walk, gate: PortRef, info: NodeInfo) {
    if let Some(holder) = known.find_port(info.port_guid()) {
        return blame_duplicate(known, gate, info.port_guid(), holder);
    }
    let Some(node) = known.topology.add_node(info) else { return };
    let far = node.port(info.local_port());
    if known.is_switch(far) {
        admit(known, walk, known.topology.end_port_of(far), &info);
    }
    link(known, walk, gate, far, &info);
}

fn link(known: &mut Known, walk: &mut Walk, gate: PortRef, far: PortRef, info: &NodeInfo) {
    if !known.is_switch(far) && far != known.root {
        match known.find_port(info.port_guid()) {
            Some(holder) => return blame_duplicate(known, gate, info.port_guid(), holder),
            None => admit(known, walk, far, info),
        }
    }
    known.link(gate, far);
    walk.confirmed.extend([gate, far]);
    walk.claims.remove(&gate);
    walk.claims.remove(&far);
}

fn admit(known: &mut Known, walk: &mut Walk, end_port: PortRef, info: &NodeInfo) {
    known.admit(end_port, info.port_guid());
    walk.identified.insert(end_port);
}

/// A switch's port must lead back to the claimant. An adapter's port must be gone from where we knew it.
fn ask_for_agreement(known: &mut Known, walk: &Walk, claimed: PortRef) {
    let witness = if known.is_switch(claimed) { Some(claimed) } else { known.topology.peer(claimed) };
    let is_unheard = |gate: &PortRef| !walk.confirmed.contains(gate) && !walk.claims.contains_key(gate);
    if let Some(gate) = witness.filter(is_unheard).filter(|&gate| known.is_gate(gate)) {
        known.look(gate, Look::Ports);
        known.unprobed.insert(gate);
    }
}

/// Decides the open claims once nothing else is left to ask. Returns whether that gave the walk more to do.
pub fn settle_claims(known: &mut Known, walk: &mut Walk) -> bool {
    while let Some((gate, (far, info))) = walk.claims.pop_first() {
        let is_switch = known.is_switch(far);
        let is_cut_off = if is_switch { !known.is_reachable(far) } else { known.topology.peer(far).is_none() };
        let witness = if is_switch { Some(far) } else { known.topology.peer(far) };
        if is_cut_off {
            // The node has moved here, and none of its other cables can be taken for granted.
            link(known, walk, gate, far, &info);
            if is_switch {
                known.look(far, Look::Full);
            }
            return true;
        } else if let Some(cause) = witness.and_then(|witness| known.fault_of(witness)).cloned() {
            known.blame_cable(gate, cause);
        } else if witness.is_some_and(|it| known.unprobed.contains(&it) || known.distance(it).is_none()) {
            known.unprobed.insert(gate);
        } else {
            blame_duplicate(known, gate, info.node_guid(), far);
        }
    }
    false
}

fn blame_duplicate(known: &mut Known, gate: PortRef, guid: Guid, holder: PortRef) {
    // The holder may have gone without our noticing.
    if known.is_switch(holder) || known.topology.peer(holder).is_some() {
        known.look(holder, Look::Ports);
    }
    let name = known.topology.name(known.topology.end_port_of(holder));
    let holder = match known.topology.peer(holder).filter(|_| !known.is_switch(holder)) {
        Some(neighbor) => format!("{name} behind {}", known.topology.name(neighbor)),
        None => name.to_string(),
    };
    known.blame_cable(gate, Cause::Duplicate { guid, holder });
}
