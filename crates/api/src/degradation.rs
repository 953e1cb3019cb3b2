//! A condition that `weft status` lists as degraded.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Degradation {
    pub kind: DegradationKind,
    pub message: String,
}

macro_rules! kinds {
    ($($kind:ident,)*) => {
        /// Ordered from the most severe to the least.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum DegradationKind {
            $($kind,)*
            /// A kind that a later release added.
            #[serde(other)]
            Other,
        }

        impl DegradationKind {
            pub const ALL: &[Self] = &[$(Self::$kind),*];
        }
    };
}

kinds! {
    PortAway,
    PortDown,
    Stuck,
    NoMaster,
    SecondMaster,
    NotUp,
    NoRoutes,
    SweepUnfinished,
    MKeyHidden,
    MKeyNotStored,
    FileFault,
    PolicyDiffers,
    CreditLoop,
    FallbackEngine,
    NodeSilent,
    LinkLeftOut,
    TrunkHeldDown,
    SaDrops,
    NotActive,
    ManagerSilent,
    ManagerKey,
    NoStandby,
    ServiceOff,
    ReloadRefused,
    SweepsOff,
    Drained,
}

/// Prints the JSON value.
impl fmt::Display for DegradationKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
