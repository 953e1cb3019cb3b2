//! How long unfinished work waits.

use std::time::Duration;

/// The delays between passes that leave work undone: none at first, then from 10 ms, doubling up to a second.
#[derive(Debug, Default)]
pub struct Backoff(Duration);

impl Backoff {
    const SHORTEST: Duration = Duration::from_millis(10);
    const LONGEST: Duration = Duration::from_secs(1);

    pub fn next_delay(&mut self) -> Duration {
        let following = (self.0 * 2).clamp(Self::SHORTEST, Self::LONGEST);
        std::mem::replace(&mut self.0, following)
    }

    pub fn is_at_limit(&self) -> bool {
        self.0 == Self::LONGEST
    }
}
