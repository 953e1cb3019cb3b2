//! Limits a rate of work, with an allowance for bursts.

use std::time::Duration;

use crate::Moment;

/// A leaky bucket. Each piece of work adds its cost, as a time, to a debt that the passing of time pays off.
#[derive(Clone, Copy, Debug, Default)]
pub struct RateLimit {
    paid_off_at: Moment,
}

impl RateLimit {
    /// Whether the debt is at most `burst`, so that more work may start.
    pub fn allows(&self, burst: Duration, now: Moment) -> bool {
        self.paid_off_at - now <= burst
    }

    pub fn charge(&mut self, cost: Duration, now: Moment) {
        self.paid_off_at = self.paid_off_at.max(now) + cost;
    }
}
