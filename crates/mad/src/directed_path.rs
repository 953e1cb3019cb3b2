//! Directed routes (IBA 14.2.1.2), which reach a node by naming the egress port of each hop.

use std::fmt;

use crate::PortNum;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct DirectedPath {
    hop_count: u8,
    egress_ports: [PortNum; Self::MAX_HOPS],
}

impl DirectedPath {
    pub const MAX_HOPS: usize = 63;
    /// The path to the sender's own port.
    pub const LOCAL: Self = Self { hop_count: 0, egress_ports: [PortNum(0); Self::MAX_HOPS] };

    /// `None` beyond [`Self::MAX_HOPS`].
    pub fn from_egress_ports(egress_ports: impl IntoIterator<Item = PortNum>) -> Option<Self> {
        egress_ports.into_iter().try_fold(Self::LOCAL, Self::then)
    }

    /// This path and one hop more, or `None` beyond [`Self::MAX_HOPS`].
    pub fn then(mut self, egress: PortNum) -> Option<Self> {
        *self.egress_ports.get_mut(usize::from(self.hop_count))? = egress;
        self.hop_count += 1;
        Some(self)
    }

    pub fn hop_count(&self) -> u8 {
        self.hop_count
    }

    pub fn egress_ports(&self) -> &[PortNum] {
        &self.egress_ports[..usize::from(self.hop_count)]
    }
}

/// Prints in the form that the diagnostic tools take: `0,1,5`.
impl fmt::Display for DirectedPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("0")?;
        self.egress_ports().iter().try_for_each(|egress| write!(f, ",{egress}"))
    }
}

impl fmt::Debug for DirectedPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_holds_63_hops_and_no_more() {
        let longest = DirectedPath::from_egress_ports([PortNum(1); 63]).unwrap();
        assert_eq!(longest.hop_count(), 63);
        assert_eq!(longest.then(PortNum(1)), None);
    }
}
