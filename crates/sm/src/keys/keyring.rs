//! Which M_Key to send to a port, and which to try next. A wrong key costs a timeout, so the first choice matters.
//!
//! A host reads every key that reaches it. While each port has its own key, a port is therefore sent only its own
//! keys, and shared keys that every host has seen.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use weft_config::Settings;
use weft_fabric::PortKey;
use weft_mad::{Guid, Key, Lid, PortNum};

use super::{KeyCache, KeyScheme, Secret};

/// Besides `m_key`, the SM tries this many formerly configured keys and this many stored keys on any port.
pub(crate) const SPARE_KEYS: usize = 2;
/// Room for a full subnet, and as many absent ports.
pub(super) const MAX_PORTS: usize = 2 * Lid::MAX_UNICAST.0 as usize;

/// The number of entries that fit in the largest `neighbors` file that is read.
const MAX_LINK_ENDS: usize = 1_000_000;
const MAX_PUBLIC_KEYS: usize = 4 * SPARE_KEYS;
/// A GUID with this many recorded links is a switch's. A host can add one link to any absent port's GUID.
const LINKS_OF_A_SWITCH: usize = 3;

/// `guid2mkey` holds the last secrets under these GUIDs, the latest first. No port's entry may use them.
const SECRET_ENTRIES: [Guid; SPARE_KEYS] = [Guid(u64::MAX), Guid(u64::MAX - 1)];
/// The entry for the shared key that is replacing a key for each port.
const NEXT_SHARED_ENTRY: Guid = Guid(u64::MAX - 2);

#[derive(Debug, Default)]
pub(crate) struct Keyring {
    own_port: Guid,
    configured: KeyScheme,
    /// The former values of `m_key`, the latest first.
    formerly_configured: Vec<KeyScheme>,
    /// From `guid2mkey`: the key of our own port, and then the most common keys.
    commonly_stored: Vec<Key>,
    /// The keys that the subnet had before this process started.
    formerly_stored: Vec<Key>,
    /// The secrets in `guid2mkey`, the latest first.
    stored_secrets: Vec<Secret>,
    /// See [`NEXT_SHARED_ENTRY`].
    next_shared: Option<Key>,
    /// The secret behind our own port's key. A reboot of the port does not end it.
    own_secret: Option<Secret>,
    /// The shared keys that the subnet is known to have had, the latest first.
    public_keys: Vec<Key>,
    looks_up: bool,
    stored: KeyCache,
    unsaved: KeyCache,
    /// The key that each port last showed or responded to, and where that key comes from.
    working: BTreeMap<Guid, (Key, KeyScheme)>,
    /// A key of ours that has worked where the first choice did not. The stored keys are then likely to be stale.
    fallback: Option<KeyScheme>,
    /// Most subnets have no M_Key at all, and their SMPs need no search for one.
    has_seen_key: bool,
}

impl Keyring {
    pub(crate) fn new(own_port: Guid, formerly_stored: Vec<Key>) -> Self {
        Self { own_port, has_seen_key: !formerly_stored.is_empty(), formerly_stored, ..Self::default() }
    }

    pub(crate) fn reconfigure(&mut self, settings: &Settings) {
        let former = std::mem::replace(&mut self.configured, KeyScheme::new(settings));
        if ![KeyScheme::NONE, self.configured].contains(&former) {
            put_first(&mut self.formerly_configured, former, SPARE_KEYS);
        }
        self.looks_up = settings.m_key_lookup;
        self.has_seen_key |= settings.m_key() != Key::NONE;
    }

    pub(crate) fn load(&mut self, mut stored: KeyCache) {
        stored.merge(&self.unsaved);
        let secrets = SECRET_ENTRIES.iter().filter_map(|entry| stored.m_keys.remove(entry));
        self.stored_secrets = secrets.filter(|&key| key != Key::NONE).map(Secret).collect();
        self.next_shared = stored.m_keys.remove(&NEXT_SHARED_ENTRY);
        let mut counts = BTreeMap::<u64, usize>::new();
        for key in stored.m_keys.values().filter(|&&key| key != Key::NONE) {
            *counts.entry(key.0).or_default() += 1;
        }
        self.has_seen_key |= !counts.is_empty() || !self.stored_secrets.is_empty();
        let mut keys: Vec<_> = counts.into_iter().collect();
        let own = stored.m_keys.get(&self.own_port).copied();
        let own_secret = own.and_then(|key| self.scheme_of(self.own_port, key).secret());
        let own = own.filter(|_| own_secret.is_none()).map(|key| key.0);
        keys.retain(|&(key, count)| count > 1 || Some(key) == own);
        keys.sort_by_key(|&(key, count)| (Some(key) != own, Reverse(count)));
        keys.truncate(SPARE_KEYS);
        for &(key, _) in keys.iter().filter(|&&(_, count)| count > 1) {
            put_first(&mut self.public_keys, Key(key), MAX_PUBLIC_KEYS);
        }
        self.commonly_stored = keys.into_iter().map(|(key, _)| Key(key)).collect();
        if !self.working.contains_key(&self.own_port) {
            self.own_secret = own_secret;
        }
        self.stored = stored;
    }

