//! Gives each pair of endpoints a VL: its previous one if the routes still fit there, or else the first where they do.

use weft_fabric::{Lfts, SwitchId};

use super::pair_routes::PairRoutes;
use super::vl_graph::{VlGraph, up_then_down};
use crate::Problem;
use crate::channels::{Channel, Channels};
use crate::hops::hops_from;
use crate::multicast::SpanningTree;
use crate::routes::path_sls::{SwitchPair, VlAssignment, VlMatrix};

/// Which pairs get their previous VL back in a round.
#[derive(Clone, Copy)]
enum Reuse<'a> {
    /// The pairs whose routes are the same as in these tables. They fitted together then, so they go first.
    Unmoved(&'a Lfts),
    Any,
}

pub(super) struct VlAssigner<'a> {
    problem: &'a Problem<'a>,
    channels: &'a Channels,
    tables: &'a Lfts,
    /// Indexed by [`SwitchId`].
    has_hosts: &'a [bool],
    /// The initial order of the channels in each VL's dependency graph.
    order: Vec<Channel>,
    /// False while the pairs that fitted before are put back, so that the search budget refuses none of them.
    limits_searches: bool,
    assignment: VlAssignment,
    /// Indexed by VL. A VL's graph takes memory only from when it is first tried.
    vls: Vec<Option<VlGraph<'a>>>,
    /// The highest VL that a pair is on.
    highest: u8,
    pair_routes: PairRoutes,
    matrix: VlMatrix,
}

impl<'a> VlAssigner<'a> {
    /// Reserves on VL 0 every turn between the ISLs of `tree`, since multicast may make any of them.
    pub(super) fn new(
        problem: &'a Problem<'a>,
        channels: &'a Channels,
        tables: &'a Lfts,
        tree: &SpanningTree,
        has_hosts: &'a [bool],
        assignment: VlAssignment,
        vl_count: u8,
    ) -> Self {
        let heights = hops_from(problem.graph, channels.switches().filter(|switch| has_hosts[switch.index()]));
        let order = up_then_down(channels, &heights);
        let mut lowest = VlGraph::new(channels, &order);
        for (switch, ports) in problem.progress.until_cancelled(channels.switches().zip(tree.ports())) {
            problem.progress.advance();
            let egresses = Vec::from_iter(ports.iter().filter_map(|port| channels.at_port(switch, port)));
            for &back in &egresses {
                let onwards = egresses.iter().filter(|&&egress| egress != back);
                let fits = lowest.try_add(onwards.map(|&egress| (channels.reverse[back], egress)));
                debug_assert!(fits, "a tree has no cycle");
            }
        }
        let vls = [Some(lowest)].into_iter().chain((1..vl_count).map(|_| None)).collect();
        let highest = assignment.first;
        let pair_routes = PairRoutes::default();
        Self {
            problem,
            channels,
            tables,
            has_hosts,
            order,
            limits_searches: false,
            assignment,
            vls,
            highest,
            pair_routes,
            matrix: VlMatrix::new(),
        }
    }

    /// `None` if there are too few VLs, or after a cancel.
    pub(super) fn run(mut self, previous: Option<&VlAssignment>) -> Option<VlAssignment> {
        if let Some(previous) = previous {
            let before = self.problem.previous.tables.reshaped(self.problem.graph, self.problem.top);
            let mut previous_vls = VlMatrix::new();
            for reuse in [Reuse::Unmoved(&before), Reuse::Any] {
                self.limits_searches = matches!(reuse, Reuse::Any);
                self.for_open_pairs(
                    |_| true,
                    |this, pair| {
                        this.assignment.load_previous(previous, pair, &mut previous_vls);
                        this.keep(pair, &previous_vls, reuse);
                        Some(())
                    },
                )?;
            }
        }
        self.limits_searches = true;
        let has_hosts = self.has_hosts;
        // Routes between hosts go first. On a tree they go up and then down, while routes between spines do not.
        for count in [2, 1, 0] {
            let hosts = |SwitchPair(one, other)| u8::from(has_hosts[one.index()]) + u8::from(has_hosts[other.index()]);
            self.for_open_pairs(|pair| hosts(pair) == count, Self::fill)?;
        }
        Some(self.assignment)
    }

