//! The ways in which a test can make the fabric misbehave.

use std::time::Duration;

use weft_fabric::PortRef;
use weft_mad::pm::{PmAttribute, PmCapabilities, PmCapabilities2};
use weft_mad::{AttributeId, Smp};

/// Each probability, from 0 to 1, applies to every MAD in each direction, except MADs that never leave their port.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Faults {
    pub loss: f64,
    pub duplication: f64,
    /// A delayed MAD is held for up to `max_delay`, and others overtake it.
    pub delay: f64,
    pub max_delay: Duration,
    /// A lost trap is never repeated.
    pub trap_loss: f64,
    /// How many SMPs an SMA can hold, including the one in progress. Further SMPs are dropped.
    pub vl15_buffer: Option<usize>,
}

/// How a node treats incoming SMPs. The setting survives a reboot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Behaviour {
    #[default]
    Normal,
    /// Hung firmware: the node sends no responses or traps, and forwards no directed routes. Its links and LFT work.
    Silent,
    Ignores(AttributeId),
    /// Answers every Set with an error, and applies none.
    RefusesSets,
    /// Executes requests, but responds with random payloads.
    Garbles,
    /// Takes this long over each SMP, while the others wait in its queue.
    Slow(Duration),
}

impl Behaviour {
    pub(crate) fn ignores(self, attribute: AttributeId) -> bool {
        self == Self::Silent || self == Self::Ignores(attribute)
    }
}

/// The capabilities and faults of a node's PMA. They survive a reboot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PmaConfig {
    pub capabilities: PmCapabilities,
    pub capabilities2: PmCapabilities2,
    /// The QP on which the PMA listens. QP1 then only redirects there.
    pub redirects_to: Option<u32>,
    pub fault: Option<PmaFault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PmaFault {
    Silent,
    Busy,
    Refuses(PmAttribute),
    /// Answers a Set with success, and clears nothing.
    KeepsCounts,
    /// A full counter wraps to zero, although the standard says that it stops.
    Wraps,
}

impl Default for PmaConfig {
    fn default() -> Self {
        Self {
            capabilities: PmCapabilities::EXTENDED_WIDTH | PmCapabilities::XMIT_WAIT,
            capabilities2: PmCapabilities2::empty(),
            redirects_to: None,
            fault: None,
        }
    }
}

/// A request that an SMA is about to handle.
#[derive(Clone, Copy, Debug)]
pub struct Delivery {
    /// The ingress port.
    pub at: PortRef,
    pub smp: Smp,
}

/// What a tap (see [`crate::Simulator::set_tap`]) does with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Deliver,
    DropRequest,
    /// The request has no effect, and is answered with "invalid value in a field".
    Refuse,
    /// The request has no effect, and is answered with "busy".
    Busy,
    /// The request takes effect, but its response is lost.
    DropResponse,
    /// The node reboots, and then handles the request.
    RebootFirst,
}
