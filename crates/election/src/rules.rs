//! What the settings mean for the election.

use std::cmp::Reverse;
use std::time::Duration;

use weft_config::Settings;
use weft_mad::{Guid, Priority};

/// The election's unit of time, and the interval at which a standby polls its master.
pub const BEAT: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Beats(pub u32);

impl Beats {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);

    /// Rounds up.
    pub const fn of(duration: Duration) -> Self {
        let beats = duration.as_millis().div_ceil(BEAT.as_millis());
        Self(if beats > u32::MAX as u128 { u32::MAX } else { beats as u32 })
    }

    pub fn duration(self) -> Duration {
        BEAT * self.0
    }

    pub fn advance_to(&mut self, limit: Self) {
        *self = Self(self.0.saturating_add(1)).min(limit);
    }

    /// Returns whether none is left.
    pub fn count_down(&mut self) -> bool {
        self.0 = self.0.saturating_sub(1);
        self.0 == 0
    }
}

/// The greater wins: the higher priority, and then the lower port GUID. A manager that stands aside loses to all others.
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

    /// As near as the standard's SMInfo can say it.
    pub fn for_other_makes(self) -> Self {
        if self.is_aside.0 { Self::new(Priority(0), self.guid.0) } else { self }
    }

    pub fn priority(self) -> Priority {
        self.priority
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rules {
    pub rank: Rank,
    /// Empty allows all.
    pub allowed: Vec<Guid>,
    pub ignores_others: bool,
    pub is_inactive: bool,
    pub timers: Timers,
}

impl Rules {
    pub fn new(port_guid: Guid, settings: &Settings) -> Self {
        Self {
            rank: Rank::new(settings.sm_priority, port_guid),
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
    /// How long another weftsm may give no sign of life.
    pub trust: Beats,
    /// The same for a manager of another or an unknown make, and how long a second master holds up our writes.
    pub patience: Beats,
    /// Nobody is given up before this many polls in a row have failed, however long they take.
    pub misses: u8,
    /// How many polls a peer that is in doubt gets.
    pub tries: u8,
    /// How long each better manager gets to fill a vacancy.
    pub deference: Beats,
    /// How long an heir gets to show itself as master.
    pub uptake: Beats,
    /// How long an heir that did not, or a master that got stuck, is passed over.
    pub disgrace: Beats,
    /// Each further disgrace of one peer lasts twice as long, up to this many times.
    pub disgrace_doublings: u8,
    /// Between polls of a peer that we do not depend on.
    pub easy_interval: Beats,
    /// Between polls of a peer that is given up, and between nudges.
    pub slow_interval: Beats,
}

impl Timers {
    fn new(settings: &Settings) -> Self {
        let seconds = |seconds| Beats::of(Duration::from_secs(seconds));
        let trust = Beats::of(Duration::from_millis(2600));
        // An OpenSM standby sends one poll and `polling_retry_number` retries, and gives up a period after the last.
        let polling_periods = settings.polling_retry_number.saturating_add(2);
        Self {
            trust,
            patience: Beats::of(settings.sminfo_polling_timeout.saturating_mul(polling_periods)).max(trust),
            // At 5% loss each way, this many fail by chance once in thousands of years.
            misses: 12,
            tries: settings.transaction_retries.saturating_add(1).clamp(2, 8),
            deference: seconds(3),
            uptake: seconds(2),
            disgrace: seconds(30),
            disgrace_doublings: 4,
            easy_interval: seconds(1),
            slow_interval: seconds(10),
        }
    }

    pub(super) fn deference_to(&self, better_managers: usize) -> Beats {
        Beats(self.deference.0.saturating_mul(better_managers.try_into().unwrap_or(u32::MAX)))
    }

    pub(super) fn longest_wait(&self, peers: usize) -> Beats {
        self.patience.max(self.uptake).max(self.deference_to(peers))
    }
}
