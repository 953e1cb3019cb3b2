//! The contents of `guid2mkey` and `neighbors`. The SM needs a port's M_Key before it can ask the port for its GUID.

use std::collections::BTreeMap;

use weft_fabric::PortKey;
use weft_mad::{Guid, Key};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyCache {
    /// Keyed by port GUID.
    pub m_keys: BTreeMap<Guid, Key>,
    /// Each link, from both of its ends. These keys hold port GUIDs, not node GUIDs, as in OpenSM's file. All ports of
    /// a switch have the GUID of its port 0.
    pub neighbors: BTreeMap<PortKey, PortKey>,
}

impl KeyCache {
    pub fn is_empty(&self) -> bool {
        self.m_keys.is_empty() && self.neighbors.is_empty()
    }

    /// Takes in newer entries.
    pub fn merge(&mut self, newer: &Self) {
        self.m_keys.extend(&newer.m_keys);
        for (&end, &remote) in &newer.neighbors {
            self.set_neighbor(end, remote);
        }
    }

    /// If a cable has moved, the entry of its former remote end is removed.
    pub(super) fn set_neighbor(&mut self, end: PortKey, remote: PortKey) {
        if let Some(former) = self.neighbors.insert(end, remote)
            && former != remote
            && self.neighbors.get(&former) == Some(&end)
        {
            self.neighbors.remove(&former);
        }
    }
}
