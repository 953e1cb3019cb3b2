//! The cables that went down and have not come back.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use weft_api::names::PortName;
use weft_fabric::PortKey;
use weft_mad::{Guid, LinkRate, PortNum};

use super::difference::{End, Link};

/// The most lost cables that are remembered. Only a switch that keeps changing its GUID would exceed this.
const MOST_LOST: usize = 100_000;

#[derive(Debug, Serialize, Deserialize)]
pub struct LostCable {
    pub link: Link,
    pub since: Timestamp,
}

impl LostCable {
    /// For example, `since 2026-03-07 09:12:40`.
    pub fn since_text(&self) -> String {
        format!("since {}", self.since.to_zoned(TimeZone::system()).strftime("%F %T"))
    }
}

/// The key of a port that is known by name.
pub fn key_of(port: &PortName) -> PortKey {
    PortKey { guid: port.node_guid.0, number: PortNum(port.port) }
}

/// Each lost cable is stored under both of its ends. Cloning is cheap.
#[derive(Clone, Debug, Default)]
pub struct LostCables(Arc<BTreeMap<PortKey, Arc<LostCable>>>);

/// Lost cables to set at a port, or with `None` to remove.
pub type LostCableChanges = Vec<(PortKey, Option<Arc<LostCable>>)>;

impl LostCables {
    pub fn add(&mut self, link: Link, since: Timestamp) {
        if self.0.len() < 2 * MOST_LOST {
            let lost = Arc::new(LostCable { link, since });
            Arc::make_mut(&mut self.0).extend(lost.link.ports().map(|port| (port, lost.clone())));
        }
    }

    /// Forgets the lost cables at either port of `link`. If `link` is one of them, returns its former rate.
    pub fn replace_with(&mut self, link: &Link) -> Option<LinkRate> {
        let mut former_rate = None;
        for port in link.ports() {
            let Some(lost) = self.0.get(&port).cloned() else { continue };
            for end in lost.link.ports().iter().chain([&port]) {
                _ = Arc::make_mut(&mut self.0).remove(end);
            }
            former_rate = former_rate.or((lost.link.ports() == link.ports()).then_some(lost.link.rate));
        }
        former_rate
    }

    /// What [`Self::apply`] needs to make this equal to `later`.
    pub fn changes_to(&self, later: &Self) -> LostCableChanges {
        if Arc::ptr_eq(&self.0, &later.0) {
            return Vec::new();
        }
        let removed = self.0.keys().filter(|port| !later.0.contains_key(port)).map(|&port| (port, None));
        let added = later.0.iter().filter(|(port, lost)| self.0.get(port).is_none_or(|old| !Arc::ptr_eq(old, lost)));
        removed.chain(added.map(|(&port, lost)| (port, Some(lost.clone())))).collect()
    }

    pub fn apply(&mut self, changes: LostCableChanges) {
        for (port, lost) in changes {
            let cables = Arc::make_mut(&mut self.0);
            match lost.filter(|_| cables.len() < 2 * MOST_LOST) {
                Some(lost) => cables.insert(port, lost),
                None => cables.remove(&port),
            };
        }
    }

    pub fn of_node(&self, node: Guid) -> impl Iterator<Item = &LostCable> {
        let key = |number| PortKey { guid: node, number: PortNum(number) };
        self.0.range(key(0)..=key(u8::MAX)).map(|(_, lost)| &**lost)
    }

    pub fn all(&self) -> Vec<Arc<LostCable>> {
        let is_first = |port, [first, _]: &[End; 2]| port == key_of(&first.name);
        self.0.iter().filter(|&(&port, lost)| is_first(port, &lost.link.ends)).map(|(_, it)| it.clone()).collect()
    }
}
