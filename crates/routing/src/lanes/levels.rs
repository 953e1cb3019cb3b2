//! The service level of each pair of LIDs. SL n travels on lane n.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use weft_fabric::SwitchId;
use weft_mad::{Guid, Lid, ServiceLevel};

use super::Ladder;

/// The most lanes that routes are put on. Few switches have more, or more entries to arbitrate among them.
pub const MAX_LANES: u8 = 8;

/// The default is that of an engine that does not layer: SL 0 for every pair. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ServiceLevels(pub(super) Option<Arc<Layers>>);

impl ServiceLevels {
    /// Whether the engine has chosen each pair's level, so that no other may be used.
    pub fn is_layered(&self) -> bool {
        self.0.is_some()
    }

    /// Whether every pair has SL 0.
    pub fn is_plain(&self) -> bool {
        self.lanes() == 1
    }

    /// The mask of the lanes that are in use.
    pub fn lanes(&self) -> u16 {
        self.0.as_ref().map_or(1, |layers| layers.used)
    }

    /// The same in both directions. `None` unless both LIDs were layered.
    pub fn chosen(&self, source: Lid, destination: Lid) -> Option<ServiceLevel> {
        self.0.as_ref()?.lane(source, destination).map(ServiceLevel)
    }

    /// As [`Self::chosen`], or else the lowest level in use.
    pub fn level(&self, source: Lid, destination: Lid) -> ServiceLevel {
        self.chosen(source, destination).unwrap_or(ServiceLevel(self.lanes().trailing_zeros() as u8))
    }

    /// Fills in, by [`SwitchId`], the mask of the lanes on which the ports at each switch send to `lid`.
    pub fn lanes_towards(&self, lid: Lid, lanes: &mut [u16]) {
        let Some((layers, target)) = self.0.as_ref().and_then(|layers| Some((layers, layers.place(lid)?))) else {
            return lanes.fill(1 << self.lanes().trailing_zeros());
        };
        lanes.fill(0);
        for (switch, (mask, ends)) in (0..=u16::MAX).map(SwitchId).zip(lanes.iter_mut().zip(layers.ends.iter())) {
            let is_mixed = layers.cells[Pair::new(switch, target.switch).index()] == MIXED;
            let ranks = (0..=u16::MAX).take(if is_mixed { ends.len() } else { ends.len().min(1) });
            let used = ranks.filter_map(|rank| layers.between(Place { switch, rank }, target));
            *mask = used.fold(0, |mask, lane| mask | 1 << lane);
        }
    }
}

/// Two switches, the lower first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Pair(pub SwitchId, pub SwitchId);

impl Pair {
    pub fn new(one: SwitchId, other: SwitchId) -> Self {
        Self(one.min(other), one.max(other))
    }

    fn index(self) -> usize {
        triangle(self.1.index()) + self.0.index()
    }
}

fn triangle(side: usize) -> usize {
    side * (side + 1) / 2
}

/// The lanes between the ends of two switches: a row for each end of the first, and a column for each of the second.
pub(super) type Grid = Vec<Option<u8>>;

/// Which end of which switch a LID is routed as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub switch: SwitchId,
    pub rank: u16,
}

pub(super) struct Ends {
    by_switch: Vec<Vec<Lid>>,
    /// By LID.
    places: Vec<Option<Place>>,
}

impl Ends {
    pub fn new(switch_count: usize, top: Lid) -> Self {
        Self { by_switch: vec![Vec::new(); switch_count], places: vec![None; top.index() + 1] }
    }

    pub fn add(&mut self, switch: SwitchId, lid: Lid) {
        self.route_as(lid, Place { switch, rank: self.by_switch[switch.index()].len() as u16 });
        self.by_switch[switch.index()].push(lid);
    }

    pub fn route_as(&mut self, lid: Lid, end: Place) {
        self.places[lid.index()] = Some(end);
    }
}

const MIXED: u8 = 0xe;
const UNSET: u8 = 0xf;

/// A byte for each pair of switches, and half a byte for each pair of ends only where those of two switches differ.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Layers {
    pub switches: Arc<[Guid]>,
    /// For each switch, the LIDs that have routes of their own.
    pub ends: Arc<[Vec<Lid>]>,
    places: Vec<Option<Place>>,
    pub first: u8,
    /// Which kind of paths these are the lanes of.
    pub ladder: Ladder,
    pub rung: usize,
    used: u16,
    cells: Vec<u8>,
    mixed: BTreeMap<usize, Box<[u8]>>,
}

