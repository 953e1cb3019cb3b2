//! The cables that went down and have not come back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use weft_fabric::{PortKey, Topology};
use weft_mad::{Guid, PortNum};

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

/// Cloning is cheap.
#[derive(Clone, Debug, Default)]
pub struct LostCables {
    /// Each is stored under its ports in both orders.
    cables: Arc<BTreeMap<[PortKey; 2], Arc<LostCable>>>,
    /// When this SM, or the first that it has learnt from, first saw the subnet.
    pub(super) known_since: Option<Timestamp>,
}

/// The difference between two sets of lost cables.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LostCableChanges {
    pub removed: Vec<Arc<LostCable>>,
    pub added: Vec<Arc<LostCable>>,
    /// Set if it has changed.
    pub known_since: Option<Timestamp>,
}

impl LostCableChanges {
    pub fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.added.is_empty() && self.known_since.is_none()
    }
}

impl LostCables {
    pub(super) fn add(&mut self, cable: Arc<LostCable>) {
        let [one, other] = cable.link.ports();
        if self.cables.len() < 2 * MOST_LOST {
            Arc::make_mut(&mut self.cables).extend([([one, other], cable.clone()), ([other, one], cable)]);
        }
    }

    pub(super) fn remove(&mut self, link: &Link) -> Option<Arc<LostCable>> {
        let [one, other] = link.ports();
        self.cables.get(&[one, other])?;
        let cables = Arc::make_mut(&mut self.cables);
        cables.remove(&[other, one]).or(cables.remove(&[one, other]))
    }

    /// Removes these cables, and those that nothing else connects to `present`. Returns all that it has removed.
    pub(super) fn forget(&mut self, present: &Topology, is_wanted: impl Fn(PortKey) -> bool) -> Vec<Arc<LostCable>> {
        let mut forgotten = self.all();
        forgotten.retain(|cable| cable.link.ports().into_iter().any(&is_wanted));
        for cable in &forgotten {
            self.remove(&cable.link);
        }
        let mut reached = BTreeSet::from_iter(self.cables.keys().map(|[near, _]| near.guid));
        reached.retain(|&guid| present.find(guid).is_some());
        let mut unvisited = Vec::from_iter(reached.iter().copied());
        while let Some(node) = unvisited.pop() {
            let neighbors = self.of_node(node).map(|(_, far)| far.name.node_guid.0);
            unvisited.extend(neighbors.filter(|&neighbor| reached.insert(neighbor)));
        }
        for cable in self.all().into_iter().filter(|cable| !reached.contains(&cable.link.ports()[0].guid)) {
            forgotten.extend(self.remove(&cable.link));
        }
        forgotten
    }

    /// What [`Self::apply`] needs to make this equal to `later`.
    pub fn changes_to(&self, later: &Self) -> LostCableChanges {
        let known_since = later.known_since.filter(|_| self.known_since != later.known_since);
        if Arc::ptr_eq(&self.cables, &later.cables) {
            return LostCableChanges { known_since, ..LostCableChanges::default() };
        }
        let only_in = |one: &Self, other: &Self| {
            let mut cables = one.all();
            cables.retain(|cable| other.cables.get(&cable.link.ports()).is_none_or(|it| !Arc::ptr_eq(it, cable)));
            cables
        };
        LostCableChanges { removed: only_in(self, later), added: only_in(later, self), known_since }
    }

    pub fn apply(&mut self, LostCableChanges { removed, added, known_since }: LostCableChanges) {
        self.known_since = known_since.or(self.known_since);
        for cable in removed {
            self.remove(&cable.link);
        }
        for cable in added {
            self.add(cable);
        }
    }

    /// The lost cables of a node, each with its far end.
    pub fn of_node(&self, guid: Guid) -> impl Iterator<Item = (&Arc<LostCable>, &End)> {
        self.between(PortKey { guid, number: PortNum(0) }, PortKey { guid, number: PortNum(u8::MAX) })
    }

    /// The lost cables of a port, each with its far end.
    pub fn at(&self, port: PortKey) -> impl Iterator<Item = (&Arc<LostCable>, &End)> {
        self.between(port, port)
    }

    pub fn all(&self) -> Vec<Arc<LostCable>> {
        self.cables.iter().filter(|&(&ports, lost)| ports == lost.link.ports()).map(|(_, it)| it.clone()).collect()
    }

    fn between(&self, first: PortKey, last: PortKey) -> impl Iterator<Item = (&Arc<LostCable>, &End)> {
        let lowest = PortKey { guid: Guid(0), number: PortNum(0) };
        let cables = self.cables.range([first, lowest]..).take_while(move |([near, _], _)| *near <= last);
        cables.map(|(&[near, _], cable)| (cable, &cable.link.ends[usize::from(near == cable.link.ports()[0])]))
    }
}
