//! The peers that get no HANDOVER for a while because they failed as master. A record outlasts its peer's restart.

use std::collections::BTreeMap;

use weft_mad::Guid;

use crate::{Ticks, Timers};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Record {
    left: Ticks,
    /// How often the next backoff is doubled. Each try of an SM that cannot lead leaves the subnet without a master.
    doublings: u8,
    /// How long the peer has been our master without a break, since the backoff ended.
    served: Ticks,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct HandoverBackoff(BTreeMap<Guid, Record>);

impl HandoverBackoff {
    /// Starts a backoff for `peer`, unless one is running. Returns the time that is left.
    pub(crate) fn add(&mut self, peer: Guid, timers: &Timers) -> Ticks {
        let record = self.0.entry(peer).or_default();
        if record.left == Ticks::ZERO {
            record.left = Ticks(timers.backoff.0 << record.doublings);
            record.doublings = timers.backoff_doublings.min(record.doublings + 1);
        }
        record.left
    }

    pub(crate) fn contains(&self, peer: Guid) -> bool {
        self.0.get(&peer).is_some_and(|record| record.left > Ticks::ZERO)
    }

    /// Forgets the failures of a `master` that has led for as long as the longest backoff. Otherwise rare failures
    /// would add up, however far apart they are.
    pub(crate) fn tick(&mut self, master: Option<Guid>, timers: &Timers) {
        let longest = Ticks(timers.backoff.0 << timers.backoff_doublings);
        self.0.retain(|&peer, record| {
            let has_ended = record.left.count_down();
            if has_ended && master == Some(peer) {
                record.served.advance_to(longest);
            } else {
                record.served = Ticks::ZERO;
            }
            !has_ended || record.doublings > 0 && record.served < longest
        });
    }
}

#[cfg(test)]
mod tests {
    use weft_config::Settings;

    use super::*;
    use crate::ElectionConfig;

    #[test]
    fn a_backoff_doubles_unless_the_peer_has_long_been_master_since() {
        let peer = Guid(2);
        let timers = ElectionConfig::new(Guid(1), &Settings::default()).timers;
        for (master, seconds, next_backoff) in [(None, 600, 60), (Some(peer), 400, 60), (Some(peer), 600, 30)] {
            let mut backoff = HandoverBackoff::default();
            backoff.add(peer, &timers);
            for _ in 0..Ticks::of(std::time::Duration::from_secs(seconds)).0 {
                backoff.tick(master, &timers);
            }
            assert_eq!(backoff.add(peer, &timers).duration().as_secs(), next_backoff);
        }
    }
}
