//! Limits a rate, and allows a burst.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use crate::limits::BURST;

#[derive(Default)]
pub(crate) struct RateLimiter {
    /// When the admitted events would have ended, had they come at exactly the rate.
    busy_until: Option<Instant>,
}

impl RateLimiter {
    /// An event that is refused does not count.
    pub(crate) fn admit(&mut self, per_second: NonZeroU32, now: Instant) -> bool {
        let end = self.busy_until.unwrap_or(now).max(now) + Duration::from_secs(1) / per_second.get();
        let is_admitted = end <= now + BURST;
        if is_admitted {
            self.busy_until = Some(end);
        }
        is_admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_admitted_and_then_the_rate() {
        let start = Instant::now();
        let mut limiter = RateLimiter::default();
        let admitted = [0, 0, 1, 3, 1000].map(|seconds| {
            let now = start + Duration::from_secs(seconds);
            (0..100).filter(|_| limiter.admit(NonZeroU32::new(10).unwrap(), now)).count()
        });
        assert_eq!(admitted, [50, 0, 10, 20, 50]);
    }
}
