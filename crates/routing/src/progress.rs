//! The progress of a long computation, by which a watchdog tells slow from stuck, and by which it is cancelled.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Clones share one count, and are cancelled together.
#[derive(Clone, Debug)]
pub struct Progress(Arc<Counts>);

#[derive(Debug)]
struct Counts {
    steps: AtomicU64,
    /// The computation is cancelled once it has taken this many steps.
    limit: AtomicU64,
}

impl Default for Progress {
    fn default() -> Self {
        Self::cancelled_after(u64::MAX)
    }
}

impl Progress {
    /// A counter that cancels its computation at a chosen step.
    pub fn cancelled_after(steps: u64) -> Self {
        Self(Arc::new(Counts { steps: AtomicU64::new(0), limit: AtomicU64::new(steps) }))
    }

    /// Call this only from a loop that is sure to end, and at least once in each second of work.
    pub fn advance(&self) {
        self.0.steps.fetch_add(1, Ordering::Relaxed);
    }

    pub fn steps(&self) -> u64 {
        self.0.steps.load(Ordering::Relaxed)
    }

    /// Makes the computation return soon, with a result that must be discarded. This cannot be undone.
    pub fn cancel(&self) {
        self.0.limit.store(0, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.steps() >= self.0.limit.load(Ordering::Relaxed)
    }

    /// The items up to a cancel. The code after such a loop must cope with its unfinished work, or return first.
    #[inline]
    pub(crate) fn until_cancelled<I: IntoIterator>(&self, items: I) -> impl Iterator<Item = I::Item> {
        items.into_iter().take_while(|_| !self.is_cancelled())
    }
}
