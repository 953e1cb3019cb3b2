//! What `guid2mkey` and `neighbors` hold. A port's key is needed before the port can be asked who it is.

use std::collections::BTreeMap;

use weft_mad::{Guid, Key, PortNum};

/// All ports of a switch have the GUID of its port 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CableEnd {
    pub port_guid: Guid,
    pub number: PortNum,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyCache {
    /// By port GUID.
    pub m_keys: BTreeMap<Guid, Key>,
    /// Each cable from both of its ends.
    pub neighbors: BTreeMap<CableEnd, CableEnd>,
}

impl KeyCache {
    pub fn is_empty(&self) -> bool {
        self.m_keys.is_empty() && self.neighbors.is_empty()
    }

    /// Takes in newer entries.
    pub fn merge(&mut self, newer: &Self) {
        self.m_keys.extend(&newer.m_keys);
        newer.neighbors.iter().for_each(|(&end, &far)| self.set_neighbor(end, far));
    }

    /// A cable that has moved is forgotten at the end that it left.
    pub(super) fn set_neighbor(&mut self, end: CableEnd, far: CableEnd) {
        let left = self.neighbors.insert(end, far).filter(|&left| left != far);
        if let Some(left) = left.filter(|left| self.neighbors.get(left) == Some(&end)) {
            self.neighbors.remove(&left);
        }
    }
}
