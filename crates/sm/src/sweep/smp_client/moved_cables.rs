//! A master's search for the port behind a silent link, when each port has its own M_Key.
//!
//! The search finds a new ISL without sending a key, and an HCA on a vacant switch port by the keys of absent HCA
//! ports. Any other port answers when its lease has ended.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tracing::warn;
use weft_fabric::{PortKey, PortRef};
use weft_mad::{Attribute, AttributeId, Guid, Key, Moment, NodeInfo, PortInfo};
use weft_subnet::FailureCause;

use super::{SmpClient, SmpOp, SweepIo};
use crate::Runtime;
use crate::dispatch::Tries;
use crate::keys::HIDES_KEY;
use crate::sweep::state::{SweepState, Task};

/// The most links that one search probes. The others wait for their next retry.
const LINKS_PER_SEARCH: usize = 64;
/// The time between searches for ISLs among links that have all been silent for long.
const ISL_SEARCH_INTERVAL: Duration = Duration::from_secs(60);

impl<H: Runtime> SmpClient<'_, H> {
    /// Returns the GUIDs that it has found behind those of `egress_ports` whose last probe got no answer.
    pub(super) async fn find_moved_cables(
        &self,
        state: &mut SweepState,
        egress_ports: &[PortRef],
    ) -> Vec<(PortRef, Guid)> {
        let silent = egress_ports.iter().copied().filter(|&port| is_silent(state, port));
        let mut silent = Vec::from_iter(silent.take(LINKS_PER_SEARCH));
        if silent.is_empty() {
            return Vec::new();
        }
        let mut found = self.find_isls(state, &silent).await;
        // A host that stays on its cable must not get other keys by keeping silent.
        silent.retain(|&port| self.is_vacant(state, port));
        found.extend(self.guess_hosts(state, silent).await);
        found
    }

    /// Whether the link is silent, and no port is recorded on its cable.
    pub(super) fn is_vacant(&self, state: &SweepState, egress_port: PortRef) -> bool {
        is_silent(state, egress_port) && self.keyring().neighbor(state.cable_end(egress_port)).is_none()
    }

    /// Both ends of a new ISL are silent. At protection level 1 their switches answer a probe without a key, and still
    /// hide their keys and refuse Sets.
    async fn find_isls(&self, state: &mut SweepState, silent: &[PortRef]) -> Vec<(PortRef, Guid)> {
        let failures = &state.health.failures;
        let all_silent = BTreeSet::from_iter(failures.ports().filter(|&port| is_silent(state, port)));
        let is_due =
            self.now() >= self.next_isl_search.get() || silent.iter().any(|&port| !failures.is_failed_link(port));
        if all_silent.len() < 2 || !is_due {
            return Vec::new();
        }
        self.next_isl_search.set(self.now() + ISL_SEARCH_INTERVAL);

        let switches = BTreeSet::from_iter(all_silent.iter().map(|&port| state.topology().end_port_of(port)));
        let lowered = self.lower_protection(state, switches).await;
        let mut claims = self.probe_without_key(state, silent).await;
        claims.retain(|near, far| near != far && all_silent.contains(far));
        let claims_back = self.probe_without_key(state, &Vec::from_iter(claims.values().copied())).await;
        let restore = |state: &SweepState, port| SmpOp::set_port_info(state, port, state.info(port).unchanged());
        self.send_best_effort(state, &lowered, restore, |state, port, answer| {
            if let Ok(info) = answer {
                state.store_info(port, info);
            }
        })
        .await;

        // A host can answer as any switch port, so only a link whose ends lead to each other counts.
        claims.retain(|near, far| claims_back.get(far) == Some(near));
        self.note_links(state.topology(), claims.iter().map(|(&near, &far)| (near, far)));
        claims.into_iter().map(|(near, far)| (near, state.cable_end(far).guid)).collect()
    }

    /// Returns the switches that may be at level 1 now. The model shows them so, and the pass therefore raises each
    /// level that the caller fails to.
    async fn lower_protection(&self, state: &mut SweepState, switches: BTreeSet<PortRef>) -> Vec<PortRef> {
        let is_ours = |&port: &PortRef| state.is_switch(port) && !state.work[Task::Claim].contains(&port);
        let switches = Vec::from_iter(switches.into_iter().filter(is_ours));
        let mut lowered = Vec::new();
        self.send_best_effort(state, &switches, SmpOp::get_port_info, |state, port, answer: Result<PortInfo, _>| {
            let mut info = *state.info(port);
            let is_as_known = answer.is_ok_and(|read| (read.m_key(), read.lid()) == (info.m_key(), info.lid()));
            if is_as_known && info.m_key() == state.protection_of(port).key && info.m_key() != Key::NONE {
                state.store_info(port, *info.set_m_key_protection(HIDES_KEY));
                state.work[Task::ComparePortInfo].insert(port);
                lowered.push(port);
            }
        })
        .await;
        let lower = |state: &SweepState, port| {
            let mut op = SmpOp::set_port_info(state, port, state.info(port).unchanged());
            op.payload = op.payload.map(|mut info| *info.set_m_key_protection(HIDES_KEY));
            op
        };
        self.send_best_effort(state, &lowered, lower, |_, _, _| {}).await;
        lowered
    }

    /// Returns the known port that each answer names.
    async fn probe_without_key(&self, state: &SweepState, egress_ports: &[PortRef]) -> BTreeMap<PortRef, PortRef> {
        let answers = self.probe_with(state, egress_ports.iter().map(|&port| (port, Key::NONE))).await;
        let named = |info: NodeInfo| Some(state.topology().find(info.node_guid())?.port(info.local_port()));
        answers.into_iter().filter_map(|(near, answer)| Some((near, named(answer?)?))).collect()
    }

    /// Tries the keys of absent HCA ports. A replaced switch tends to be cabled as before, so a port that was last on
    /// the same port number comes first. Among equals, the port that was read last comes first.
    async fn guess_hosts(&self, state: &SweepState, mut vacant: Vec<PortRef>) -> Vec<(PortRef, Guid)> {
        let mut found = Vec::new();
        if vacant.is_empty() {
            return found;
        }
        let mut absent: Vec<(Guid, Moment)> =
            self.hosts.borrow().candidates().filter(|&(port, _)| state.find_port(port).is_none()).collect();
        loop {
            let guesses = BTreeMap::from_iter(
                vacant.iter().filter_map(|&port| Some((port, self.take_guess(state.cable_end(port), &absent)?))),
            );
            let keys = guesses.iter().map(|(&port, &guid)| (port, self.keyring().first_choice(Some(guid))));
            let answers = self.probe_with(state, keys).await;
            if answers.is_empty() {
                return found;
            }
            vacant.retain(|port| answers.get(port).is_some_and(Option::is_none));
            for (port, answer) in answers {
                let guess = guesses[&port];
                if answer.is_some_and(|info| info.port_guid() == guess) {
                    absent.retain(|&(other, _)| other != guess);
                    found.push((port, guess));
                } else {
                    let name = state.topology().name(port);
                    warn!(
                        "Tried the M_Key of the absent port {guess} on the node behind {name}, which may know it now"
                    );
                }
            }
        }
    }

    fn take_guess(&self, end: PortKey, absent: &[(Guid, Moment)]) -> Option<Guid> {
        let (keyring, mut hosts) = (self.keyring(), self.hosts.borrow_mut());
        let had_same_number = |guid| keyring.neighbors_of(guid).any(|former| former.number == end.number);
        let allowed = absent.iter().filter(|&&(guid, _)| hosts.may_guess(end, guid));
        let &(guid, _) = allowed.min_by_key(|&&(guid, last_read)| Reverse((had_same_number(guid), last_read)))?;
        hosts.note_guess(end, guid);
        Some(guid)
    }

    /// Sends one probe through each egress port that has a path, and records no failure.
    async fn probe_with(
        &self,
        state: &SweepState,
        keys: impl Iterator<Item = (PortRef, Key)>,
    ) -> BTreeMap<PortRef, Option<NodeInfo>> {
        let request = |(port, key)| Some((port, SmpOp::<NodeInfo>::probe(port).request(state, key, Tries::One)?));
        let (ports, requests): (Vec<_>, Vec<_>) = keys.filter_map(request).unzip();
        let outcomes = self.send_once(requests).await;
        ports.into_iter().zip(outcomes.into_iter().map(|outcome| outcome.ok().map(NodeInfo::from_payload))).collect()
    }
}

fn is_silent(state: &SweepState, egress_port: PortRef) -> bool {
    state.topology().peer(egress_port).is_none()
        && state.health.failures.cause(egress_port) == Some(&FailureCause::NotResponding(AttributeId::NodeInfo))
}
