//! What the SM needs from a local port. The kernel's driver and the simulator both provide it.

use std::fmt;
use std::time::Duration;

use crate::{Guid, Lid, PortNum, PortState, Sl};
use serde::{Deserialize, Serialize};

/// The InfiniBand devices of one host.
pub trait Transport: Send + Sync {
    /// Every port as it is now, in the kernel's order.
    fn ports(&self) -> Result<Vec<LocalPort>, PortError>;

    /// One port's state as it is now, or `None` if its device is missing. Cheap enough to poll.
    fn state(&self, port: &LocalPort) -> Option<PortState> {
        let is_it = |other: &LocalPort| other.device == port.device && other.number == port.number;
        self.ports().ok()?.into_iter().find(is_it).map(|port| port.state)
    }

    /// Opens a new descriptor for one queue pair, and registers for the requests that an SM answers there.
    fn open(&self, port: &LocalPort, queue_pair: QueuePair) -> Result<Box<dyn MadQueue>, PortError>;

    /// Opens a new descriptor on QP1 that sends requests to PMAs, and receives only their responses.
    fn open_performance(&self, port: &LocalPort) -> Result<Box<dyn MadQueue>, PortError>;

    /// Sets IsSM on the port until the result is dropped. Fails at once if another SM holds it.
    fn claim_is_sm(&self, port: &LocalPort) -> Result<IsSmClaim, PortError>;

    /// The port's asynchronous events. `None` if they are unavailable, in which case poll [`Self::state`].
    fn events(&self, port: &LocalPort) -> Option<Box<dyn PortEvents>>;
}

pub type IsSmClaim = Box<dyn Send + Sync>;

/// One descriptor. Several threads may send while one receives.
pub trait MadQueue: Send + Sync {
    fn send(&self, datagram: &Outgoing) -> Result<(), PortError>;

    /// `None` if nothing arrived. The call may return before `timeout`.
    fn receive(&self, timeout: Duration) -> Result<Option<Incoming>, PortError>;
}

pub trait PortEvents: Send {
    /// Whether the port's state, LID or master SM changed within `timeout`.
    fn wait(&mut self, timeout: Duration) -> Result<bool, PortError>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueuePair {
    /// QP0: both subnet management classes.
    Smi,
    /// QP1: subnet administration.
    Gsi,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkLayer {
    InfiniBand,
    Ethernet,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalPort {
    pub device: String,
    pub number: PortNum,
    pub guid: Guid,
    pub link_layer: LinkLayer,
    pub state: PortState,
    /// A multi-plane HCA has QP0 on one device and QP1 on another, under one port GUID.
    pub has_smi: bool,
    pub has_gsi: bool,
}

impl fmt::Display for LocalPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} port {} (GUID {})", self.device, self.number, self.guid)
    }
}

/// The far end of a datagram. A reply goes to the address that its request came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub lid: Lid,
    pub queue_pair_number: u32,
    pub service_level: Sl,
    pub path_bits: u8,
    pub pkey_index: u16,
    pub global_route: Option<GlobalRoute>,
}

impl Address {
    pub fn directed() -> Self {
        Self::smi(Lid::PERMISSIVE)
    }

    pub fn smi(lid: Lid) -> Self {
        Self { lid, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GlobalRoute {
    pub remote_gid: [u8; 16],
    pub local_gid_index: u8,
    pub hop_limit: u8,
    pub traffic_class: u8,
    pub flow_label: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outgoing {
    pub to: Address,
    pub mad: Vec<u8>,
    /// How long the kernel waits for the response. Must be zero when sending a response, and nonzero for a request.
    pub timeout: Duration,
    /// How many times the kernel resends.
    pub retries: u8,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Incoming {
    Mad {
        from: Address,
        mad: Vec<u8>,
    },
    /// The kernel gave up on something that we sent. Only the header of `mad` can be relied on.
    TimedOut {
        mad: Vec<u8>,
    },
}

/// Each message gives only the cause. The caller names the device and the port.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PortError {
    /// The host has no InfiniBand support: no library, or no driver.
    #[error("{0}")]
    Unavailable(String),
    /// The device was removed. Its descriptors never recover.
    #[error("the device is gone")]
    DeviceGone,
    #[error("{0}")]
    Refused(String),
}
