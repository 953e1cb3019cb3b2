//! The routes between two switches: from each switch to every endpoint on the other.

use std::ops::Range;

use weft_fabric::{Lfts, SwitchId};
use weft_mad::Lid;

use super::vl_graph::{Dependency, VlGraph};
use crate::channels::Channels;
use crate::routes::path_sls::SwitchPair;

struct TracedRoute {
    turns: Range<usize>,
    /// The mask of the VLs whose graphs contain this route.
    vls: u16,
}

/// The routes of one pair of switches. The rows of the pair's matrix are the routes to the first switch's endpoints,
/// and the columns are the routes to the second's.
#[derive(Default)]
pub(super) struct PairRoutes {
    turns: Vec<Dependency>,
    /// The rows, then the columns.
    routes: Vec<TracedRoute>,
    rows: usize,
}

impl PairRoutes {
    pub(super) fn trace(&mut self, channels: &Channels, tables: &Lfts, endpoints: &[Vec<Lid>], pair: SwitchPair) {
        self.turns.clear();
        self.routes.clear();
        self.rows = endpoints[pair.0.index()].len();
        for (source, lid) in Self::sources_and_lids(endpoints, pair) {
            let start = self.turns.len();
            let mut last = None;
            let route = channels.walk(tables, source, lid);
            self.turns.extend(route.filter_map(|channel| Some((last.replace(channel)?, channel))));
            self.routes.push(TracedRoute { turns: start..self.turns.len(), vls: 0 });
        }
    }

    /// The source switch and the destination LID of each route.
    pub(super) fn sources_and_lids(
        endpoints: &[Vec<Lid>],
        SwitchPair(one, other): SwitchPair,
    ) -> impl Iterator<Item = (SwitchId, Lid)> {
        let towards = |source, target: SwitchId| endpoints[target.index()].iter().map(move |&lid| (source, lid));
        towards(other, one).chain(towards(one, other))
    }

    /// The two routes of each cell of the matrix.
    pub(super) fn cells(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let columns = self.rows..self.routes.len();
        (0..self.rows).flat_map(move |row| columns.clone().map(move |column| [row, column]))
    }

    pub(super) fn route_count(&self) -> usize {
        self.routes.len()
    }

    /// Puts all of these routes on VL `number`, or none of them. Returns whether they fit.
    pub(super) fn put(&mut self, routes: &[usize], vl: &mut VlGraph, number: u8) -> bool {
        let missing = routes.iter().map(|&at| &self.routes[at]).filter(|route| route.vls & 1 << number == 0);
        let fits = vl.try_add(missing.flat_map(|route| self.turns[route.turns.clone()].iter().copied()));
        if fits {
            for &at in routes {
                self.routes[at].vls |= 1 << number;
            }
        }
        fits
    }
}
