//! Delays the next pass when a pass leaves work undone.

use std::time::Duration;

/// The delays between passes that leave work undone: none at first, then from 10 ms, doubling up to a second.
#[derive(Debug, Default)]
pub(crate) struct Backoff {
    next: Duration,
    total: Duration,
}

impl Backoff {
    const SHORTEST: Duration = Duration::from_millis(10);
    const LONGEST: Duration = Duration::from_secs(1);
    /// The limit must outlast the grace period of an Active link that fails at once in every pass, so that such a link
    /// gets to count as failed.
    const LIMIT: Duration = Duration::from_secs(3);

    pub(crate) fn next_delay(&mut self) -> Duration {
        let delay = self.next;
        self.next = (delay * 2).clamp(Self::SHORTEST, Self::LONGEST);
        self.total = self.total.saturating_add(delay);
        delay
    }

    pub(crate) fn is_at_limit(&self) -> bool {
        self.total >= Self::LIMIT
    }
}
