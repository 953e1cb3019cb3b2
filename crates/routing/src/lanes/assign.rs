//! Gives each pair of ends a lane: the one that it had if that still takes it, or else the first that does.

use weft_fabric::{ForwardingTables, SwitchId};

use super::bundle::Bundle;
use super::lane::{Lane, up_then_down};
use super::levels::{Grid, Layers, Pair};
use crate::Problem;
use crate::channels::{Channel, Channels};
use crate::hops::hops_from;
use crate::multicast::SpanningTree;

/// Which pairs get their previous lane in a round.
#[derive(Clone, Copy)]
enum Claim<'a> {
    /// Those whose routes are as in these tables. They fitted together then, so they go first.
    Unmoved(&'a ForwardingTables),
    Any,
}

pub struct Layering<'a> {
    problem: &'a Problem<'a>,
    channels: &'a Channels,
    tables: &'a ForwardingTables,
    /// By [`SwitchId`].
    has_hosts: &'a [bool],
    /// That of the channels in a new lane.
    order: Vec<Channel>,
    /// Off while the pairs that fitted before are put back, so that none is refused for lack of time.
    limits_searches: bool,
    layers: Layers,
    /// By number. A lane takes memory only from when it is first tried.
    lanes: Vec<Option<Lane<'a>>>,
    /// The highest lane that a pair is on.
    highest: u8,
    bundle: Bundle,
    grid: Grid,
}

impl<'a> Layering<'a> {
    /// Multicast may make any turn between the trunks of `tree`, on lane 0.
    pub fn new(
        problem: &'a Problem<'a>,
        channels: &'a Channels,
        tables: &'a ForwardingTables,
        tree: &SpanningTree,
        has_hosts: &'a [bool],
        layers: Layers,
        lane_count: u8,
    ) -> Self {
        let heights = hops_from(problem.graph, channels.switches().filter(|switch| has_hosts[switch.index()]));
        let order = up_then_down(channels, &heights);
        let mut lowest = Lane::new(channels, &order);
        for (switch, ports) in channels.switches().zip(tree.ports()) {
            problem.progress.advance();
            let exits = Vec::from_iter(ports.iter().filter_map(|port| channels.at_port(switch, port)));
            for &back in &exits {
                let onwards = exits.iter().filter(|&&exit| exit != back);
                let fits = lowest.admit(onwards.map(|&exit| (channels.reverse[back], exit)));
                debug_assert!(fits, "a tree has no cycle");
            }
        }
        let lanes = [Some(lowest)].into_iter().chain((1..lane_count).map(|_| None)).collect();
        let (highest, bundle) = (layers.first, Bundle::default());
        Self {
            problem,
            channels,
            tables,
            has_hosts,
            order,
            limits_searches: false,
            layers,
            lanes,
            highest,
            bundle,
            grid: Grid::new(),
        }
    }

    /// `None` if the lanes do not suffice.
    pub fn run(mut self, previous: Option<&Layers>) -> Option<Layers> {
        if let Some(previous) = previous {
            let before = self.problem.previous.tables.reshaped(self.problem.graph, self.problem.top);
            let mut wishes = Grid::new();
            for claim in [Claim::Unmoved(&before), Claim::Any] {
                self.limits_searches = matches!(claim, Claim::Any);
                self.for_open_pairs(
                    |_| true,
                    |this, pair| {
                        this.layers.recall(previous, pair, &mut wishes);
                        this.keep(pair, &wishes, claim);
                        Some(())
                    },
                )?;
            }
        }
        self.limits_searches = true;
        let has_hosts = self.has_hosts;
        // Routes between hosts go first. On a tree they go up and then down, and those between spines do not.
        for count in [2, 1, 0] {
            let hosts = |Pair(one, other)| u8::from(has_hosts[one.index()]) + u8::from(has_hosts[other.index()]);
            self.for_open_pairs(|pair| hosts(pair) == count, Self::fill)?;
        }
        Some(self.layers)
    }

