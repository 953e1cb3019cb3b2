//! Fat-tree routing. Each LID gets a dedicated path down from the top tier, and all routes to it head for that path.
//!
//! On a regular tree, consecutive host ports get different ISLs on every tier, so no two flows of a shift pattern
//! share an ISL. On any other tree, each LID is then routed again with the traffic of all the others in view.

mod busiest;
mod columns;
mod down_path;
mod lower_bound;

use std::cmp::Reverse;

use weft_fabric::{Lfts, SwitchId};
use weft_mad::Lid;

use self::busiest::Relief;
use self::columns::{ColumnRouter, LidPlan};
use self::down_path::{DownPath, DownPaths, FullTreePlan, Uplinks};
use crate::change::LidSet;
use crate::channels::{Channel, Channels, PerChannel};
use crate::history::ScoredRoutes;
use crate::load_kinds::{DestinationClass, LoadKind};
use crate::multicast::SpanningTree;
use crate::routes::history::Rank;
use crate::routes::load_counts::LoadCounts;
use crate::search::tasks::Task;
use crate::search::{AllowedPaths, Search, tasks};
use crate::shortest::{NextHops, ShortestPaths, TurnRule};
use crate::{Problem, RoutingError, ranks, tiers};

/// A search of all LIDs gains about 1% of bandwidth on an irregular tree. Above this many entries it would delay the start.
const MOST_SEARCHED_ENTRIES: usize = 4_000_000;
/// A search cannot improve routes whose sum of squared loads is within this factor of the lower bound.
const NEAR_THE_BOUND: f64 = 1.005;

/// If at most this percentage of the ISLs run within a tier, routes avoid them. They add little capacity, but as short
/// cuts they would draw the traffic of whole pods.
const FEW_SIDEWAYS_PERCENT: usize = 2;
/// The length of an avoided ISL within a tier, which is more hops than any path over the top tier has.
const SIDEWAYS_HOPS: u8 = 16;

