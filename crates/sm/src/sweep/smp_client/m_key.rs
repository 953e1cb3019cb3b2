//! Puts an M_Key on each SMP, and learns from the answers which one each port has.

use std::cell::Ref;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use weft_fabric::PortRef;
use weft_mad::{Attribute, AttributeId, DirectedPath, Guid, Key, Method, NodeInfo, PAYLOAD_SIZE, Payload, PortInfo};

use super::{Query, Target, Wire};
use crate::control::Phase;
use crate::dispatch::{Request, Ticket, Tries};
use crate::keys::{CableEnd, Keyring, shown_key};
use crate::sweep::model::Known;
use crate::sweep::discover::is_plausible;
use crate::{Configuration, Host};

/// How long after its own port has got a new key a standby still allows for ports with the old one.
const KEY_CHANGE_TIME: Duration = Duration::from_secs(60);

/// The keys that have not served in one exchange, by [`Query::agent`].
#[derive(Debug, Default)]
pub struct TriedKeys(BTreeMap<Target, Vec<Key>>);

impl TriedKeys {
    pub fn forget(&mut self, agent: Target) {
        self.0.remove(&agent);
    }

    fn contains(&self, agent: Target, key: Key) -> bool {
        self.0.get(&agent).is_some_and(|keys| keys.contains(&key))
    }
}

impl<H: Host> Wire<'_, H> {
    pub fn keyring(&self) -> Ref<'_, Keyring> {
        self.keyring.borrow()
    }

    pub fn reconfigure(&mut self, configuration: Arc<Configuration>) {
        self.keyring.get_mut().reconfigure(&configuration.settings);
        self.configuration = configuration;
        self.reloads += 1;
    }

    /// Whether another master may be changing the M_Key now. Each SMP with the wrong key would raise a trap, so a
    /// standby then has one in flight, and does not resend it before it has tried the other key.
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

    pub async fn load_keys(&self) {
        self.begin(Phase::ReadingKeys);
        let stored = self.host.stored_keys().await;
        self.keyring.borrow_mut().load(stored);
    }

    pub fn save_keys(&self) {
        let changes = self.keyring.borrow_mut().take_unsaved();
        if !changes.is_empty() {
            self.host.store_keys(changes);
        }
    }

    /// Keeps the key in force in our own port's entry of `guid2mkey`, although that port may still show the former one.
    pub fn save_key_ahead(&self, known: &Known) {
        if known.protection.key != Key::NONE {
            self.keyring.borrow_mut().store(known.cable_end(known.root).port_guid, known.protection.key);
        }
        self.save_keys();
    }

    pub(super) fn key_for(&self, known: &Known, agent: Target, tried: &TriedKeys) -> Key {
        let keyring = self.keyring();
        if !keyring.has_keys() {
            return Key::NONE;
        }
        let port = self.port_guid(known, agent);
        let untried = keyring.preferences(port).find(|&key| !tried.contains(agent, key));
        untried.unwrap_or_else(|| keyring.first_choice(port))
    }

    /// Notes that `key` has not served. Returns whether there is another to try.
    pub(super) fn has_other_key(&self, known: &Known, agent: Target, key: Key, tried: &mut TriedKeys) -> bool {
        if !tried.contains(agent, key) {
            tried.0.entry(agent).or_default().push(key);
        }
        !tried.contains(agent, self.key_for(known, agent, tried))
    }

    /// Learns from the reply to `query`, which carried `key`. Returns whether it hides the port's key.
    pub(super) fn learn_key<A: Attribute>(&self, known: &Known, query: &Query<A>, key: Key, reply: Payload) -> bool {
        let is_rescue = key != self.key_for(known, query.target, &TriedKeys::default());
        let is_key_changing = is_rescue && self.is_key_changing();
        let mut keyring = self.keyring.borrow_mut();
        let (port_guid, shown) = match query.target {
            Target::Behind(gate) => {
                let Some(far) = Some(NodeInfo::from_payload(reply)).filter(is_plausible) else { return false };
                let far = CableEnd { port_guid: far.port_guid(), number: far.local_port() };
                keyring.note_cable(known.cable_end(gate), far);
                (far.port_guid, None)
            }
            Target::Node(port) if known.is_end_port(port) && query.is_port_info_of(port) => {
                let written = query.payload.as_ref().map(|info| PortInfo::from_payload(info.payload()).m_key());
                let Some(shown) = written.or(shown_key(&PortInfo::from_payload(reply))) else { return true };
                (known.cable_end(port).port_guid, Some(shown))
            }
            Target::Node(port) => (known.cable_end(port).port_guid, None),
        };
        // A Set that changes the key is ignored when it is sent again, which says nothing of other ports.
        if is_rescue && (query.payload.is_none() || shown.is_none()) {
            keyring.note_rescue(port_guid, key, is_key_changing);
        }
        shown.into_iter().for_each(|shown| keyring.note_key(port_guid, shown));
        false
    }

    pub async fn local_node(&self) -> Option<NodeInfo> {
        let own_guid = self.host.control(|control, _| control.sm_info().guid());
        let keys = self.keyring().candidates(Some(own_guid));
        for (turn, m_key) in keys.into_iter().enumerate() {
            let request = Request {
                node: Guid(0),
                path: DirectedPath::LOCAL,
                method: Method::Get,
                attribute: AttributeId::NodeInfo,
                modifier: 0,
                payload: [0; PAYLOAD_SIZE],
                m_key,
                tries: Tries::Configured,
            };
            self.submit(vec![(Ticket(0), request)]);
            if let (_, Ok(reply)) = self.completions().await.pop()? {
                if turn > 0 {
                    self.keyring.borrow_mut().note_rescue(own_guid, m_key, false);
                }
                return Some(NodeInfo::from_payload(reply));
            }
        }
        None
    }

    fn port_guid(&self, known: &Known, target: Target) -> Option<Guid> {
        let guid_of = |port: PortRef| known.cable_end(port).port_guid;
        match target {
            Target::Node(port) => Some(guid_of(port)),
            Target::Behind(gate) => {
                known.topology.peer(gate).map(guid_of).or_else(|| self.keyring().neighbor(known.cable_end(gate)))
            }
        }
    }
}
