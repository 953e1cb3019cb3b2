//! The steps of a sweep, by which the watchdog blames it and the journal times it.

/// In the order of a pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    ReadingKeys,
    Observing,
    ReadingLids,
    Addressing,
    Routing,
    Activating,
    Administering,
    /// For events, or for the time to try again.
    #[default]
    Waiting,
}

impl Phase {
    pub const ALL: [Self; 8] = {
        use Phase::*;
        [ReadingKeys, Observing, ReadingLids, Addressing, Routing, Activating, Administering, Waiting]
    };

    /// As JSON and metrics have it.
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

    /// Can follow "while".
    pub fn activity(self) -> &'static str {
        match self {
            Self::ReadingKeys => "reading guid2mkey",
            Self::Observing => "reading the fabric",
            Self::ReadingLids => "reading guid2lid",
            Self::Addressing => "configuring ports",
            Self::Routing => "routing",
            Self::Activating => "activating links",
            Self::Administering => "working for the subnet administrator",
            Self::Waiting => "taking up new events",
        }
    }
}
