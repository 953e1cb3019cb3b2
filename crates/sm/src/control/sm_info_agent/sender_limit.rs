//! Limits the SMInfo requests of senders that are not known SMs, because each such request may cost a sweep.

use std::time::Duration;

use weft_mad::{Moment, RateLimit};

const BURST: u32 = 8;
const INTERVAL: Duration = Duration::from_secs(10);

/// Allows [`BURST`] requests at once, and then one per [`INTERVAL`].
#[derive(Debug, Default)]
pub(crate) struct UnknownSenderLimit(RateLimit);

impl UnknownSenderLimit {
    /// Returns whether one more request is allowed, and counts it if so.
    pub(crate) fn take(&mut self, now: Moment) -> bool {
        let is_allowed = self.0.allows(INTERVAL * (BURST - 1), now);
        if is_allowed {
            self.0.charge(INTERVAL, now);
        }
        is_allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eight_requests_pass_at_once_and_then_one_in_ten_seconds() {
        let mut limit = UnknownSenderLimit::default();
        let allowed = [0, 9, 10, 1000].map(|seconds| {
            let now = Moment::START + Duration::from_secs(seconds);
            (0..20).filter(|_| limit.take(now)).count()
        });
        assert_eq!(allowed, [8, 0, 1, 8]);
    }
}