pub(crate) struct FatTree {
    /// For each switch, its distance below the top tier.
    levels: Vec<u16>,
    /// In the order in which their hosts are routed.
    leaves: Vec<SwitchId>,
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
        let is_leaf = |it: &SwitchId| graph.isls(*it).iter().all(|isl| levels[isl.to.index()] <= levels[it.index()]);
        let mut leaves = Vec::from_iter(graph.switches().filter(is_leaf));
        leaves.sort_by_key(|leaf| &ancestors[leaf.index()]);
        Some(Self { levels, leaves, ranks, tasks })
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
        let mut tables = Lfts::empty(problem.graph, problem.top);
        self.write_routes(problem, channels, &mut tables, None);
        problem.stop_if_cancelled()?;
        let tree = self.spanning_tree(problem, channels, &SpanningTree::default());
        let counts = LoadCounts::new(problem, channels, &tables, None);
        let mut search = Search::resume(problem, channels, tables, &counts.loads);
        let rule = TurnRule::UpThenDown(&self.ranks);
        let lengths = self.lengths(channels);
        let mut paths = ShortestPaths::with_lengths(problem, channels, &rule, |channel| lengths[channel]);
        let least = self.least_congestion(problem, channels);
        let is_small = self.tasks.len() * channels.switch_count() <= MOST_SEARCHED_ENTRIES;
        let is_near_the_bound = search.congestion().overall <= least.overall * NEAR_THE_BOUND;
        for group in self.tasks.chunk_by(Task::is_same_group).filter(|_| is_small) {
            if group[0].class == DestinationClass::Uncounted || group[0].is_host() && !is_near_the_bound {
                search.refine(&mut paths, group, 1);
            }
        }
        search.separate_idle_siblings(&mut paths, &self.tasks);
        problem.stop_if_cancelled()?;
        let mut tables = search.tables.clone();
        let hosts = Vec::from_iter(self.tasks.iter().filter(|task| task.is_host()));
        Relief::new(channels, &rule, search.loads(LoadKind::Hosts), &mut tables).run(
            &hosts,
            least.busiest,
            problem.progress,
        );
        drop(search);
        let counts = LoadCounts::new(problem, channels, &tables, Some(counts));
        Ok(ScoredRoutes::new(Search::resume(problem, channels, tables, &counts.loads), tree, Some(counts)))
    }

    /// Routes the LIDs of HCAs that have no route at all, as a cold start with all hosts would. An entry that would close
    /// a cycle with the routes in force is left for the search.
    pub(crate) fn route_new_hosts(&self, search: &mut Search, paths: &mut impl AllowedPaths, unfinished: &[Task]) {
        let &mut Search { problem, channels, .. } = search;
        let is_new = |task: &&Task| {
            task.is_host() && channels.switches().all(|it| channels.walk(&search.tables, it, task.lid).next().is_none())
        };
        let new = Vec::from_iter(problem.progress.until_cancelled(unfinished).filter(is_new));
        if new.is_empty() {
            return;
        }
        let mut wanted = search.tables.clone();
        self.write_routes(problem, channels, &mut wanted, Some(&new.iter().map(|task| task.lid).collect()));
        for task in problem.progress.until_cancelled(new) {
            search.adopt(paths, task, &wanted);
        }
    }

    /// Routes all LIDs, or only the `late` ones beside those that `tables` has.
    fn write_routes(&self, problem: &Problem, channels: &Channels, tables: &mut Lfts, late: Option<&LidSet>) {
        let levels = &self.levels[..];
        let uplinks = &Uplinks::new(problem.graph, channels, levels);
        let tiers = self.tier_count();
        let is_due = |task: &&Task| late.is_none_or(|late| late.contains(task.lid));
        let mut plans = Vec::new();
        for group in problem.progress.until_cancelled(self.tasks.chunk_by(Task::is_same_group)) {
            let due = Vec::from_iter(group.iter().filter(is_due));
            let Some(first) = due.first() else { continue };
            if !first.is_host() {
                // Traffic to switches needs no spreading. Kept on a few ISLs, it survives the loss of any others.
                let is_spread = first.class != DestinationClass::Switch;
                plans.extend(due.iter().map(|task| LidPlan {
                    task,
                    uplinks: vec![(!is_spread).then_some(0); tiers],
                    spread: is_spread.then_some(task.offset() as u64),
                    down_path: DownPath::new(),
                }));
                continue;
            }
            let new_counts = || DownPaths::new(channels, levels, uplinks);
            let full = FullTreePlan::new(problem.graph, new_counts(), &self.leaves, first.offset());
            let mut counts = new_counts();
            counts.count_existing(tables, group.iter().filter(|task| !is_due(task)));
            let requests = Vec::from_iter(due.iter().map(|task| full.request(task)));
            for (task, down_path) in due.iter().zip(counts.choose(&requests, late.map(|_| &full.counts))) {
                let mut indexes = vec![None; tiers];
                for &up in &down_path {
                    let below = channels.from(up);
                    indexes[usize::from(levels[below.index()])] = uplinks.of(below).iter().position(|&it| it == up);
                }
                let spread = u64::from(task.destination.egress.0) + task.offset() as u64;
                plans.push(LidPlan { task, uplinks: indexes, spread: Some(spread), down_path });
            }
        }
        let rule = TurnRule::UpThenDown(&self.ranks);
        let lengths = self.lengths(channels);
        let mut is_leaf = vec![false; levels.len()];
        for leaf in &self.leaves {
            is_leaf[leaf.index()] = true;
        }
        let router = ColumnRouter { channels, levels, is_leaf: &is_leaf, uplinks, progress: problem.progress };
        router.write(tables, plans, || NextHops::new(channels, &rule, lengths.clone()));
    }

    /// The length of each channel, in hops.
    fn lengths(&self, channels: &Channels) -> PerChannel<u8> {
        let avoids_sideways = self.has_few_sideways(channels);
        let length = |it| if avoids_sideways && self.is_sideways(channels, it) { SIDEWAYS_HOPS } else { 1 };
        channels.all().map(length).collect()
    }
}
