//! Decides whose M_Key a probe carries, when each port has its own key.
//!
//! A port answers only to its own key, and a host can read every key that reaches it. A probe therefore carries the key
//! of the port that was last seen on that cable, and only if nothing shows that the port is elsewhere.
//! `moved_cables.rs` deals with the links that stay silent.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_fabric::{NodeId, PortKey, PortRef, Topology};
use weft_mad::{AttributeId, Guid, Method, NodeInfo, PortInfo, PortState};

use super::{SmpClient, SmpOp, SweepIo};
use crate::Runtime;
use crate::dispatch::{Request, Route, Tries};
use crate::keys::LinkQuery;
use crate::sweep::state::SweepState;

/// How many questions go to another SM together. A batch without an answer ends the asking.
const QUERIES_PER_BATCH: usize = 2;
/// After a timeout, the master is asked only about unknown and failing links for this long.
const QUERY_PAUSE: Duration = Duration::from_secs(1);

/// The GUID to expect behind each egress port, where that is not the last one seen. With `None`, no port's key is sent.
pub(super) type ExpectedPorts = BTreeMap<PortRef, Option<Guid>>;

impl<H: Runtime> SmpClient<'_, H> {
    /// Must be called before each batch of probes.
    pub(crate) async fn prepare_probes(&self, state: &mut SweepState, egress_ports: &[PortRef]) {
        let mut expected = ExpectedPorts::new();
        if self.keyring().is_per_port() && !egress_ports.is_empty() {
            expected = self.find_outdated_links(state, egress_ports).await;
            let found = match self.epoch {
                Some(_) => {
                    let told = self.ask_standby(state, egress_ports).await;
                    [told, self.find_moved_cables(state, egress_ports).await].concat()
                }
                None => self.ask_master(state, egress_ports).await,
            };
            expected.extend(found.into_iter().map(|(egress_port, guid)| (egress_port, Some(guid))));
        }
        self.expected_ports.replace(expected);
    }

    pub(super) fn guid_behind(&self, state: &SweepState, egress_port: PortRef) -> Option<Guid> {
        if let Some(&expected) = self.expected_ports.borrow().get(&egress_port) {
            return expected;
        }
        let near = state.cable_end(egress_port);
        let far = state.topology().peer(egress_port).map(|far| state.cable_end(far));
        // A host can answer as the switch port that it is cabled to, which looks like a loopback plug.
        far.or_else(|| self.keyring().neighbor(near)).filter(|&far| far != near).map(|far| far.guid)
    }

    /// Whether the reply names a port that is new both to the model and to this cable. If the GUID is stolen, the
    /// sender must not get the key, so discovery first looks for the owner.
    pub(crate) fn is_newcomer(&self, state: &SweepState, egress_port: PortRef, info: &NodeInfo) -> bool {
        self.keyring().is_per_port()
            && state.topology().peer(egress_port).is_none()
            && state.find_port(info.port_guid()).is_none()
            && self.guid_behind(state, egress_port) != Some(info.port_guid())
    }

    /// Records the links of these ports for `neighbors`. Discovery must have accepted them: a host can claim any GUID.
    pub(crate) fn note_links(&self, topology: &Topology, links: impl Iterator<Item = (PortRef, PortRef)>) {
        let cable_end = |port| PortKey { guid: topology.port(topology.end_port_of(port)).guid, number: port.number };
        let (mut keyring, mut hosts) = (self.keyring.borrow_mut(), self.hosts.borrow_mut());
        for (near, far) in links {
            keyring.note_link(cable_end(near), cable_end(far));
            hosts.note_identified(cable_end(near));
        }
    }

    /// Records the links of a replica, so that this standby can reach every port once the master has gone.
    pub(crate) fn follow_links(&self, topology: &Topology) {
        if !self.keyring().is_per_port() {
            return;
        }
        let former = self.followed.replace(topology.clone());
        let changed = topology.unshared_nodes(&former).filter(|&id: &NodeId| topology.get(id).is_some());
        self.note_links(topology, changed.flat_map(|id| topology.links_of(id)));
        self.save_keys();
    }

    /// Lets a standby answer its master's questions about links.
    pub(crate) fn offer_links(&self, state: &SweepState) {
        let secret = self.keyring().own_secret().filter(|_| self.epoch.is_none());
        let links = secret.map(|secret| (state.topology().clone(), secret));
        self.runtime.control(|control, _| control.note_standby_links(links));
    }

    /// The egress ports whose recorded far port is in the fabric, and has another link or none.
    async fn find_outdated_links(&self, state: &mut SweepState, egress_ports: &[PortRef]) -> ExpectedPorts {
        let mut outdated = ExpectedPorts::new();
        let mut to_read = Vec::new();
        for &egress_port in egress_ports.iter().filter(|&&port| state.topology().peer(port).is_none()) {
            let Some(recorded) = self.keyring().neighbor(state.cable_end(egress_port)) else { continue };
            match free_switch_port(state, recorded) {
                Some(far) if state.info(egress_port).state() != PortState::Active => to_read.push((egress_port, far)),
                None if state.find_port(recorded.guid).is_some() => _ = outdated.insert(egress_port, None),
                _ => {}
            }
        }
        // The model may not show yet that the far port has come up.
        let read = |state: &SweepState, (_, far)| SmpOp::get_port_info(state, far);
        self.send_best_effort(state, &to_read, read, |_, (egress_port, _), answer: Result<PortInfo, _>| {
            if answer.is_ok_and(|info| !info.state().is_up()) {
                outdated.insert(egress_port, None);
            }
        })
        .await;
        outdated
    }

    /// Asks the master that our own port names.
    async fn ask_master(&self, state: &SweepState, egress_ports: &[PortRef]) -> Vec<(PortRef, Guid)> {
        let own = state.info(state.own_port());
        let master = own.master_sm_lid();
        if !master.is_unicast() || !own.lid().is_unicast() || master == own.lid() {
            return Vec::new();
        }
        // A takeover must not wait for the master that has just gone.
        let is_master_lost = self.has_seen_other_master() && self.election(|election| election.master().is_none());
        let asks_all = !is_master_lost && self.now() >= self.query_pause_ends.get();
        let is_needed = |&port: &PortRef| {
            asks_all || self.guid_behind(state, port).is_none() || state.health.failures.cause(port).is_some()
        };
        let needed = Vec::from_iter(egress_ports.iter().copied().filter(is_needed));
        self.ask_sm(state, Route::Lid(master), &needed, |_| true).await
    }

    /// Asks a standby about the silent links that this master has never seen. Their leases would never end, because the
    /// standby's polls renew them.
    async fn ask_standby(&self, state: &SweepState, egress_ports: &[PortRef]) -> Vec<(PortRef, Guid)> {
        let needed = Vec::from_iter(egress_ports.iter().copied().filter(|&port| self.is_vacant(state, port)));
        if needed.is_empty() {
            return Vec::new();
        }
        let Some(path) = self.runtime.control(|control, _| control.take_last_poller()) else { return Vec::new() };
        // The standby's view may be older than ours.
        let is_credible = |far: PortKey| state.find_port(far.guid).is_none() || free_switch_port(state, far).is_some();
        self.ask_sm(state, Route::Directed(path), &needed, is_credible).await
    }

    async fn ask_sm(
        &self,
        state: &SweepState,
        route: Route,
        egress_ports: &[PortRef],
        is_credible: impl Fn(PortKey) -> bool,
    ) -> Vec<(PortRef, Guid)> {
        let Some(secret) = self.keyring().own_secret() else { return Vec::new() };
        let query = |port| LinkQuery(PortKey::of(state.topology(), port));
        let request = |&port: &PortRef| Request {
            node: Guid(0),
            path: route,
            method: Method::Get,
            attribute: AttributeId::SmInfo,
            modifier: 0,
            payload: query(port).payload(),
            m_key: query(port).m_key(secret),
            tries: Tries::Eager,
        };
        let mut told = Vec::new();
        for batch in egress_ports.chunks(QUERIES_PER_BATCH) {
            let outcomes = self.send_once(batch.iter().map(request).collect()).await;
            for (&port, outcome) in batch.iter().zip(&outcomes) {
                let far = outcome.ok().and_then(|answer| query(port).read_answer(&answer, secret));
                if let Some(far) = far.filter(|&far| far != state.cable_end(port) && is_credible(far)) {
                    self.keyring.borrow_mut().note_link(state.cable_end(port), far);
                    told.push((port, far.guid));
                }
            }
            if outcomes.iter().all(Result::is_err) {
                self.query_pause_ends.set(self.now() + QUERY_PAUSE);
                break;
            }
        }
        told
    }
}

/// The port that `end` names by its port GUID, if it is a known switch's and has no link in the model.
fn free_switch_port(state: &SweepState, end: PortKey) -> Option<PortRef> {
    let port = state.find_port(end.guid)?.node.port(end.number);
    (state.is_switch(port) && state.is_attached(port) && state.topology().peer(port).is_none()).then_some(port)
}
