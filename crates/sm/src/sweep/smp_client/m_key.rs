//! Puts an M_Key on each SMP, and learns from the answers which one each port has.

use std::cell::Ref;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use weft_fabric::PortRef;
use weft_mad::{
    Attribute, AttributeId, CapabilityMask, DirectedPath, Guid, Key, Method, NodeInfo, PAYLOAD_SIZE, Payload, PortInfo,
};

use super::{SmpClient, SmpOp};
use crate::control::Phase;
use crate::dispatch::{Request, Route, Tries};
use crate::keys::{Host, KeyScheme, Keyring, shown_key};
use crate::sweep::model::is_plausible;
use crate::sweep::state::{SweepState, Target};
use crate::{Configuration, Runtime};

/// How long after its own port has got a new key a standby still allows for ports with the old one.
const KEY_CHANGE_TIME: Duration = Duration::from_secs(60);

/// The M_Keys that have failed during one [`SmpClient::send`], by [`SmpOp::sma`].
#[derive(Debug, Default)]
pub(crate) struct TriedKeys(BTreeMap<Target, Vec<Key>>);

impl TriedKeys {
    pub(crate) fn forget(&mut self, sma: Target) {
        self.0.remove(&sma);
    }

    fn contains(&self, sma: Target, key: Key) -> bool {
        self.0.get(&sma).is_some_and(|keys| keys.contains(&key))
    }
}