    /// Has `work` fill in the grid of each pair of switches that still lacks a lane. Stops at the first that fails.
    fn for_open_pairs(
        &mut self,
        is_due: impl Fn(Pair) -> bool,
        mut work: impl FnMut(&mut Self, Pair) -> Option<()>,
    ) -> Option<()> {
        let ends = self.layers.ends.clone();
        let switches: Vec<SwitchId> = self.channels.switches().filter(|it| !ends[it.index()].is_empty()).collect();
        for (at, &one) in switches.iter().enumerate() {
            for pair in switches[at + 1..].iter().map(|&other| Pair(one, other)) {
                if is_due(pair) && !self.layers.is_complete(pair) {
                    self.problem.progress.advance();
                    self.bundle.trace(self.channels, self.tables, &ends, pair);
                    self.layers.load(pair, &mut self.grid);
                    work(self, pair)?;
                    self.layers.store(pair, &self.grid);
                }
            }
        }
        Some(())
    }

    fn keep(&mut self, pair: Pair, wishes: &Grid, claim: Claim) {
        let has_claim = Vec::from_iter(Bundle::ways(&self.layers.ends, pair).map(|(source, lid)| match claim {
            Claim::Unmoved(before) => {
                self.channels.walk(self.tables, source, lid).eq(self.channels.walk(before, source, lid))
            }
            Claim::Any => true,
        }));
        // The usual case, in one step instead of one for each pair of ends.
        let is_uniform = !has_claim.contains(&false) && wishes.iter().all(|wish| *wish == wishes[0]);
        if is_uniform && wishes[0].is_some_and(|lane| self.put_rest(lane)) {
            return;
        }
        for (at, routes) in self.bundle.cells().enumerate() {
            if self.grid[at].is_none() && routes.iter().all(|&route| has_claim[route]) {
                self.grid[at] = wishes[at].filter(|&lane| self.put(&routes, lane));
            }
        }
    }

    /// The ends of two switches share a lane if one in use takes them all, since that is the cheapest to store.
    fn fill(&mut self, _: Pair) -> Option<()> {
        let shared = self.grid.iter().flatten().next().copied();
        if shared.into_iter().chain(self.layers.first..=self.highest).any(|lane| self.put_rest(lane)) {
            return Some(());
        }
        for (at, routes) in self.bundle.cells().enumerate() {
            if self.grid[at].is_none() {
                let mut lanes = self.layers.first..self.lanes.len() as u8;
                self.grid[at] = Some(lanes.find(|&lane| self.put(&routes, lane))?);
            }
        }
        Some(())
    }

    /// Puts all the grid's pairs that have no lane on this one, or none.
    fn put_rest(&mut self, lane: u8) -> bool {
        let mut routes = Vec::from_iter(0..self.bundle.route_count());
        if self.grid.iter().any(Option::is_some) {
            let mut is_needed = vec![false; routes.len()];
            for (cell, _) in self.bundle.cells().zip(&self.grid).filter(|(_, lane)| lane.is_none()) {
                cell.iter().for_each(|&route| is_needed[route] = true);
            }
            routes.retain(|&route| is_needed[route]);
        }
        let fits = self.put(&routes, lane);
        if fits {
            self.grid.iter_mut().for_each(|cell| *cell = cell.or(Some(lane)));
        }
        fits
    }

    fn put(&mut self, routes: &[usize], number: u8) -> bool {
        // A previous lane may be gone, or be below the first.
        let Some(lane) = self.lanes.get_mut(usize::from(number)).filter(|_| number >= self.layers.first) else {
            return false;
        };
        let lane = lane.get_or_insert_with(|| Lane::new(self.channels, &self.order));
        if self.limits_searches {
            lane.limit_searches();
        }
        let fits = self.bundle.put(routes, lane, number);
        if fits {
            self.highest = self.highest.max(number);
        }
        fits
    }
}
