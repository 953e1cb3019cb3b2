//! Fat-tree routing. Each LID gets a dedicated path down from the top tier, and all routes to it head for that path.
//!
//! On a regular tree, consecutive host ports get different ISLs on every tier, so no two flows of a shift pattern
//! share an ISL. On any other tree, each LID is then routed again with the traffic of all the others in view.

mod down_path;
mod lower_bound;
mod regular;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use weft_fabric::SwitchId;
use weft_mad::Lid;

use self::down_path::DownPaths;
use self::regular::RegularRouter;
use crate::change::LidSet;
use crate::channels::{Channel, Channels};
use crate::history::ScoredRoutes;
use crate::load_kinds::DestinationClass;
use crate::multicast::SpanningTree;
use crate::routes::history::Rank;
use crate::routes::load_counts::LoadCounts;
use crate::search::tasks::Task;
use crate::search::{AllowedPaths, Search, tasks};
use crate::shortest::{NextHops, ShortestPaths, TurnRule};
use crate::{Problem, RoutingError, ranks, tiers};

/// The cost reduction for following a down path. It exceeds any load, but is small enough that sums stay exact.
const DOWN_PATH_REWARD: f64 = (1_u64 << 46) as f64;

/// If at most this percentage of the ISLs run within a tier, routes avoid them. They add little capacity, but as short
/// cuts they would draw the traffic of whole pods.
const FEW_SIDEWAYS_PERCENT: usize = 2;
/// The length of an avoided ISL within a tier, which is more hops than any path over the top tier has.
const SIDEWAYS_HOPS: u8 = 16;

pub(crate) struct FatTree {
    /// For each switch, its distance below the top tier.
    levels: Vec<u16>,
    pub ranks: Vec<Rank>,
    pub tasks: Vec<Task>,
}

impl FatTree {
    /// `None` if the fabric is not a tree, and no roots are named.
    pub(crate) fn recognise(problem: &Problem, remarks: &mut Vec<String>) -> Option<Self> {
        let graph = problem.graph;
        let hosts = problem.host_port_counts();
        let levels = ranks::tree_levels(problem, remarks)?;
        // The pivot (see `ranks::under_one_apex`) carries all traffic between the upper switches. Prefer a switch with
        // many ISLs, since each ISL that it lacks needs a second pivot.
        let fitness = |switch: SwitchId| (Reverse(graph.isls(switch).len()), hosts[switch.index()]);
        let ranks = ranks::under_one_apex(graph, &levels, fitness, problem.progress);
        let ancestors = down_path::first_ancestors(graph, &levels);
        let tasks = tasks::in_order(problem, |switch| &ancestors[switch.index()]);
        Some(Self { levels, ranks, tasks })
    }

    pub(crate) fn tier_count(&self) -> usize {
        self.levels.iter().max().map_or(0, |&lowest| usize::from(lowest) + 1)
    }

    /// Whether the turn is from down to up.
    pub(crate) fn is_down_up_turn(&self, channels: &Channels, from: Channel, to: Channel) -> bool {
        let [before, at, after] =
            [channels.from(from), channels.to[from], channels.to[to]].map(|it| self.levels[it.index()]);
        before < at && after < at
    }

    pub(crate) fn spanning_tree(
        &self,
        problem: &Problem,
        channels: &Channels,
        previous: &SpanningTree,
    ) -> SpanningTree {
        TurnRule::UpThenDown(&self.ranks).spanning_tree(problem, channels, previous)
    }

    pub(crate) fn shift_order(&self) -> Vec<Lid> {
        let computing = self.tasks.iter().filter(|task| (task.class, task.offset()) == (DestinationClass::Compute, 0));
        computing.map(|task| task.lid).collect()
    }

    /// Whether tree routing alone suffices: few ISLs run within a tier, and some root is above nearly all hosts.
    pub(crate) fn is_plain(&self, problem: &Problem, channels: &Channels) -> bool {
        let hosts = problem.host_port_counts();
        let is_above_most = |root: SwitchId| {
            problem.progress.advance();
            let below: u32 = tiers::below(problem.graph, &self.levels, root).iter().map(|it| hosts[it.index()]).sum();
            below * 10 >= hosts.iter().sum::<u32>() * 9
        };
        self.has_few_sideways(channels)
            && problem
                .progress
                .until_cancelled(channels.switches())
                .filter(|switch| self.levels[switch.index()] == 0)
                .any(is_above_most)
    }

    fn is_sideways(&self, channels: &Channels, channel: Channel) -> bool {
        self.levels[channels.from(channel).index()] == self.levels[channels.to[channel].index()]
    }