impl<H: Runtime> SmpClient<'_, H> {
    pub(crate) fn keyring(&self) -> Ref<'_, Keyring> {
        self.keyring.borrow()
    }

    pub(crate) fn reconfigure(&mut self, configuration: Arc<Configuration>) {
        self.keyring.get_mut().reconfigure(&configuration.settings);
        self.configuration = configuration;
    }

    /// Whether another master may be changing the M_Key now. Each SMP with the wrong key would raise a trap, so a
    /// standby then keeps only one SMP in flight, and tries the other key before it resends.
    pub(super) fn is_key_changing(&self) -> bool {
        if self.epoch.is_some() || !self.keyring().has_keys() {
            return false;
        }
        let now = self.now();
        if self.keyring().expects_new_key() {
            self.key_change_ends.set(now + KEY_CHANGE_TIME);
        }
        now < self.key_change_ends.get() && self.election(|election| election.master().is_some())
    }

    pub(crate) async fn load_keys(&self) {
        self.begin_phase(Phase::ReadingKeys);
        let stored = self.runtime.stored_keys().await;
        self.keyring.borrow_mut().load(stored);
    }

    pub(crate) fn save_keys(&self) {
        let changes = self.keyring.borrow_mut().take_unsaved();
        if !changes.is_empty() {
            self.runtime.store_keys(changes);
        }
    }

    /// Notes that every port that SMPs reach has the key that the model shows.
    pub(crate) fn presume_m_keys(&self, state: &SweepState) {
        if self.keyring().has_keys() {
            for port in state.topology().end_ports().filter(|&port| state.is_managed(port)) {
                self.keyring.borrow_mut().note_key(state.topology().port(port).guid, state.info(port).m_key());
                self.note_host(state, port, state.info(port));
            }
        }
    }

    fn note_host(&self, state: &SweepState, port: PortRef, info: &PortInfo) {
        if !state.is_switch(port) {
            let has_sm = info.capabilities().contains(CapabilityMask::IS_SM);
            let host = if has_sm { Host::Sm } else { Host::LastRead(state.now) };
            self.hosts.borrow_mut().note(state.cable_end(port).guid, host);
        }
    }

    /// Waits up to `timeout` until the disk has all that a later start needs to find the scheme's keys.
    pub(crate) async fn store_scheme(&self, scheme: KeyScheme, timeout: Duration) -> Result<(), String> {
        let (entry, key) = self.keyring.borrow_mut().store_scheme(scheme);
        self.save_keys();
        self.runtime.store_m_key(entry, key, timeout).await
    }

    pub(super) fn save_key_ahead(&self, own_port: Guid, key: Key) {
        if key != Key::NONE {
            self.keyring.borrow_mut().store(own_port, key);
        }
        self.save_keys();
    }

    pub(super) fn key_for(&self, state: &SweepState, sma: Target, tried: &TriedKeys) -> Key {
        let keyring = self.keyring();
        if !keyring.has_keys() {
            return Key::NONE;
        }
        let port = self.port_guid(state, sma);
        let untried = keyring.preferences(port).find(|&key| !tried.contains(sma, key));
        untried.unwrap_or_else(|| keyring.first_choice(port))
    }

    /// Notes that `key` has failed. Returns whether there is another key to try.
    pub(super) fn has_other_key(&self, state: &SweepState, sma: Target, key: Key, tried: &mut TriedKeys) -> bool {
        if !tried.contains(sma, key) {
            tried.0.entry(sma).or_default().push(key);
        }
        !tried.contains(sma, self.key_for(state, sma, tried))
    }

    /// Learns from the reply to `op`, which carried `key`. Returns whether the reply hides the port's M_Key.
    pub(super) fn learn_key<A: Attribute>(&self, state: &SweepState, op: &SmpOp<A>, key: Key, reply: Payload) -> bool {
        let used_fallback_key = key != self.key_for(state, op.target, &TriedKeys::default());
        let is_key_changing = used_fallback_key && self.is_key_changing();
        let (port_guid, shown) = match op.target {
            Target::Behind(egress_port) => {
                let Some(far) = Some(NodeInfo::from_payload(reply)).filter(is_plausible) else { return false };
                // A key of one port says nothing about another port whose GUID the node claims.
                if self.keyring().is_per_port() && self.guid_behind(state, egress_port) != Some(far.port_guid()) {
                    return false;
                }
                (far.port_guid(), None)
            }
            Target::Node(port) if state.is_end_port(port) && op.is_port_info_of(port) => {
                let written = op.payload.as_ref().map(|info| PortInfo::from_payload(info.payload()).m_key());
                let Some(shown) = written.or(shown_key(&PortInfo::from_payload(reply))) else { return true };
                self.note_host(state, port, &PortInfo::from_payload(reply));
                (state.cable_end(port).guid, Some(shown))
            }
            Target::Node(port) => (state.cable_end(port).guid, None),
        };
        let mut keyring = self.keyring.borrow_mut();
        // A Set that changes the key is ignored when it is resent with the old one.
        // A fallback key that works for such a Set therefore says nothing about other ports.
        if used_fallback_key && (op.payload.is_none() || shown.is_none()) {
            keyring.note_fallback(port_guid, key, is_key_changing);
        }
        if let Some(shown) = shown {
            keyring.note_key(port_guid, shown);
        }
        false
    }

    pub(crate) async fn local_node(&self) -> Option<NodeInfo> {
        let own_guid = self.runtime.control(|control, _| control.sm_info().guid());
        let keys = self.keyring().candidates(Some(own_guid));
        for (turn, m_key) in keys.into_iter().enumerate() {
            let request = Request {
                node: Guid(0),
                path: Route::Directed(DirectedPath::LOCAL),
                method: Method::Get,
                attribute: AttributeId::NodeInfo,
                modifier: 0,
                payload: [0; PAYLOAD_SIZE],
                m_key,
                tries: Tries::LoadedConfiguration,
            };
            if let Ok(reply) = self.send_once(vec![request]).await.pop()? {
                if turn > 0 {
                    self.keyring.borrow_mut().note_fallback(own_guid, m_key, false);
                }
                return Some(NodeInfo::from_payload(reply));
            }
        }
        None
    }

    fn port_guid(&self, state: &SweepState, target: Target) -> Option<Guid> {
        match target {
            Target::Node(port) => Some(state.cable_end(port).guid),
            Target::Behind(egress_port) => self.guid_behind(state, egress_port),
        }
    }
}
