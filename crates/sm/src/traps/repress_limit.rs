//! Breaks a loop of traps: a port that rejects the M_Key of a TrapRepress reports that in a new trap.

use std::collections::BTreeSet;
use std::time::Duration;

use weft_mad::{Key, Lid, Method, Moment, Notice, TrapNumber};

/// A port repeats its trap, and may have got our M_Key since, so each port gets one more TrapRepress per period.
const PERIOD: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(crate) struct RepressLimit {
    period_end: Moment,
    tried: BTreeSet<Lid>,
}

impl RepressLimit {
    pub(crate) fn may_repress(&mut self, notice: &Notice, source: Lid, m_key: Key, now: Moment) -> bool {
        if now >= self.period_end {
            *self = Self { period_end: now + PERIOD, tried: BTreeSet::new() };
        }
        let is_rejection = notice.is_generic()
            && notice.trap_number() == TrapNumber::BadMKey
            && (notice.offending_method(), notice.offending_m_key()) == (Method::TrapRepress, m_key);
        !is_rejection || self.tried.insert(source)
    }
}