    fn has_few_sideways(&self, channels: &Channels) -> bool {
        let sideways = channels.all().filter(|&channel| self.is_sideways(channels, channel));
        sideways.count() * 100 <= channels.all().len() * FEW_SIDEWAYS_PERCENT
    }

    pub(crate) fn route(&self, problem: &Problem, channels: &Channels) -> Result<ScoredRoutes, RoutingError> {
        problem.stop_if_cancelled()?;

        let rule = TurnRule::UpThenDown(&self.ranks);
        let avoids_sideways = self.has_few_sideways(channels);
        let length = |it| if avoids_sideways && self.is_sideways(channels, it) { SIDEWAYS_HOPS } else { 1 };
        let is_regular = self.is_regular(problem, channels);
        let tree = self.spanning_tree(problem, channels, &SpanningTree::default());
        let next_hops = || NextHops::new(channels, &rule, channels.all().map(length).collect());
        if is_regular && let Some(router) = RegularRouter::new(self, problem, channels) {
            let tables = router.tables(next_hops);
            problem.stop_if_cancelled()?;
            let counts = LoadCounts::new(problem, channels, &tables, None);
            return Ok(ScoredRoutes::new(Search::resume(problem, channels, tables, &counts.loads), tree, Some(counts)));
        }
        problem.stop_if_cancelled()?;
        let mut paths = ShortestPaths::with_lengths(problem, channels, &rule, length);
        let mut search = Search::new(problem, channels);
        for group in problem.progress.until_cancelled(self.tasks.chunk_by(Task::is_same_group)) {
            search.clear_cost_weights();
            let mut down_paths = DownPaths::new(problem.graph, channels, &self.levels);
            for task in problem.progress.until_cancelled(group) {
                let down_path = if task.is_host() { down_paths.next(task) } else { Vec::new() };
                route_by(&mut search, &mut paths, task, &down_path, DOWN_PATH_REWARD);
            }
            if !is_regular || !down_paths.are_even() {
                search.refine(&mut paths, group, 1);
            }
        }
        search.separate_idle_siblings(&mut paths, &self.tasks);
        Ok(ScoredRoutes::new(search, tree, None))
    }

    /// Routes the host LIDs that have no route at all, along down paths that the others leave free. `reward` is the
    /// cost reduction for taking such a path, in typical loads.
    pub(crate) fn route_new_hosts(
        &self,
        search: &mut Search,
        paths: &mut impl AllowedPaths,
        unfinished: &[Task],
        reward: f64,
    ) {
        let &Problem { graph, progress, .. } = search.problem;
        let channels = search.channels;
        let is_new =
            |task: &&Task| channels.switches().all(|it| channels.walk(&search.tables, it, task.lid).next().is_none());
        let new = LidSet::from_iter(progress.until_cancelled(unfinished).filter(is_new).map(|task| task.lid));
        for group in self.tasks.chunk_by(Task::is_same_group).filter(|group| group[0].is_host()) {
            let (new_tasks, routed): (Vec<&Task>, Vec<&Task>) = group.iter().partition(|task| new.contains(task.lid));
            if new_tasks.is_empty() {
                continue;
            }
            let mut down_paths = DownPaths::new(graph, channels, &self.levels);
            for task in progress.until_cancelled(routed) {
                progress.advance();
                down_paths.count_existing(&search.tables, task);
            }
            for task in progress.until_cancelled(new_tasks) {
                route_by(search, paths, task, &down_paths.next(task), reward);
                search.separate_idle_siblings(paths, std::slice::from_ref(task));
            }
        }
    }

    /// Whether the switches of each tier are all alike, in their host ports and their ISLs.
    fn is_regular(&self, problem: &Problem, channels: &Channels) -> bool {
        let hosts = problem.host_port_counts();
        let mut models = BTreeMap::new();
        self.has_few_sideways(channels)
            && channels.switches().all(|switch| {
                let isls = channels.leaving(switch).filter(|&it| !self.is_sideways(channels, it));
                let isls = isls.map(|it| (self.levels[channels.to[it].index()], channels.inverse_rate[it]));
                let mut shape = (hosts[switch.index()], Vec::from_iter(isls));
                shape.1.sort_unstable();
                *models.entry(self.levels[switch.index()]).or_insert_with(|| shape.clone()) == shape
            })
    }
}

fn route_by(search: &mut Search, paths: &mut impl AllowedPaths, task: &Task, down_path: &[Channel], reward: f64) {
    search.set_link_penalties(down_path, -reward);
    search.route_through_idle(paths, task);
    search.set_link_penalties(down_path, 0.0);
}
