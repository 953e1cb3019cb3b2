//! Which M_Key to send to a port, and which to try next. A wrong key costs a timeout, so the first choice matters.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use weft_config::Settings;
use weft_fabric::PortKey;
use weft_mad::{Guid, Key, Lid};

use super::KeyCache;

/// Besides `m_key`, the SM tries this many formerly configured keys and this many stored keys on any port.
pub(crate) const SPARE_KEYS: usize = 2;
/// Room for a full subnet, and as many absent ports.
const MAX_PORTS: usize = 2 * Lid::MAX_UNICAST.0 as usize;

/// The number of entries that fit in the largest `neighbors` file that is read.
const MAX_LINK_ENDS: usize = 1_000_000;

#[derive(Debug, Default)]
pub(crate) struct Keyring {
    own_port: Guid,
    configured: Key,
    /// The former values of `m_key`, the latest first.
    formerly_configured: Vec<Key>,
    /// From `guid2mkey`: the key of our own port, and then the most common keys.
    commonly_stored: Vec<Key>,
    /// The keys that the subnet had before this process started.
    formerly_stored: Vec<Key>,
    looks_up: bool,
    stored: KeyCache,
    unsaved: KeyCache,
    /// The key that each port last showed or responded to.
    working: BTreeMap<Guid, Key>,
    /// A key of ours that has worked where the first choice did not. The stored keys are then likely to be stale.
    fallback: Option<Key>,
    /// Most subnets have no M_Key at all, and their SMPs need no search for one.
    has_seen_key: bool,
}

impl Keyring {
    pub(crate) fn new(own_port: Guid, formerly_stored: Vec<Key>) -> Self {
        Self { own_port, has_seen_key: !formerly_stored.is_empty(), formerly_stored, ..Self::default() }
    }

    pub(crate) fn reconfigure(&mut self, settings: &Settings) {
        let former = std::mem::replace(&mut self.configured, settings.m_key());
        if ![Key::NONE, settings.m_key()].contains(&former) {
            self.formerly_configured.retain(|&key| key != former);
            self.formerly_configured.insert(0, former);
            self.formerly_configured.truncate(SPARE_KEYS);
        }
        self.looks_up = settings.m_key_lookup;
        self.has_seen_key |= settings.m_key() != Key::NONE;
    }

    pub(crate) fn load(&mut self, mut stored: KeyCache) {
        stored.merge(&self.unsaved);
        let mut counts = BTreeMap::<u64, usize>::new();
        for key in stored.m_keys.values().filter(|&&key| key != Key::NONE) {
            *counts.entry(key.0).or_default() += 1;
        }
        self.has_seen_key |= !counts.is_empty();
        let mut keys: Vec<_> = counts.into_iter().collect();
        let own = stored.m_keys.get(&self.own_port).map(|key| key.0);
        keys.retain(|&(key, count)| count > 1 || Some(key) == own);
        keys.sort_by_key(|&(key, count)| (Some(key) != own, Reverse(count)));
        self.commonly_stored = keys.into_iter().take(SPARE_KEYS).map(|(key, _)| Key(key)).collect();
        self.stored = stored;
    }

    /// What has been learned since the last call.
    pub(crate) fn take_unsaved(&mut self) -> KeyCache {
        std::mem::take(&mut self.unsaved)
    }

    /// The port GUID that was last found at the remote end of a link. `end` holds a port GUID too.
    pub(crate) fn neighbor(&self, end: PortKey) -> Option<Guid> {
        self.stored.neighbors.get(&end).map(|remote| remote.guid)
    }

    /// If false, the only candidate for every port is [`Key::NONE`].
    pub(crate) fn has_keys(&self) -> bool {
        self.has_seen_key
    }

    /// The keys to try, in order. There is at least one.
    pub(crate) fn candidates(&self, port: Option<Guid>) -> Vec<Key> {
        let mut keys = vec![self.first_choice(port)];
        for key in self.preferences(port) {
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        keys
    }

    pub(crate) fn first_choice(&self, port: Option<Guid>) -> Key {
        self.preferences(port).next().unwrap_or(Key::NONE)
    }

    /// The keys to try, in order, perhaps with repeats. A port without an M_Key accepts any, so it gets the configured
    /// key: the Set that installs that key can then safely be resent.
    pub(crate) fn preferences(&self, port: Option<Guid>) -> impl Iterator<Item = Key> {
        let of_port = move |keys: &BTreeMap<Guid, Key>| port.and_then(|guid| keys.get(&guid).copied());
        let working = of_port(&self.working).map(|key| if key == Key::NONE { self.configured } else { key });
        let stored = self.looks_up.then_some(&self.stored.m_keys).into_iter().filter_map(of_port);
        working.into_iter().chain(self.fallback).chain(stored).chain(self.shared_keys()).filter(|&key| key != Key::NONE)
    }

    /// Whether our own port has another key than `m_key`, so that the master may change the subnet's key at any moment.
    pub(crate) fn expects_new_key(&self) -> bool {
        let is_other = |own: &Key| ![Key::NONE, self.configured].contains(own);
        self.configured != Key::NONE && self.working.get(&self.own_port).is_some_and(is_other)
    }

    /// Notes that the port has responded to `key` after it ignored the first choice.
    pub(crate) fn note_fallback(&mut self, port: Guid, key: Key, is_key_changing: bool) {
        // A subnet has one M_Key, so a master that has changed our port's key has changed the others too. Another
        // port's key counts for the rest only during a key change, since a host may insist on an old key.
        let applies_to_all = port == self.own_port || is_key_changing;
        if applies_to_all && let Some(&former) = self.working.get(&port) {
            self.working.retain(|_, working| ![former, Key::NONE].contains(working));
        }
        if applies_to_all || key == self.configured {
            self.fallback = Some(key);
        }
        self.note_working(port, key);
    }

    /// Notes that the port has shown this key, or has accepted it in a Set.
    pub(crate) fn note_key(&mut self, port: Guid, key: Key) {
        let is_ours = key == Key::NONE || self.shared_keys().any(|shared| shared == key);
        if !self.looks_up && !is_ours {
            return;
        }
        self.note_working(port, key);
        self.store(port, key);
    }

    pub(crate) fn store(&mut self, port: Guid, key: Key) {
        let stored = self.stored.m_keys.get(&port);
        if stored.map_or(self.stored.m_keys.len() < MAX_PORTS, |&stored| stored != key) {
            self.stored.m_keys.insert(port, key);
            self.unsaved.m_keys.insert(port, key);
        }
    }

    /// Both ends hold port GUIDs, not node GUIDs.
    pub(crate) fn note_link(&mut self, one: PortKey, other: PortKey) {
        let leads_to = |from, to| self.stored.neighbors.get(from) == Some(to);
        let has_room = self.stored.neighbors.len() < MAX_LINK_ENDS;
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
        self.has_seen_key |= key != Key::NONE;
        self.working.insert(port, key);
    }

    /// The keys to try on any port. They omit a key that only one port has shown, or else any host could make us try
    /// keys of its choice.
    fn shared_keys(&self) -> impl Iterator<Item = Key> {
        let stored = self.commonly_stored.iter().chain(&self.formerly_stored).filter(|_| self.looks_up);
        [&self.configured].into_iter().chain(&self.formerly_configured).chain(stored).copied()
    }
}
