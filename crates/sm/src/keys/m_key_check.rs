//! The M_Key check on SMInfo requests. The port's SMA passes that attribute to the SM unchecked.

use std::time::Duration;

use tracing::{error, info};
use weft_config::Settings;
use weft_mad::{Guid, Key, Moment, PortInfo};

use super::KeyScheme;
use super::protection::{HIDES_KEY, SubnetProtection, shown_key};

/// After a change of M_Key, other SMs may poll with the old key for this long, until they have seen the change.
const GRACE: Duration = Duration::from_secs(60);

/// The M_Key protection of the SM's own port, as last read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OwnProtection {
    /// `None` if the port hides its M_Key from us.
    key: Option<Key>,
    level: u8,
    scheme: KeyScheme,
    /// The port's key under our settings. The master may have given it to the port since the last read.
    configured: Key,
}

impl OwnProtection {
    pub(crate) fn of(own: &PortInfo, guid: Guid, settings: &Settings) -> Self {
        // OpenSM writes the level even without a key, and such a port looks as if it hid one.
        let has_level_only = settings.m_key() == Key::NONE && settings.m_key_protection_level == HIDES_KEY;
        let key = shown_key(own).or(has_level_only.then_some(Key::NONE));
        Self { key, level: own.m_key_protection(), ..Self::assumed(guid, settings) }
    }

    /// The protection to assume until the port is read. A port with another key at level 2 can never be read.
    fn assumed(guid: Guid, settings: &Settings) -> Self {
        let SubnetProtection { scheme, level, .. } = SubnetProtection::new(settings);
        let configured = scheme.key_of(guid);
        Self { key: Some(configured), level, scheme, configured }
    }

    pub(crate) fn is_hidden(self) -> bool {
        self.key.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Write,
    Read,
    ReadWithoutKeys,
    Denied,
}

#[derive(Debug)]
pub(crate) struct MKeyCheck {
    protection: OwnProtection,
    was_read: bool,
    former: Option<(Key, Moment)>,
}

impl MKeyCheck {
    pub(crate) fn new(guid: Guid, settings: &Settings) -> Self {
        Self { protection: OwnProtection::assumed(guid, settings), was_read: false, former: None }
    }

    pub(crate) fn update(&mut self, protection: OwnProtection, now: Moment) {
        let before = std::mem::replace(&mut self.protection, protection).key;
        match (before, protection.key) {
            _ if before == protection.key => {}
            (_, None) => error!(
                target: "system",
                code = "8110",
                "The SM's own port hides its M_Key from every key that we hold. If it has one, this SM cannot manage \
                 the subnet: check m_key"
            ),
            (None, Some(_)) => info!("The SM's own port no longer hides its M_Key"),
            (Some(former), Some(_)) => self.former = self.was_read.then_some((former, now + GRACE)),
        }
        self.was_read = true;
    }

    /// The M_Key of our own port, unless it may be a key that other ports do not know.
    pub(crate) fn shared_key(&self) -> Option<Key> {
        let key = self.protection.key.unwrap_or_default();
        (key == Key::NONE || self.was_read && self.protection.scheme == KeyScheme::Shared(key)).then_some(key)
    }

    pub(crate) fn is_locked_out(&self) -> bool {
        self.protection.is_hidden()
    }

    pub(crate) fn access(&self, offered: Key, now: Moment) -> Access {
        let OwnProtection { key, level, configured, .. } = self.protection;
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
