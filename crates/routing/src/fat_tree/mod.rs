//! The tree router. Each LID gets a path of its own down from the top tier, and all routes to it make for that path.
//!
//! On a whole tree, hosts that follow each other get different trunks on every tier, so no two flows of a shift pattern
//! share one. On any other, the routes are then balanced again, with the traffic of all the others in view.

mod bound;
mod descent;
mod mirror;
pub mod tiers;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use weft_fabric::SwitchId;
use weft_mad::Lid;

use self::descent::Descents;
use self::mirror::Mirror;
use crate::Problem;
use crate::basis::Routing;
use crate::census::Census;
use crate::change::Columns;
use crate::channels::{Channel, Channels};
use crate::multicast::SpanningTree;
use crate::ranks::{self, Rank};
use crate::search::tasks::{self, Class, Task};
use crate::search::{Paths, Search};
use crate::shortest::{ShortestPaths, TurnRule, Ways};

/// More than any load, and small enough that sums with it stay exact.
const REWARD_FOR_THE_DESCENT: f64 = (1_u64 << 46) as f64;

/// A few trunks within a tier add little capacity, and as short cuts they would draw the traffic of whole pods...
const FEW_SIDEWAYS_PERCENT: usize = 2;
/// ...so each counts as more hops than any way over the top tier has.
const SIDEWAYS_HOPS: u8 = 16;

pub struct FatTree {
    /// Below the top tier.
    levels: Vec<u16>,
    pub ranks: Vec<Rank>,
    pub tasks: Vec<Task>,
}

impl FatTree {
    /// `None` if the fabric is not a tree, and no roots are named.
    pub fn recognise(problem: &Problem, remarks: &mut Vec<String>) -> Option<Self> {
        let (graph, hosts) = (problem.graph, problem.host_counts());
        let levels = ranks::tree_levels(problem, remarks)?;
        // The pivot carries all traffic between the upper switches, and a trunk that it lacks needs a second pivot.
        let fitness = |switch: SwitchId| (Reverse(graph.trunks(switch).len()), hosts[switch.index()]);
        let ranks = ranks::under_one_apex(graph, &levels, fitness, problem.progress);
        let ancestors = descent::first_ancestors(graph, &levels);
        let tasks = tasks::in_order(problem, |switch| &ancestors[switch.index()]);
        Some(Self { levels, ranks, tasks })
    }

    pub fn tier_count(&self) -> usize {
        self.levels.iter().max().map_or(0, |&lowest| usize::from(lowest) + 1)
    }

    /// Whether the turn is from down to up.
    pub fn is_valley(&self, channels: &Channels, from: Channel, to: Channel) -> bool {
        let [before, at, after] =
            [channels.from(from), channels.to[from], channels.to[to]].map(|it| self.levels[it.index()]);
        before < at && after < at
    }

    pub fn spanning_tree(&self, problem: &Problem, channels: &Channels, previous: &SpanningTree) -> SpanningTree {
        TurnRule::UpThenDown(&self.ranks).spanning_tree(problem, channels, previous)
    }

    pub fn shift_order(&self) -> Vec<Lid> {
        let computing = self.tasks.iter().filter(|task| (task.class, task.offset()) == (Class::Compute, 0));
        computing.map(|task| task.lid).collect()
    }

    /// Whether the tiers alone join the hosts: few trunks run within a tier, and some root is above nearly all hosts.
    pub fn is_plain(&self, problem: &Problem, channels: &Channels) -> bool {
        let hosts = problem.host_counts();
        let is_above_most = |root: SwitchId| {
            problem.progress.advance();
            let below: u32 = tiers::below(problem.graph, &self.levels, root).iter().map(|it| hosts[it.index()]).sum();
            below * 10 >= hosts.iter().sum::<u32>() * 9
        };
        self.has_few_sideways(channels)
            && channels.switches().filter(|switch| self.levels[switch.index()] == 0).any(is_above_most)
    }

    fn is_sideways(&self, channels: &Channels, channel: Channel) -> bool {
        self.levels[channels.from(channel).index()] == self.levels[channels.to[channel].index()]
    }

