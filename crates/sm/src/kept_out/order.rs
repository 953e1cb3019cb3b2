//! An operator's order to drain or undrain, and what the sweep tells of it.

use std::fmt;
use std::sync::Arc;

use weft_fabric::PortKey;
use weft_subnet::kept_out::NamedPort;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Drain,
    /// It also ends a hold-down.
    Undrain,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    Routing,
    Writing {
        step: usize,
        steps: usize,
    },
    /// The switches hold the new tables, and the administrator has a snapshot that shows them.
    Done {
        has_changed: bool,
    },
    Refused(Refusal),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    Absent,
    /// These adapter ports, by the GUIDs of their nodes.
    CutsOff(Vec<NamedPort>),
    /// No engine that is configured can route without it.
    Unroutable,
}

/// A manager that is not master, or ceases to be, drops it without a last stage.
#[derive(Clone)]
pub struct DrainOrder {
    pub action: Action,
    /// Either end of a cable, or port 0 for a whole switch.
    pub port: PortKey,
    /// It must not wait. It returns whether anyone still listens.
    pub tell: Arc<dyn Fn(Stage) -> bool + Send + Sync>,
}

impl fmt::Debug for DrainOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?}", self.action, self.port)
    }
}
