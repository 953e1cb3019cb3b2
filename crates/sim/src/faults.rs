//! The ways in which a test can make the fabric misbehave.

use std::time::Duration;

use weft_fabric::PortRef;
use weft_mad::{AttributeId, Smp};

/// The probabilities, from 0 to 1, apply to each MAD in each direction, unless it never leaves its port.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Faults {
    pub loss: f64,
    pub duplication: f64,
    /// A delayed MAD is held for up to `max_delay`, and others overtake it.
    pub delay: f64,
    pub max_delay: Duration,
    /// The trap vanishes, and is never repeated.
    pub trap_loss: f64,
    /// How many SMPs an SMA can hold, with the one that it is working on. It drops the rest.
    pub vl15_buffer: Option<usize>,
}

/// How a node treats the SMPs that it gets. It survives a reboot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Behaviour {
    #[default]
    Normal,
    /// Hung firmware: no answers, no traps, and no directed routes through it. Its links and its table still work.
    Silent,
    Ignores(AttributeId),
    /// Answers every Set with an error, and applies none.
    RefusesSets,
    /// Does what it is asked, but answers with random payloads.
    Garbles,
    /// Takes this long over each SMP, while the others wait in its queue.
    Slow(Duration),
}

impl Behaviour {
    pub(crate) fn ignores(self, attribute: AttributeId) -> bool {
        self == Self::Silent || self == Self::Ignores(attribute)
    }
}

/// A request that an SMA is about to handle.
#[derive(Clone, Copy, Debug)]
pub struct Delivery {
    /// The port that it came in by.
    pub at: PortRef,
    pub smp: Smp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Deliver,
    DropRequest,
    /// The request has no effect, and is answered with "invalid value in a field".
    Refuse,
    /// The request has no effect, and is answered with "busy".
    Busy,
    /// The request takes effect.
    DropResponse,
    /// The node reboots, and then handles the request.
    RebootFirst,
}