    fn has_few_sideways(&self, channels: &Channels) -> bool {
        let sideways = channels.all().filter(|&channel| self.is_sideways(channels, channel));
        sideways.count() * 100 <= channels.all().len() * FEW_SIDEWAYS_PERCENT
    }

    pub fn route(&self, problem: &Problem, channels: &Channels) -> Routing {
        let (rule, shuns_sideways) = (TurnRule::UpThenDown(&self.ranks), self.has_few_sideways(channels));
        let length = |it| if shuns_sideways && self.is_sideways(channels, it) { SIDEWAYS_HOPS } else { 1 };
        let (is_whole, tree) =
            (self.is_whole(problem, channels), self.spanning_tree(problem, channels, &SpanningTree::default()));
        let ways = || Ways::new(channels, &rule, channels.all().map(length).collect());
        if let Some(mirror) = is_whole.then(|| Mirror::new(self, problem, channels)).flatten() {
            let tables = mirror.tables(ways);
            let census = Census::take(problem, channels, &tables, None);
            return Routing::new(Search::resume(problem, channels, tables, &census), tree, Some(census));
        }
        let mut paths = ShortestPaths::with_lengths(problem, channels, &rule, length);
        let mut search = Search::new(problem, channels);
        for group in self.tasks.chunk_by(Task::is_beside) {
            search.clear_tariff();
            let mut descents = Descents::new(problem.graph, channels, &self.levels);
            for task in group {
                let descent = if task.is_host() { descents.next(task) } else { Vec::new() };
                route_by(&mut search, &mut paths, task, &descent, REWARD_FOR_THE_DESCENT);
            }
            if !is_whole || !descents.are_even() {
                search.refine(&mut paths, group, 1);
            }
        }
        search.part_idle(&mut paths, &self.tasks);
        Routing::new(search, tree, None)
    }

    /// Routes the hosts that have no route at all, down paths that the others leave free. The `reward` for taking such a
    /// path is in typical loads.
    pub fn seat_newcomers(&self, search: &mut Search, paths: &mut impl Paths, unfinished: &[Task], reward: f64) {
        let (graph, channels) = (search.problem.graph, search.channels);
        let is_new =
            |task: &&Task| channels.switches().all(|it| channels.walk(&search.tables, it, task.lid).next().is_none());
        let new = Columns::from_iter(unfinished.iter().filter(is_new).map(|task| task.lid));
        for group in self.tasks.chunk_by(Task::is_beside).filter(|group| group[0].is_host()) {
            let (newcomers, seated): (Vec<&Task>, Vec<&Task>) = group.iter().partition(|task| new.contains(task.lid));
            if newcomers.is_empty() {
                continue;
            }
            let mut descents = Descents::new(graph, channels, &self.levels);
            for task in seated {
                search.problem.progress.advance();
                descents.note(&search.tables, task);
            }
            for task in newcomers {
                route_by(search, paths, task, &descents.next(task), reward);
                search.part_idle(paths, std::slice::from_ref(task));
            }
        }
    }

    /// Whether the switches of each tier are all alike, in their hosts and their trunks.
    fn is_whole(&self, problem: &Problem, channels: &Channels) -> bool {
        let (hosts, mut models) = (problem.host_counts(), BTreeMap::new());
        self.has_few_sideways(channels)
            && channels.switches().all(|switch| {
                let trunks = channels.leaving(switch).filter(|&it| !self.is_sideways(channels, it));
                let trunks = trunks.map(|it| (self.levels[channels.to[it].index()], channels.slowness[it]));
                let mut shape = (hosts[switch.index()], Vec::from_iter(trunks));
                shape.1.sort_unstable();
                *models.entry(self.levels[switch.index()]).or_insert_with(|| shape.clone()) == shape
            })
    }
}

fn route_by(search: &mut Search, paths: &mut impl Paths, task: &Task, descent: &[Channel], reward: f64) {
    search.set_tolls(descent, -reward);
    search.route_through_idle(paths, task);
    search.set_tolls(descent, 0.0);
}