    /// What has been learned since the last call.
    pub(crate) fn take_unsaved(&mut self) -> KeyCache {
        std::mem::take(&mut self.unsaved)
    }

    /// The port that was last found at the remote end of a link. Both ends hold port GUIDs.
    pub(crate) fn neighbor(&self, end: PortKey) -> Option<PortKey> {
        self.stored.neighbors.get(&end).copied()
    }

    /// The remote ends of all links that were last found with this port GUID.
    pub(crate) fn neighbors_of(&self, guid: Guid) -> impl Iterator<Item = PortKey> {
        let end = |number| PortKey { guid, number: PortNum(number) };
        self.stored.neighbors.range(end(0)..=end(u8::MAX)).map(|(_, &remote)| remote)
    }

    /// Whether the key for this GUID is a switch's own, which no HCA may get.
    pub(crate) fn guards_switch(&self, guid: Guid) -> bool {
        self.is_per_port() && self.neighbors_of(guid).take(LINKS_OF_A_SWITCH).count() == LINKS_OF_A_SWITCH
    }

    /// Whether the ports have keys of their own, or are to get them.
    pub(crate) fn is_per_port(&self) -> bool {
        self.own_secret.or(self.configured.secret()).is_some()
    }

    pub(crate) fn own_secret(&self) -> Option<Secret> {
        self.own_secret
    }

    /// Where a key of this port comes from. A key that no known secret gives counts as shared.
    pub(crate) fn scheme_of(&self, port: Guid, key: Key) -> KeyScheme {
        match self.working.get(&port) {
            Some(&(working, scheme @ KeyScheme::PerPort(_))) if working == key => scheme,
            _ if key == Key::NONE || self.is_configured(key) => KeyScheme::Shared(key),
            _ => {
                // The subnet may use our `m_key` as its secret, although our file lacks `m_key_per_port`.
                let known = self.own_secret.iter().chain(&self.stored_secrets).copied();
                let secret = self.configured_keys().map(Secret).chain(known).find(|it| it.key_of(port) == key);
                secret.map_or(KeyScheme::Shared(key), KeyScheme::PerPort)
            }
        }
    }

    /// Whether the scheme's keys may be sent to other ports than our own.
    pub(crate) fn may_send(&self, scheme: KeyScheme) -> bool {
        match scheme {
            KeyScheme::Shared(key) if self.is_per_port() && key != Key::NONE => {
                self.public_keys.contains(&key) || self.formerly_stored.contains(&key)
            }
            _ => true,
        }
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
        let key_in = move |scheme: KeyScheme| match scheme {
            KeyScheme::Shared(key) => (port == Some(self.own_port) || self.may_send(scheme)).then_some(key),
            KeyScheme::PerPort(secret) => port.map(|port| secret.key_of(port)),
        };
        let working = port.and_then(|port| self.working.get(&port));
        let working = working.and_then(|&(key, _)| if key == Key::NONE { key_in(self.configured) } else { Some(key) });
        let stored = port.filter(|_| self.looks_up).and_then(|port| self.stored.m_keys.get(&port).copied());
        // An SMP to our own port crosses no link, so that port can show whether the subnet shares `m_key`.
        let m_key = self.configured.setting();
        let either_way = [KeyScheme::Shared(m_key), KeyScheme::PerPort(Secret(m_key))];
        let either_way = either_way.into_iter().filter(move |_| port == Some(self.own_port) && m_key != Key::NONE);
        let first = working.into_iter().chain(self.fallback.into_iter().filter_map(key_in)).chain(stored);
        first.chain(self.schemes().chain(either_way).filter_map(key_in)).filter(|&key| key != Key::NONE)
    }

