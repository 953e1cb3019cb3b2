//! The ranks and timers that the election derives from the settings.

use std::cmp::Reverse;
use std::time::Duration;

use weft_config::Settings;
use weft_mad::{Guid, Priority};

/// The election's unit of time, and the interval at which a standby polls its master.
pub const TICK: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticks(pub u32);

impl Ticks {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);

    /// The number of ticks in `duration`, rounded up.
    pub const fn of(duration: Duration) -> Self {
        let ticks = duration.as_millis().div_ceil(TICK.as_millis());
        Self(if ticks > u32::MAX as u128 { u32::MAX } else { ticks as u32 })
    }

    pub fn duration(self) -> Duration {
        TICK * self.0
    }

    pub fn advance_to(&mut self, limit: Self) {
        *self = Self(self.0.saturating_add(1)).min(limit);
    }

    /// Returns whether the count has reached zero.
    pub fn count_down(&mut self) -> bool {
        self.0 = self.0.saturating_sub(1);
        self.0 == 0
    }
}

/// The greater rank wins: the higher SMInfo:Priority, and then the lower port GUID (IBA volume 1, section 14.4.1.2).
/// An SM that stands aside loses to all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rank {
    is_aside: Reverse<bool>,
    priority: Priority,
    guid: Reverse<Guid>,
}

impl Rank {
    pub fn new(priority: Priority, guid: Guid) -> Self {
        Self { is_aside: Reverse(false), priority, guid: Reverse(guid) }
    }

    pub(super) fn with_aside(self, is_aside: bool) -> Self {
        Self { is_aside: Reverse(is_aside), ..self }
    }

    /// The rank that other implementations see. SMInfo has no flag for standing aside, so they see priority 0.
    pub fn for_other_implementations(self) -> Self {
        if self.is_aside.0 { Self::new(Priority(0), self.guid.0) } else { self }
    }

    pub fn priority(self) -> Priority {
        self.priority
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ElectionConfig {
    pub rank: Rank,
    /// The rank during a term as master, which is never lower.
    pub master_rank: Rank,
    /// `allowed_sm_guids`. An empty list allows every SM.
    pub allowed: Vec<Guid>,
    pub ignores_others: bool,
    pub is_inactive: bool,
    pub timers: Timers,
}

impl ElectionConfig {
    pub fn new(port_guid: Guid, settings: &Settings) -> Self {
        Self {
            rank: Rank::new(settings.sm_priority, port_guid),
            master_rank: Rank::new(settings.master_sm_priority.max(settings.sm_priority), port_guid),
            allowed: settings.allowed_sm_guids.clone(),
            ignores_others: settings.ignore_other_sm,
            is_inactive: settings.sm_inactive,
            timers: Timers::new(settings),
        }
    }

    pub fn allows(&self, peer: Guid) -> bool {
        self.allowed.is_empty() || self.allowed.contains(&peer)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Timers {
    /// How long another weftsm may miss polls before it times out.
    pub weftsm_timeout: Ticks,
    /// The same for an SM of another or an unknown implementation. Also how long a second master holds up our writes.
    pub peer_timeout: Ticks,
    /// No peer times out before it has missed this many polls in a row, however long they take.
    pub misses: u8,
    /// How many polls a stale peer gets.
    pub tries: u8,
    /// How long each better SM gets to take over a subnet that has no master.
    pub deferral: Ticks,
    /// How long a successor gets to show itself as master.
    pub handover_timeout: Ticks,
    /// How long a successor that did not take over, or a master that got stuck, gets no HANDOVER.
    pub backoff: Ticks,
    /// Each further backoff of the same peer lasts twice as long, up to this many doublings.
    pub backoff_doublings: u8,
    /// The time between polls of a peer that we do not depend on.
    pub normal_interval: Ticks,
    /// The time between polls of a peer that has timed out, and between two sends of trap 144.
    pub slow_interval: Ticks,
}

impl Timers {
    fn new(settings: &Settings) -> Self {
        let seconds = |seconds| Ticks::of(Duration::from_secs(seconds));
        let weftsm_timeout = Ticks::of(Duration::from_millis(2600));
        // An OpenSM standby sends one poll and `polling_retry_number` retries, and gives up a period after the last.
        let polling_periods = settings.polling_retry_number.saturating_add(2);
        Self {
            weftsm_timeout,
            peer_timeout: Ticks::of(settings.sminfo_polling_timeout.saturating_mul(polling_periods))
                .max(weftsm_timeout),
            // At 5% loss in each direction, this many polls in a row fail by chance once in thousands of years.
            misses: 12,
            tries: settings.transaction_retries.saturating_add(1).clamp(2, 8),
            deferral: seconds(3),
            handover_timeout: seconds(2),
            backoff: seconds(30),
            backoff_doublings: 4,
            normal_interval: seconds(1),
            slow_interval: seconds(10),
        }
    }

    pub(super) fn deferral_to(&self, better_sms: usize) -> Ticks {
        Ticks(self.deferral.0.saturating_mul(better_sms.try_into().unwrap_or(u32::MAX)))
    }

    pub(super) fn longest_wait(&self, peers: usize) -> Ticks {
        self.peer_timeout.max(self.handover_timeout).max(self.deferral_to(peers))
    }
}
