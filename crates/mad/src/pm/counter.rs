//! The counters of a port.

use std::fmt;
use std::ops::{Index, IndexMut};

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A port counter, named as in the standard and as `perfquery` prints it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Counter {
            $($(#[$doc])* $name,)*
        }

        impl Counter {
            pub const ALL: [Self; [$(Self::$name),*].len()] = [$(Self::$name),*];
        }
    };
}

counters! {
    SymbolErrorCounter,
    LinkErrorRecoveryCounter,
    LinkDownedCounter,
    PortRcvErrors,
    PortRcvRemotePhysicalErrors,
    PortRcvSwitchRelayErrors,
    PortXmitDiscards,
    PortXmitConstraintErrors,
    PortRcvConstraintErrors,
    LocalLinkIntegrityErrors,
    ExcessiveBufferOverrunErrors,
    VL15Dropped,
    /// In ticks, whose length depends on the device.
    PortXmitWait,
    /// PortXmitData and PortRcvData count words of four bytes.
    PortXmitData,
    PortRcvData,
    PortXmitPkts,
    PortRcvPkts,
    PortUnicastXmitPkts,
    PortUnicastRcvPkts,
    PortMulticastXmitPkts,
    PortMulticastRcvPkts,
}

impl Counter {
    pub fn is_error(self) -> bool {
        self <= Self::VL15Dropped
    }

    /// Whether the counter points to the port's own link. Other errors also rise for a reboot or a fault elsewhere.
    pub fn is_link_error(self) -> bool {
        matches!(
            self,
            Self::SymbolErrorCounter
                | Self::LinkErrorRecoveryCounter
                | Self::PortRcvErrors
                | Self::LocalLinkIntegrityErrors
                | Self::ExcessiveBufferOverrunErrors
        )
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PerCounter<T>([T; Counter::ALL.len()]);

impl<T> Index<Counter> for PerCounter<T> {
    type Output = T;

    fn index(&self, counter: Counter) -> &T {
        &self.0[counter as usize]
    }
}

impl<T> IndexMut<Counter> for PerCounter<T> {
    fn index_mut(&mut self, counter: Counter) -> &mut T {
        &mut self.0[counter as usize]
    }
}
