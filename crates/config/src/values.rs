//! The types of the settings that are more than a number, a boolean or a path.

use std::num::NonZeroU32;

bitflags::bitflags! {
    /// The kinds of line that reach the log. The bits are OpenSM's.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct LogMask: u8 {
        const ERROR = 0x01;
        const INFO = 0x02;
        const VERBOSE = 0x04;
        const DEBUG = 0x08;
        const FUNCTIONS = 0x10;
        const FRAMES = 0x20;
        const ROUTING = 0x40;
        const SYSTEM = 0x80;
    }
}

impl LogMask {
    /// The mask after one `-v`.
    pub(crate) fn more_verbose(self) -> Self {
        Self::from_bits_retain(self.bits() << 1) | Self::ERROR
    }
}

impl Default for LogMask {
    fn default() -> Self {
        Self::ERROR | Self::INFO
    }
}

/// Errors for each bit that a link can carry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BitErrorRate(pub f64);

/// How many SMPs may be on the wire at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SmpWindow {
    /// Grows while nothing is lost, and shrinks on loss.
    #[default]
    Adaptive,
    Fixed(NonZeroU32),
    Unlimited,
}

/// The directions in which switch ports check P_Keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PartitionEnforcement {
    Both,
    Inbound,
    Outbound,
    Off,
}

/// What the SM does with the virtual ports of HCAs. The values are those of `virt_enabled`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Virtualization {
    Ignored = 0,
    Disabled = 1,
    Enabled = 2,
}

/// Where the console listens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Console {
    Off,
    Local,
    Loopback,
    Socket,
}

/// One entry of a VL arbitration table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VlWeight {
    pub vl: u8,
    /// In units of 64 bytes.
    pub weight: u8,
}

/// A delay, as the congestion control table encodes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CctEntry {
    pub shift: u8,
    pub multiplier: u16,
}

/// One bit for each port of a switch, with port 0 in the last byte's lowest bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortMask(pub [u8; 32]);

/// OpenSM's default, and therefore no secret.
pub const DEFAULT_SM_KEY: weft_mad::Key = weft_mad::Key(1);

/// OpenSM's default, and therefore no secret.
pub const DEFAULT_SA_KEY: weft_mad::Key = weft_mad::Key(1);
