//! Discovery: reads the stale parts of the model, and whatever the replies show to be stale too.
//!
//! The nearest nodes come first, so that a path is confirmed or repaired before anything beyond relies on it.

mod probe;
mod read_nodes;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use read_nodes::clear_port_state_change;
use weft_fabric::PortRef;
use weft_mad::NodeInfo;

use super::smp_client::SmpClient;
use super::state::{SweepState, Task};
use crate::Runtime;
use crate::control::Phase;
use crate::sweep_triggers::ReadDepth;

/// A node that keeps changing waits for the next pass, so that it cannot hold up the writes for all others.
const VISITS_PER_PASS: u8 = 3;

/// What one discovery has seen so far.
#[derive(Default)]
struct Discovery {
    visits: BTreeMap<PortRef, u8>,
    /// Both ends of each link that a probe went through.
    confirmed: BTreeSet<PortRef>,
    /// End ports that a probe has just identified.
    identified: BTreeSet<PortRef>,
    /// Egress ports that seem to lead to a known node. If the node's side does not confirm, its GUID is a duplicate.
    claims: BTreeMap<PortRef, (PortRef, NodeInfo)>,
    /// Replies that wait until nothing else is left to read. See [`SmpClient::is_newcomer`].
    newcomers: BTreeMap<PortRef, NodeInfo>,
}

impl Discovery {
    fn may_visit(&self, end_port: PortRef) -> bool {
        self.visits.get(&end_port).is_none_or(|&visits| visits < VISITS_PER_PASS)
    }

    fn take_nearest(&mut self, state: &mut SweepState) -> BTreeMap<PortRef, ReadDepth> {
        state.refresh_paths();
        let allowed = state.work.stale.iter().filter(|&(&port, _)| self.may_visit(port));
        let reachable: Vec<_> =
            allowed.filter_map(|(&port, &depth)| Some((state.distance(port)?, port, depth))).collect();
        let nearest = reachable.iter().map(|&(distance, ..)| distance).min();
        let nearest_ports = reachable.into_iter().filter(|&(distance, ..)| Some(distance) == nearest);
        let nearest_ports: BTreeMap<_, _> = nearest_ports.map(|(_, port, depth)| (port, depth)).collect();
        for port in nearest_ports.keys() {
            state.work.stale.remove(port);
            *self.visits.entry(*port).or_default() += 1;
        }
        nearest_ports
    }

    /// Takes the egress ports to probe whose own node is not stale.
    fn take_ports_to_probe(&self, state: &mut SweepState) -> Vec<PortRef> {
        state.refresh_paths();
        let is_ready = |&egress_port: &PortRef| {
            !state.work.stale.contains_key(&state.topology().end_port_of(egress_port))
                && !state.health.failures.failed_in_this_pass(egress_port)
                && state.distance(egress_port).is_some()
        };
        let mut egress_ports: Vec<PortRef> = state.work[Task::Probe].iter().copied().filter(is_ready).collect();
        for egress_port in &egress_ports {
            state.work[Task::Probe].remove(egress_port);
        }
        egress_ports
            .retain(|egress_port| state.info(*egress_port).state().is_up() && !self.confirmed.contains(egress_port));
        egress_ports
    }
}

pub(crate) async fn discover(client: &SmpClient<'_, impl Runtime>, state: &mut SweepState) {
    client.begin_phase(Phase::Observing);
    state.configuration = client.configuration.clone();
    let mut discovery = Discovery::default();
    loop {
        let nearest_ports = discovery.take_nearest(state);
        read_nodes::read_nodes(client, state, &mut discovery, &nearest_ports).await;
        let egress_ports = discovery.take_ports_to_probe(state);
        if nearest_ports.is_empty() && egress_ports.is_empty() {
            let has_more_work =
                probe::admit_newcomers(state, &mut discovery) || probe::settle_claims(state, &mut discovery);
            if !has_more_work {
                break;
            }
        }
        probe::probe(client, state, &mut discovery, egress_ports).await;
    }
    let confirmed = discovery.confirmed.into_iter().filter(|&port| state.is_attached(port));
    client.note_links(state.topology(), confirmed.filter_map(|port| Some((port, state.topology().peer(port)?))));
    state.drop_failing_links();
}
