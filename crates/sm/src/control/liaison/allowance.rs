//! Limits the work that senders which are no known manager can cause. Each such message may cost a sweep.

use std::time::Duration;

use weft_mad::Moment;

const BURST: u32 = 8;
const INTERVAL: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub struct Allowance {
    /// When it is whole again.
    restored: Moment,
}

impl Allowance {
    pub fn take(&mut self, now: Moment) -> bool {
        let restored = self.restored.max(now) + INTERVAL;
        let is_granted = restored <= now + INTERVAL * BURST;
        if is_granted {
            self.restored = restored;
        }
        is_granted
    }
}
