//! The M_Key fields of a PortInfo: what they should hold, and what a reply tells of the key.

use std::time::Duration;

use weft_config::Settings;
use weft_mad::{Key, PortInfo};

/// At this protection level a port answers a Get that lacks its M_Key, and shows 0 for the key. At higher levels it
/// does not answer.
pub(crate) const HIDES_KEY: u8 = 1;

/// The M_Key, protection level and lease period of an end port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Protection {
    pub key: Key,
    pub level: u8,
    lease: Option<Duration>,
}

impl Protection {
    /// Ignores the level if there is no key, because it would only make ports look as if they hid one.
    pub(crate) fn new(settings: &Settings) -> Self {
        match settings.m_key() {
            Key::NONE => Self::default(),
            key => Self { key, level: settings.m_key_protection_level, lease: settings.m_key_lease_period },
        }
    }

    /// The protection that an end port's PortInfo shows. `None` if the port may be hiding a key.
    pub(crate) fn shown_in(info: &PortInfo) -> Option<Self> {
        let lease = Some(Duration::from_secs(info.m_key_lease_period().into())).filter(|lease| !lease.is_zero());
        Some(match shown_key(info)? {
            Key::NONE => Self::default(),
            key => Self { key, level: info.m_key_protection(), lease },
        })
    }

    pub(crate) fn apply_to(self, settings: &mut Settings) {
        settings.m_key = Some(self.key);
        settings.m_key_protection_level = self.level;
        settings.m_key_lease_period = self.lease;
    }

    pub(crate) fn fill(self, info: &mut PortInfo) {
        info.set_m_key(self.key).set_m_key_protection(self.level).set_m_key_lease_period(self.lease_seconds());
    }

    pub(crate) fn lease_seconds(self) -> u16 {
        self.lease.map_or(0, |lease| lease.as_secs().try_into().unwrap_or(u16::MAX))
    }

    /// How often every port must get an SMP from us. A wrong key starts the lease, at whose end the port shows its key
    /// to all. Any SMP of ours stops the lease, but we cannot wait for the Bad M_Key trap, which may be lost.
    pub(crate) fn renewal_interval(self) -> Option<Duration> {
        self.lease.filter(|_| self.level > 0).map(|lease| lease / 2)
    }
}

/// The M_Key that an end port's PortInfo shows. `None` if the port may be hiding one.
pub(crate) fn shown_key(info: &PortInfo) -> Option<Key> {
    (info.m_key() != Key::NONE || info.m_key_protection() != HIDES_KEY).then(|| info.m_key())
}
