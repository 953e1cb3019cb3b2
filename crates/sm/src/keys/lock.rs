//! The M_Key check on SMInfo. The port hands that attribute to us unchecked.

use std::time::Duration;

use tracing::{error, info};
use weft_config::Settings;
use weft_mad::{Key, Moment, PortInfo};

use super::protection::{HIDES_KEY, shown_key};

/// After a change of key, other managers may poll with the old one for this long, until they have seen the change.
const GRACE: Duration = Duration::from_secs(60);

/// The protection of the manager's own port, as last read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lock {
    /// `None` if the port hides it from us.
    key: Option<Key>,
    level: u8,
    /// The master may have given it to the port since.
    configured: Key,
}

impl Lock {
    pub fn of(own: &PortInfo, settings: &Settings) -> Self {
        // OpenSM writes the level even without a key, and such a port looks as if it hid one.
        let has_level_only = settings.m_key() == Key::NONE && settings.m_key_protection_level == HIDES_KEY;
        let key = shown_key(own).or(has_level_only.then_some(Key::NONE));
        Self { key, level: own.m_key_protection(), configured: settings.m_key() }
    }

    /// Of a port that has not been read, as it never is if it has another key at level 2.
    fn assumed(settings: &Settings) -> Self {
        Self { key: Some(settings.m_key()), level: settings.m_key_protection_level, configured: settings.m_key() }
    }

    pub fn is_hidden(self) -> bool {
        self.key.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Write,
    Read,
    ReadWithoutKeys,
    Denied,
}

#[derive(Debug)]
pub struct Guard {
    lock: Lock,
    was_read: bool,
    former: Option<(Key, Moment)>,
}

impl Guard {
    pub fn new(settings: &Settings) -> Self {
        Self { lock: Lock::assumed(settings), was_read: false, former: None }
    }

    pub fn update(&mut self, lock: Lock, now: Moment) {
        let before = std::mem::replace(&mut self.lock, lock).key;
        match (before, lock.key) {
            _ if before == lock.key => {}
            (_, None) => error!(
                target: "system",
                code = "8110",
                "The manager's own port hides its M_Key from every key that we hold. If it has one, this manager \
                 cannot manage the subnet: check m_key"
            ),
            (None, Some(_)) => info!("The manager's own port no longer hides its M_Key"),
            (Some(former), Some(_)) => self.former = self.was_read.then_some((former, now + GRACE)),
        }
        self.was_read = true;
    }

    /// That of our own port, and so that of every port that we have configured.
    pub fn key(&self) -> Key {
        self.lock.key.unwrap_or_default()
    }

    pub fn is_locked_out(&self) -> bool {
        self.lock.is_hidden()
    }

    pub fn access(&self, offered: Key, now: Moment) -> Access {
        let Lock { key, level, configured } = self.lock;
        let is_configured = offered == configured && configured != Key::NONE;
        if key.is_some_and(|key| [Key::NONE, offered].contains(&key) || is_configured) {
            return Access::Write;
        }
        match level {
            _ if self.former.is_some_and(|(former, until)| now < until && [Key::NONE, offered].contains(&former)) => {
                Access::Read
            }
            0 => Access::Read,
            HIDES_KEY => Access::ReadWithoutKeys,
            _ => Access::Denied,
        }
    }
}