    /// Whether our own port has another key than `m_key` gives, so that the master may change the subnet's keys at any
    /// moment.
    pub(crate) fn expects_new_key(&self) -> bool {
        let is_other = |(_, own): &(Key, KeyScheme)| ![KeyScheme::NONE, self.configured].contains(own);
        self.configured != KeyScheme::NONE && self.working.get(&self.own_port).is_some_and(is_other)
    }

    /// Notes that the port has responded to `key` after it ignored the first choice.
    pub(crate) fn note_fallback(&mut self, port: Guid, key: Key, is_key_changing: bool) {
        // A subnet has one `m_key`, so a master that has changed our port's key has changed the others too. Another
        // port's key counts for the rest only during a key change, since a host may insist on an old key.
        let applies_to_all = port == self.own_port || is_key_changing;
        let scheme = self.scheme_of(port, key);
        if applies_to_all && let Some(&(_, former)) = self.working.get(&port) {
            self.working.retain(|_, (_, working)| ![former, KeyScheme::NONE].contains(working));
        }
        if applies_to_all || scheme == self.configured {
            self.fallback = Some(scheme);
        }
        self.note_working(port, key);
    }

    /// Notes that the port has shown this key, or has accepted it in a Set.
    pub(crate) fn note_key(&mut self, port: Guid, key: Key) {
        let is_ours = || key == Key::NONE || self.schemes().any(|scheme| scheme.key_of(port) == key);
        if !self.looks_up && !is_ours() {
            return;
        }
        self.note_working(port, key);
        self.store(port, key);
    }

    /// Returns the entry of `guid2mkey` from which a later start can find every key of the scheme.
    pub(crate) fn store_scheme(&mut self, scheme: KeyScheme) -> (Guid, Key) {
        let Some(secret) = scheme.secret() else {
            // Our own port's entry alone could be a key that only this port has.
            if self.is_per_port() {
                self.unsaved.m_keys.insert(NEXT_SHARED_ENTRY, scheme.setting());
            }
            return (self.own_port, scheme.setting());
        };
        put_first(&mut self.stored_secrets, secret, SPARE_KEYS);
        self.unsaved.m_keys.extend(SECRET_ENTRIES.into_iter().zip(self.stored_secrets.iter().map(|secret| secret.0)));
        (SECRET_ENTRIES[0], secret.0)
    }

    pub(crate) fn store(&mut self, port: Guid, key: Key) {
        if SECRET_ENTRIES.contains(&port) || port == NEXT_SHARED_ENTRY {
            return;
        }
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
        let scheme = self.scheme_of(port, key);
        self.working.insert(port, (key, scheme));
        if port == self.own_port && (key != Key::NONE || self.configured == KeyScheme::NONE) {
            self.note_own_scheme(scheme);
        }
    }

    fn note_own_scheme(&mut self, scheme: KeyScheme) {
        let former = std::mem::replace(&mut self.own_secret, scheme.secret());
        match scheme {
            KeyScheme::PerPort(secret) if former != Some(secret) => _ = self.store_scheme(scheme),
            // A master writes its own port first, and the hosts get the key next.
            KeyScheme::Shared(key) if self.is_configured(key) || self.next_shared == Some(key) => {
                put_first(&mut self.public_keys, key, MAX_PUBLIC_KEYS);
            }
            _ => {}
        }
    }

    /// The present and the former values of `m_key`.
    fn configured_keys(&self) -> impl Iterator<Item = Key> {
        let schemes = [&self.configured].into_iter().chain(&self.formerly_configured);
        schemes.map(|scheme| scheme.setting()).filter(|&key| key != Key::NONE)
    }

    fn is_configured(&self, key: Key) -> bool {
        self.configured_keys().any(|configured| configured == key)
    }

    /// The schemes to try on any port. They omit a key that only one port has shown, or else any host could make us try
    /// keys of its choice.
    fn schemes(&self) -> impl Iterator<Item = KeyScheme> {
        let shared = self.commonly_stored.iter().chain(&self.formerly_stored).copied().map(KeyScheme::Shared);
        let stored = self.stored_secrets.iter().copied().map(KeyScheme::PerPort).chain(shared);
        let configured = [&self.configured].into_iter().chain(&self.formerly_configured).copied();
        configured.chain(self.own_secret.map(KeyScheme::PerPort)).chain(stored.filter(|_| self.looks_up))
    }
}

/// Moves `value` to the front of a list that holds at most `limit` values.
fn put_first<T: PartialEq>(list: &mut Vec<T>, value: T, limit: usize) {
    list.retain(|other| *other != value);
    list.insert(0, value);
    list.truncate(limit);
}
