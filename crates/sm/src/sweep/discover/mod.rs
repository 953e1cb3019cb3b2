//! Resolves the doubts in [`Known`], and the further ones that the answers raise.
//!
//! The nearest nodes come first, so that a path is confirmed or repaired before anything beyond relies on it.

mod probe;
mod read_nodes;

use std::collections::{BTreeMap, BTreeSet};

pub use probe::is_plausible;
pub use read_nodes::clear_port_state_change;
use weft_fabric::PortRef;
use weft_mad::NodeInfo;

use super::model::Known;
use super::smp_client::Wire;
use crate::Host;
use crate::agenda::Look;
use crate::control::Phase;

/// A node that keeps changing waits for the next pass, so that it cannot hold up the writes for all others.
const VISITS_PER_PASS: u8 = 3;

/// What one observation has seen so far.
#[derive(Default)]
struct Walk {
    visits: BTreeMap<PortRef, u8>,
    /// Both ends of each cable that a probe went through.
    confirmed: BTreeSet<PortRef>,
    /// End ports that a probe has just identified.
    identified: BTreeSet<PortRef>,
    /// Gates that seem to lead to a port of a known node, which has yet to agree. Otherwise its GUID is a duplicate.
    claims: BTreeMap<PortRef, (PortRef, NodeInfo)>,
}

impl Walk {
    fn may_visit(&self, end_port: PortRef) -> bool {
        self.visits.get(&end_port).is_none_or(|&visits| visits < VISITS_PER_PASS)
    }

    fn take_nearest(&mut self, known: &mut Known) -> BTreeMap<PortRef, Look> {
        known.refresh_paths();
        let allowed = known.looks.iter().filter(|&(&port, _)| self.may_visit(port));
        let reachable: Vec<_> =
            allowed.filter_map(|(&port, &look)| Some((known.distance(port)?, port, look))).collect();
        let nearest = reachable.iter().map(|&(distance, ..)| distance).min();
        let level = reachable.into_iter().filter(|&(distance, ..)| Some(distance) == nearest);
        let level: BTreeMap<_, _> = level.map(|(_, port, look)| (port, look)).collect();
        for port in level.keys() {
            known.looks.remove(port);
            *self.visits.entry(*port).or_default() += 1;
        }
        level
    }

    /// The gates to probe whose own node is not in doubt.
    fn take_gates(&self, known: &mut Known) -> Vec<PortRef> {
        known.refresh_paths();
        let is_ready = |&gate: &PortRef| {
            !known.looks.contains_key(&known.topology.end_port_of(gate))
                && !known.troubles.failed_in_this_pass(gate)
                && known.distance(gate).is_some()
        };
        let mut gates: Vec<PortRef> = known.unprobed.iter().copied().filter(is_ready).collect();
        gates.iter().for_each(|gate| _ = known.unprobed.remove(gate));
        gates.retain(|gate| known.info(*gate).state().is_up() && !self.confirmed.contains(gate));
        gates
    }
}

pub async fn observe(wire: &Wire<'_, impl Host>, known: &mut Known) {
    wire.begin(Phase::Observing);
    known.take_protection(&wire.configuration);
    let mut walk = Walk::default();
    loop {
        let level = walk.take_nearest(known);
        read_nodes::visit(wire, known, &mut walk, &level).await;
        let gates = walk.take_gates(known);
        if level.is_empty() && gates.is_empty() && !probe::settle_claims(known, &mut walk) {
            break;
        }
        probe::probe(wire, known, &mut walk, gates).await;
    }
    known.give_up_cables();
}
