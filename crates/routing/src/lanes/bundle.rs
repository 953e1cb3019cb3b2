//! The routes between two switches: from each to every end on the other.

use std::ops::Range;

use weft_fabric::{ForwardingTables, SwitchId};
use weft_mad::Lid;

use super::lane::{Lane, Step};
use super::levels::Pair;
use crate::channels::Channels;

struct Route {
    steps: Range<usize>,
    /// The mask of the lanes that have taken it.
    lanes: u16,
}

/// The routes to the first switch's ends are the rows of the pair's grid, and those to the second's are its columns.
#[derive(Default)]
pub struct Bundle {
    steps: Vec<Step>,
    /// The rows, then the columns.
    routes: Vec<Route>,
    rows: usize,
}

impl Bundle {
    pub fn trace(&mut self, channels: &Channels, tables: &ForwardingTables, ends: &[Vec<Lid>], pair: Pair) {
        self.steps.clear();
        self.routes.clear();
        self.rows = ends[pair.0.index()].len();
        for (source, lid) in Self::ways(ends, pair) {
            let (start, mut last) = (self.steps.len(), None);
            let route = channels.walk(tables, source, lid);
            self.steps.extend(route.filter_map(|channel| Some((last.replace(channel)?, channel))));
            self.routes.push(Route { steps: start..self.steps.len(), lanes: 0 });
        }
    }

    /// The first switch and the LID of each route.
    pub fn ways(ends: &[Vec<Lid>], Pair(one, other): Pair) -> impl Iterator<Item = (SwitchId, Lid)> {
        let towards = |source, target: SwitchId| ends[target.index()].iter().map(move |&lid| (source, lid));
        towards(other, one).chain(towards(one, other))
    }

    /// The two routes of each cell of the grid.
    pub fn cells(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let columns = self.rows..self.routes.len();
        (0..self.rows).flat_map(move |row| columns.clone().map(move |column| [row, column]))
    }

    pub fn route_count(&self) -> usize {
        self.routes.len()
    }

    /// Puts all of these routes on the lane with that number, or none.
    pub fn put(&mut self, routes: &[usize], lane: &mut Lane, number: u8) -> bool {
        let missing = routes.iter().map(|&at| &self.routes[at]).filter(|route| route.lanes & 1 << number == 0);
        let fits = lane.admit(missing.flat_map(|route| self.steps[route.steps.clone()].iter().copied()));
        if fits {
            routes.iter().for_each(|&at| self.routes[at].lanes |= 1 << number);
        }
        fits
    }
}