impl Layers {
    /// Only the ends that share a switch have a lane yet, which is `first`.
    pub fn new(switches: Arc<[Guid]>, ends: Ends, first: u8, ladder: Ladder, rung: usize) -> Self {
        let (places, ends) = (ends.places, ends.by_switch.into());
        let cells = vec![UNSET; triangle(switches.len())];
        Self { switches, ends, places, first, ladder, rung, used: 1 << first, cells, mixed: BTreeMap::new() }
    }

    pub fn lane(&self, one: Lid, other: Lid) -> Option<u8> {
        self.between(self.place(one)?, self.place(other)?)
    }

    pub fn is_complete(&self, pair: Pair) -> bool {
        match self.cells[pair.index()] {
            MIXED => (0..self.size(pair)).all(nibbles(&self.mixed[&pair.index()], |code| code != UNSET)),
            code => code != UNSET,
        }
    }

    pub fn load(&self, pair: Pair, grid: &mut Grid) {
        grid.clear();
        match self.cells[pair.index()] {
            MIXED => grid.extend((0..self.size(pair)).map(nibbles(&self.mixed[&pair.index()], decode))),
            code => grid.resize(self.size(pair), decode(code)),
        }
    }

    /// Loads the lanes that the ends of our `pair` have in `previous`.
    pub fn recall(&self, previous: &Self, Pair(one, other): Pair, grid: &mut Grid) {
        let former = |switch: SwitchId| {
            let former = previous.switches.binary_search(&self.switches[switch.index()]).ok()?;
            (previous.ends[former] == self.ends[switch.index()]).then_some(SwitchId(former as u16))
        };
        if let (Some(one), Some(other)) = (former(one), former(other)) {
            return previous.load(Pair(one, other), grid);
        }
        let (rows, columns) = (&self.ends[one.index()], &self.ends[other.index()]);
        grid.clear();
        grid.extend(rows.iter().flat_map(|&row| columns.iter().map(move |&column| previous.lane(row, column))));
    }

    /// The grid must not be empty, and must keep the lanes that were stored before.
    pub fn store(&mut self, pair: Pair, grid: &Grid) {
        let code = |lane: &Option<u8>| lane.unwrap_or(UNSET);
        if grid.iter().all(|lane| *lane == grid[0]) {
            self.used |= grid[0].map_or(0, |lane| 1 << lane);
            self.cells[pair.index()] = code(&grid[0]);
            self.mixed.remove(&pair.index());
        } else {
            grid.iter().flatten().for_each(|lane| self.used |= 1 << lane);
            self.cells[pair.index()] = MIXED;
            let packed = grid.chunks(2).map(|two| code(&two[0]) | two.get(1).map_or(0, code) << 4);
            self.mixed.insert(pair.index(), packed.collect());
        }
    }

    fn size(&self, Pair(one, other): Pair) -> usize {
        self.ends[one.index()].len() * self.ends[other.index()].len()
    }

    fn place(&self, lid: Lid) -> Option<Place> {
        *self.places.get(lid.index())?
    }

    fn between(&self, one: Place, other: Place) -> Option<u8> {
        let (row, column) = if one.switch < other.switch { (one, other) } else { (other, one) };
        let index = Pair(row.switch, column.switch).index();
        match self.cells[index] {
            _ if row.switch == column.switch => Some(self.first),
            MIXED => {
                let width = self.ends[column.switch.index()].len();
                nibbles(&self.mixed[&index], decode)(usize::from(row.rank) * width + usize::from(column.rank))
            }
            code => decode(code),
        }
    }
}

impl fmt::Debug for Layers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Layers").field("used", &self.used).field("mixed", &self.mixed.len()).finish_non_exhaustive()
    }
}

fn decode(code: u8) -> Option<u8> {
    (code != UNSET).then_some(code)
}

fn nibbles<T>(packed: &[u8], read: impl Fn(u8) -> T) -> impl Fn(usize) -> T {
    move |at| read(packed[at / 2] >> (at % 2 * 4) & 0xf)
}
