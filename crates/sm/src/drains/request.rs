//! An operator's request to drain, undrain, disable or enable, and the progress that the sweep reports for it.

use std::fmt;
use std::sync::Arc;

use weft_fabric::PortKey;
use weft_subnet::excluded::NamedPort;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrainAction {
    Drain,
    /// Also ends a hold-down.
    Undrain,
    /// Keeps a switch port disabled. Drain an ISL first, since its link goes down at once.
    Disable,
    /// Enables a switch port, whoever has disabled it. An ISL stays drained.
    Enable,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DrainStage {
    Routing,
    Writing {
        step: usize,
        steps: usize,
    },
    /// The switches hold the new tables, and the SA has a snapshot that shows them.
    Done {
        has_changed: bool,
    },
    Refused(DrainRefusal),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DrainRefusal {
    Absent,
    /// The drain would cut off these HCA ports, which are named by node GUID.
    CutsOff(Vec<NamedPort>),
    /// No configured engine can route without the link or switch.
    Unroutable,
    /// Packets would be lost on the way to the new routes, and the drain is not forced.
    LosesPackets,
    /// The port leads to the SM's own port.
    OwnLink,
    /// The ISL is the only path to a switch.
    OnlyPath,
    /// A disabled port cannot be undrained.
    Disabled,
}

/// An SM that is not master, or ceases to be, drops the request without reporting a final stage.
#[derive(Clone)]
pub struct DrainRequest {
    pub action: DrainAction,
    /// Either end of a link, or port 0 for a whole switch.
    pub port: PortKey,
    /// Whether to drain even if packets are lost on the way.
    pub is_forced: bool,
    /// Reports progress, and returns whether anyone still listens. The callback must not block.
    pub report: Arc<dyn Fn(DrainStage) -> bool + Send + Sync>,
}

impl fmt::Debug for DrainRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?}", self.action, self.port)
    }
}
