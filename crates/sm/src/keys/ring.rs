//! Which key to send to a port, and which to try next. A wrong one costs a timeout, so the first choice matters.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use weft_config::Settings;
use weft_mad::{Guid, Key, Lid};

use super::{CableEnd, KeyCache};

/// How many keys besides `m_key` are tried on any port: of those that were configured before, and of the stored ones.
pub const SPARE_KEYS: usize = 2;
/// Room for a full subnet, and as many ports that are away.
const MAX_PORTS: usize = 2 * Lid::MAX_UNICAST.0 as usize;

/// As many as fit in the largest `neighbors` that is read.
const MAX_CABLE_ENDS: usize = 1_000_000;

#[derive(Debug, Default)]
pub struct Keyring {
    own_port: Guid,
    configured: Key,
    /// The latest first.
    formerly_configured: Vec<Key>,
    /// That of our own port, and then the most common.
    commonly_stored: Vec<Key>,
    /// Those that the subnet had before this process started.
    formerly_stored: Vec<Key>,
    looks_up: bool,
    stored: KeyCache,
    unsaved: KeyCache,
    /// What each port last showed or answered to.
    working: BTreeMap<Guid, Key>,
    /// A key of ours that has worked where the first choice did not. What is stored is then likely to be out of date.
    rescuer: Option<Key>,
    /// Most subnets have no key at all, and their SMPs need no search for one.
    has_met_key: bool,
}

impl Keyring {
    pub fn new(own_port: Guid, formerly_stored: Vec<Key>) -> Self {
        Self { own_port, has_met_key: !formerly_stored.is_empty(), formerly_stored, ..Self::default() }
    }

    pub fn reconfigure(&mut self, settings: &Settings) {
        let former = std::mem::replace(&mut self.configured, settings.m_key());
        if ![Key::NONE, settings.m_key()].contains(&former) {
            self.formerly_configured.retain(|&key| key != former);
            self.formerly_configured.insert(0, former);
            self.formerly_configured.truncate(SPARE_KEYS);
        }
        self.looks_up = settings.m_key_lookup;
        self.has_met_key |= settings.m_key() != Key::NONE;
    }

    pub fn load(&mut self, mut stored: KeyCache) {
        stored.merge(&self.unsaved);
        let mut counts = BTreeMap::<u64, usize>::new();
        stored.m_keys.values().filter(|&&key| key != Key::NONE).for_each(|key| *counts.entry(key.0).or_default() += 1);
        self.has_met_key |= !counts.is_empty();
        let mut keys: Vec<_> = counts.into_iter().collect();
        let own = stored.m_keys.get(&self.own_port).map(|key| key.0);
        keys.retain(|&(key, count)| count > 1 || Some(key) == own);
        keys.sort_by_key(|&(key, count)| (Some(key) != own, Reverse(count)));
        self.commonly_stored = keys.into_iter().take(SPARE_KEYS).map(|(key, _)| Key(key)).collect();
        self.stored = stored;
    }

    /// What has been learned since the last call.
    pub fn take_unsaved(&mut self) -> KeyCache {
        std::mem::take(&mut self.unsaved)
    }

    /// The port GUID that was last found at the far end of this cable.
    pub fn neighbor(&self, end: CableEnd) -> Option<Guid> {
        self.stored.neighbors.get(&end).map(|far| far.port_guid)
    }

    /// Otherwise every port's only candidate is [`Key::NONE`].
    pub fn has_keys(&self) -> bool {
        self.has_met_key
    }

    /// The keys to try, in order. There is at least one.
    pub fn candidates(&self, port: Option<Guid>) -> Vec<Key> {
        let mut keys = vec![self.first_choice(port)];
        for key in self.preferences(port) {
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        keys
    }

    pub fn first_choice(&self, port: Option<Guid>) -> Key {
        self.preferences(port).next().unwrap_or(Key::NONE)
    }

    /// A key may come twice. A port without one takes any, so it gets the configured one: the Set that installs that
    /// key can then be sent twice.
    pub fn preferences(&self, port: Option<Guid>) -> impl Iterator<Item = Key> {
        let of_port = move |keys: &BTreeMap<Guid, Key>| port.and_then(|guid| keys.get(&guid).copied());
        let working = of_port(&self.working).map(|key| if key == Key::NONE { self.configured } else { key });
        let stored = self.looks_up.then_some(&self.stored.m_keys).into_iter().filter_map(of_port);
        working.into_iter().chain(self.rescuer).chain(stored).chain(self.shared_keys()).filter(|&key| key != Key::NONE)
    }

    /// Our own port has another key than `m_key`, so the master may change the subnet's key at any moment.
    pub fn expects_new_key(&self) -> bool {
        let is_other = |own: &Key| ![Key::NONE, self.configured].contains(own);
        self.configured != Key::NONE && self.working.get(&self.own_port).is_some_and(is_other)
    }

    /// The port has answered to `key`, after it had ignored the first choice.
    pub fn note_rescue(&mut self, port: Guid, key: Key, is_key_changing: bool) {
        // One key serves a subnet, so the master that has changed our port's has changed the others' too. A host
        // that insists on an old key proves nothing of the kind, unless the change may still be under way.
        let speaks_for_all = port == self.own_port || is_key_changing;
        if let Some(&former) = self.working.get(&port).filter(|_| speaks_for_all) {
            self.working.retain(|_, working| ![former, Key::NONE].contains(working));
        }
        if speaks_for_all || key == self.configured {
            self.rescuer = Some(key);
        }
        self.note_working(port, key);
    }

    /// The port has shown this key, or has accepted it in a Set.
    pub fn note_key(&mut self, port: Guid, key: Key) {
        let is_ours = key == Key::NONE || self.shared_keys().any(|shared| shared == key);
        if !self.looks_up && !is_ours {
            return;
        }
        self.note_working(port, key);
        self.store(port, key);
    }

    pub fn store(&mut self, port: Guid, key: Key) {
        let stored = self.stored.m_keys.get(&port);
        if stored.map_or(self.stored.m_keys.len() < MAX_PORTS, |&stored| stored != key) {
            self.stored.m_keys.insert(port, key);
            self.unsaved.m_keys.insert(port, key);
        }
    }

    pub fn note_cable(&mut self, one: CableEnd, other: CableEnd) {
        let leads_to = |from, to| self.stored.neighbors.get(from) == Some(to);
        let has_room = self.stored.neighbors.len() < MAX_CABLE_ENDS;
        if has_room && !(leads_to(&one, &other) && leads_to(&other, &one)) {
            for cache in [&mut self.stored, &mut self.unsaved] {
                cache.set_neighbor(one, other);
                cache.set_neighbor(other, one);
            }
        }
    }

    fn note_working(&mut self, port: Guid, key: Key) {
        if self.working.len() >= MAX_PORTS {
            self.working.clear();
        }
        self.has_met_key |= key != Key::NONE;
        self.working.insert(port, key);
    }

    /// A key that one port has shown is not among them, or any host could have us try keys of its choice.
    fn shared_keys(&self) -> impl Iterator<Item = Key> {
        let stored = self.commonly_stored.iter().chain(&self.formerly_stored).filter(|_| self.looks_up);
        [&self.configured].into_iter().chain(&self.formerly_configured).chain(stored).copied()
    }
}
