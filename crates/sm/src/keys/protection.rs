//! The M_Key fields of a PortInfo: what they should hold, and what a reply tells of the key.

use std::time::Duration;

use weft_config::Settings;
use weft_mad::{Guid, Key, PortInfo};

use super::KeyScheme;

/// At this protection level a port answers a Get that lacks its M_Key, and shows 0 for the key. At higher levels it
/// does not answer.
pub(crate) const HIDES_KEY: u8 = 1;
/// From this protection level on, a port drops a Get that lacks its M_Key.
const DROPS_GETS: u8 = 2;
/// The lease of a port with a key of its own, if none is set. Such a port is lost without a lease when its cable moves.
const PER_PORT_LEASE: Duration = Duration::from_secs(60);

/// The protection of all end ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SubnetProtection {
    pub scheme: KeyScheme,
    pub level: u8,
    lease: Option<Duration>,
}

impl SubnetProtection {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self::with(KeyScheme::new(settings), settings.m_key_protection_level, settings.m_key_lease_period)
    }

    /// The subnet's protection, judged by a port whose key comes from `scheme`.
    pub(crate) fn shown_by(port: Protection, scheme: KeyScheme) -> Self {
        Self::with(scheme, port.level, port.lease)
    }

    /// Ignores the level if there is no key, because it would only make ports look as if they hid one.
    fn with(scheme: KeyScheme, level: u8, lease: Option<Duration>) -> Self {
        match scheme {
            KeyScheme::NONE => Self::default(),
            KeyScheme::Shared(_) => Self { scheme, level, lease },
            KeyScheme::PerPort(_) => {
                Self { scheme, level: level.max(DROPS_GETS), lease: lease.or(Some(PER_PORT_LEASE)) }
            }
        }
    }

    pub(crate) fn of_port(self, port: Guid) -> Protection {
        Protection { key: self.scheme.key_of(port), level: self.level, lease: self.lease }
    }

    pub(crate) fn apply_to(self, settings: &mut Settings) {
        settings.m_key = Some(self.scheme.setting());
        settings.m_key_per_port = self.scheme.secret().is_some();
        settings.m_key_protection_level = self.level;
        settings.m_key_lease_period = self.lease;
    }

    pub(crate) fn lease_seconds(self) -> u16 {
        seconds(self.lease)
    }

    /// How often every port must get an SMP from us. A wrong key starts the lease, at whose end the port shows its key
    /// to all. Any SMP of ours stops the lease, but we cannot wait for the Bad M_Key trap, which may be lost.
    pub(crate) fn renewal_interval(self) -> Option<Duration> {
        self.lease.filter(|_| self.level > 0).map(|lease| lease / 2)
    }
}

/// The M_Key, protection level and lease period of an end port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Protection {
    pub key: Key,
    pub level: u8,
    lease: Option<Duration>,
}

impl Protection {
    /// The protection that an end port's PortInfo shows. `None` if the port may be hiding a key.
    pub(crate) fn shown_in(info: &PortInfo) -> Option<Self> {
        let lease = Some(Duration::from_secs(info.m_key_lease_period().into())).filter(|lease| !lease.is_zero());
        Some(match shown_key(info)? {
            Key::NONE => Self::default(),
            key => Self { key, level: info.m_key_protection(), lease },
        })
    }

    pub(crate) fn fill(self, info: &mut PortInfo) {
        info.set_m_key(self.key).set_m_key_protection(self.level).set_m_key_lease_period(seconds(self.lease));
    }
}

fn seconds(lease: Option<Duration>) -> u16 {
    lease.map_or(0, |lease| lease.as_secs().try_into().unwrap_or(u16::MAX))
}

/// The M_Key that an end port's PortInfo shows. `None` if the port may be hiding one.
pub(crate) fn shown_key(info: &PortInfo) -> Option<Key> {
    (info.m_key() != Key::NONE || info.m_key_protection() != HIDES_KEY).then(|| info.m_key())
}
