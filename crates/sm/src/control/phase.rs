//! The phases of a sweep. The watchdog names the phase that is stuck, and the sweep history times each one.

/// The variants are in the order of a pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    ReadingKeys,
    Observing,
    ReadingLids,
    Addressing,
    Routing,
    Activating,
    Administering,
    /// Waiting for events, or for the time to retry.
    #[default]
    Waiting,
}

impl Phase {
    pub const ALL: [Self; 8] = {
        use Phase::*;
        [ReadingKeys, Observing, ReadingLids, Addressing, Routing, Activating, Administering, Waiting]
    };

    /// The spelling in JSON and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadingKeys => "reading_keys",
            Self::Observing => "observing",
            Self::ReadingLids => "reading_lids",
            Self::Addressing => "addressing",
            Self::Routing => "routing",
            Self::Activating => "activating",
            Self::Administering => "administering",
            Self::Waiting => "waiting",
        }
    }

    /// Completes "while ..." in a message.
    pub fn activity(self) -> &'static str {
        match self {
            Self::ReadingKeys => "reading guid2mkey",
            Self::Observing => "reading the fabric",
            Self::ReadingLids => "reading guid2lid",
            Self::Addressing => "configuring ports",
            Self::Routing => "routing",
            Self::Activating => "activating links",
            Self::Administering => "working for the SA",
            Self::Waiting => "taking up new events",
        }
    }
}