    /// Calls `work` to fill the matrix of each pair of switches that still lacks a VL. Stops at the first failure.
    fn for_open_pairs(
        &mut self,
        is_due: impl Fn(SwitchPair) -> bool,
        mut work: impl FnMut(&mut Self, SwitchPair) -> Option<()>,
    ) -> Option<()> {
        let endpoints = self.assignment.endpoints.clone();
        let switches: Vec<SwitchId> = self.channels.switches().filter(|it| !endpoints[it.index()].is_empty()).collect();
        for (at, &one) in switches.iter().enumerate() {
            for pair in switches[at + 1..].iter().map(|&other| SwitchPair(one, other)) {
                self.problem.stop_if_cancelled().ok()?;
                if is_due(pair) && !self.assignment.is_complete(pair) {
                    self.problem.progress.advance();
                    self.pair_routes.trace(self.channels, self.tables, &endpoints, pair);
                    self.assignment.load(pair, &mut self.matrix);
                    work(self, pair)?;
                    self.assignment.store(pair, &self.matrix);
                }
            }
        }
        Some(())
    }

    /// Gives the pairs that `reuse` covers their previous VLs, where the routes still fit.
    fn keep(&mut self, pair: SwitchPair, previous_vls: &VlMatrix, reuse: Reuse) {
        let may_reuse =
            Vec::from_iter(PairRoutes::sources_and_lids(&self.assignment.endpoints, pair).map(|(source, lid)| {
                match reuse {
                    Reuse::Unmoved(before) => {
                        self.channels.walk(self.tables, source, lid).eq(self.channels.walk(before, source, lid))
                    }
                    Reuse::Any => true,
                }
            }));
        // The usual case takes one step, instead of one for each pair of endpoints.
        let is_uniform = !may_reuse.contains(&false) && previous_vls.iter().all(|vl| *vl == previous_vls[0]);
        if is_uniform && let Some(vl) = previous_vls[0] {
            let fits = self.put_rest(vl);
            if fits {
                return;
            }
        }
        for (at, routes) in self.pair_routes.cells().enumerate() {
            if self.matrix[at].is_none()
                && routes.iter().all(|&route| may_reuse[route])
                && let Some(vl) = previous_vls[at]
            {
                let fits = self.put(&routes, vl);
                self.matrix[at] = fits.then_some(vl);
            }
        }
    }

    /// Prefers one VL, among those in use, for all endpoints of the two switches, since that is the cheapest to store.
    fn fill(&mut self, _: SwitchPair) -> Option<()> {
        let shared = self.matrix.iter().flatten().next().copied();
        for vl in shared.into_iter().chain(self.assignment.first..=self.highest) {
            let fits = self.put_rest(vl);
            if fits {
                return Some(());
            }
        }
        for (at, routes) in self.pair_routes.cells().enumerate() {
            if self.matrix[at].is_none() {
                let mut vls = self.assignment.first..self.vls.len() as u8;
                self.matrix[at] = Some(vls.find(|&vl| self.put(&routes, vl))?);
            }
        }
        Some(())
    }

    /// Puts all the matrix's pairs that have no VL yet on this one, or none of them. Returns whether they fit.
    fn put_rest(&mut self, vl: u8) -> bool {
        let mut routes = Vec::from_iter(0..self.pair_routes.route_count());
        if self.matrix.iter().any(Option::is_some) {
            let mut is_needed = vec![false; routes.len()];
            for (cell, _) in self.pair_routes.cells().zip(&self.matrix).filter(|(_, vl)| vl.is_none()) {
                for &route in &cell {
                    is_needed[route] = true;
                }
            }
            routes.retain(|&route| is_needed[route]);
        }
        let fits = self.put(&routes, vl);
        if fits {
            for cell in &mut self.matrix {
                *cell = cell.or(Some(vl));
            }
        }
        fits
    }

    fn put(&mut self, routes: &[usize], number: u8) -> bool {
        // A previous VL may no longer exist, or be below the first.
        if number < self.assignment.first {
            return false;
        }
        let Some(vl) = self.vls.get_mut(usize::from(number)) else {
            return false;
        };
        let vl = vl.get_or_insert_with(|| VlGraph::new(self.channels, &self.order));
        if self.limits_searches {
            vl.limit_searches();
        }
        let fits = self.pair_routes.put(routes, vl, number);
        if fits {
            self.highest = self.highest.max(number);
        }
        fits
    }
}
