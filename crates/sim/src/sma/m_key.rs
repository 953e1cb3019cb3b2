//! The M_Key check, with its protection levels and its lease.

use std::time::Duration;

use weft_mad::{Key, Method};

use super::Sma;
use crate::packet::Packet;

/// From this protection level on, a Get without the right M_Key reads the M_Key as zero.
pub(crate) const HIDES_KEY: u8 = 1;
/// From this protection level on, a Get without the right M_Key is dropped.
const DROPS_GETS: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Granted,
    Denied,
}

impl Sma<'_> {
    pub(super) fn check_m_key(&mut self, request: &Packet) -> Access {
        let smp = request.smp();
        let port = self.end_port();
        if self.hardware.memory(port).lease_ends.is_some_and(|end| end <= self.now) {
            self.hardware.memory_mut(port).lease_ends = None;
            self.hardware.info_mut(port).set_m_key_protection(0);
        }
        let info = *self.hardware.info(port);
        if info.m_key() == Key::NONE || info.m_key() == smp.m_key() {
            self.hardware.memory_mut(port).lease_ends = None;
            return Access::Granted;
        }
        if smp.header().method() == Method::Get && info.m_key_protection() < DROPS_GETS {
            return Access::Granted;
        }
        self.hardware.info_mut(port).set_m_key_violations(info.m_key_violations().saturating_add(1));
        if info.m_key_lease_period() != 0 {
            let end = self.now + Duration::from_secs(info.m_key_lease_period().into());
            self.hardware.memory_mut(port).lease_ends.get_or_insert(end);
        }
        self.hardware.report_bad_m_key(port, request);
        Access::Denied
    }
}
