//! A port that rejects the key of a TrapRepress says so in a trap. Repressing each of those would never end.

use std::collections::BTreeSet;
use std::time::Duration;

use weft_mad::{Key, Lid, Method, Moment, Notice, TrapNumber};

/// A port repeats its trap, and may have got our key since. So each gets one more try in this time.
const PERIOD: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub struct Rejections {
    period_end: Moment,
    tried: BTreeSet<Lid>,
}

impl Rejections {
    pub fn may_repress(&mut self, notice: &Notice, source: Lid, m_key: Key, now: Moment) -> bool {
        if now >= self.period_end {
            *self = Self { period_end: now + PERIOD, tried: BTreeSet::new() };
        }
        let is_rejection = notice.is_generic()
            && notice.trap_number() == TrapNumber::BadMKey
            && (notice.offending_method(), notice.offending_m_key()) == (Method::TrapRepress, m_key);
        !is_rejection || self.tried.insert(source)
    }
}
