//! Directed routes, which reach a node by naming the exit port of each hop.

use std::fmt;

use crate::PortNum;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct DirectedPath {
    hop_count: u8,
    exits: [PortNum; Self::MAX_HOPS],
}

impl DirectedPath {
    pub const MAX_HOPS: usize = 63;
    /// The path to the sender's own port.
    pub const LOCAL: Self = Self { hop_count: 0, exits: [PortNum(0); Self::MAX_HOPS] };

    /// `None` beyond [`Self::MAX_HOPS`].
    pub fn from_exits(exits: impl IntoIterator<Item = PortNum>) -> Option<Self> {
        exits.into_iter().try_fold(Self::LOCAL, Self::then)
    }

    /// This path and one hop more, or `None` beyond [`Self::MAX_HOPS`].
    pub fn then(mut self, exit: PortNum) -> Option<Self> {
        *self.exits.get_mut(usize::from(self.hop_count))? = exit;
        self.hop_count += 1;
        Some(self)
    }

    pub fn hop_count(&self) -> u8 {
        self.hop_count
    }

    pub fn exits(&self) -> &[PortNum] {
        &self.exits[..usize::from(self.hop_count)]
    }
}

/// As the diagnostic tools take it: `0,1,5`.
impl fmt::Display for DirectedPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("0")?;
        self.exits().iter().try_for_each(|exit| write!(f, ",{exit}"))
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
        let longest = DirectedPath::from_exits([PortNum(1); 63]).unwrap();
        assert_eq!(longest.hop_count(), 63);
        assert_eq!(longest.then(PortNum(1)), None);
    }
}
