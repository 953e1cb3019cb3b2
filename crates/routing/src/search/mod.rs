//! The load-balancing search: each LID in turn takes the cheapest of the [`AllowedPaths`] that an engine allows.
//!
//! An engine combines the steps: it keeps the previous entries that it can, fills in the rest, and moves routes onto
//! new ISLs. For fresh tables it may then route every LID again, now that the traffic of all the others is known.

mod allowed_paths;
pub(crate) mod column;
mod loads;
mod new_links;
mod peaks;
mod separate;
mod sharing;
mod siblings;
pub(crate) mod tasks;
pub(crate) mod unused_lids;

use weft_fabric::Lfts;
use weft_mad::Lid;

pub(crate) use self::allowed_paths::{AllowedPaths, SearchContext, Ties, mix};
use self::column::Column;
pub(crate) use self::loads::{Congestion, CostWeights, Loads};
pub(crate) use self::new_links::{NewLinks, WALK_COST};
pub(crate) use self::siblings::Siblings;
use self::tasks::Task;
use crate::change::LidSet;
use crate::channels::{Channels, PerChannel};
use crate::load_kinds::LoadKind;
use crate::{Destination, Problem};

pub(crate) struct Search<'a> {
    pub problem: &'a Problem<'a>,
    pub channels: &'a Channels,
    pub tables: Lfts,
    /// Indexed by [`LoadKind`].
    loads_by_kind: [Loads<'a>; 3],
    siblings: Siblings<'a>,
}

/// Which entries of a LID are routed again.
#[derive(Clone, Copy)]
pub(crate) enum Reroute {
    /// Only those whose routes do not arrive.
    Broken,
    All,
}

impl<'a> Search<'a> {
    /// A search with empty tables.
    pub(crate) fn new(problem: &'a Problem<'a>, channels: &'a Channels) -> Self {
        let senders = tasks::senders(problem);
        let sent = |kind| senders.iter().map(|sent| sent.by_kind([1; 3])[kind as usize]).collect();
        let is_ignored = |channel| {
            let switch = problem.graph.guids()[channels.from(channel).index()];
            problem.options.ignored_ports.contains(&(switch, channels.port[channel]))
        };
        Self {
            problem,
            channels,
            tables: Lfts::empty(problem.graph, problem.top),
            loads_by_kind: LoadKind::ALL.map(|kind| Loads::new(channels, sent(kind), is_ignored)),
            siblings: Siblings::new(channels),
        }
    }

    /// A search that starts from `tables`. `counted` is their load on each channel, indexed by [`LoadKind`].
    pub(crate) fn resume(
        problem: &'a Problem<'a>,
        channels: &'a Channels,
        tables: Lfts,
        counted: &PerChannel<[u64; 3]>,
    ) -> Self {
        let mut search = Self { tables, ..Self::new(problem, channels) };
        for (kind, loads) in search.loads_by_kind.iter_mut().enumerate() {
            loads.replace(counted.values().map(|loads| loads[kind]).collect());
        }
        search
    }

    /// Drops the routes to `lids_to_check` that `paths` does not allow. Returns the tasks that need routing: those
    /// that lost routes here, and those whose LID `is_broken`.
    pub(crate) fn keep(
        &mut self,
        paths: &mut impl AllowedPaths,
        tasks: &[Task],
        lids_to_check: &LidSet,
        is_broken: impl Fn(Lid) -> bool,
    ) -> Vec<Task> {
        let mut unfinished = Vec::new();
        for task in self.problem.progress.until_cancelled(tasks) {
            self.problem.progress.advance();
            let Destination { switch, egress, .. } = task.destination;
            self.tables.set_port(switch, task.lid, egress);
            let kept = lids_to_check.contains(task.lid).then(|| paths.read(&self.tables, switch, task.lid));
            let cut = kept.filter(|kept| !kept.is_complete());
            if let Some(kept) = &cut {
                self.take(paths, task, Reroute::All);
                self.put(task, kept);
            }
            if cut.is_some() || is_broken(task.lid) {
                unfinished.push(*task);
            }
        }
        unfinished
    }

    pub(crate) fn loads(&self, kind: LoadKind) -> &Loads<'a> {
        &self.loads_by_kind[kind as usize]
    }

    pub(crate) fn set_cost_weights(&mut self, cost_weights: CostWeights) {
        for loads in &mut self.loads_by_kind {
            loads.set_cost_weights(cost_weights);
        }
    }

    pub(crate) fn congestion(&self) -> Congestion {
        self.loads(LoadKind::Hosts).congestion()
    }

    pub(crate) fn route(&mut self, paths: &mut impl AllowedPaths, tasks: &[Task], reroute: Reroute) {
        for task in self.problem.progress.until_cancelled(tasks) {
            let present = self.take(paths, task, reroute);
            // A port's first LID gets the best routes, and its other LIDs avoid them.
            self.note_siblings(task, |other| matches!(reroute, Reroute::Broken) || other < task.lid);
            let chosen = self.choose(paths, task, &present, reroute);

            self.put(task, &chosen);
        }
    }

    /// Gives a LID without routes those of its entries in `wanted` that `paths` allows.
    pub(crate) fn adopt(&mut self, paths: &mut impl AllowedPaths, task: &Task, wanted: &Lfts) {
        let mut column = self.take(paths, task, Reroute::All);
        for (switch, egress) in Column::read(wanted, self.channels, column.target, task.lid).routes() {
            let next = self.channels.to[egress];
            let leads_on = next == column.target || column.egresses[next.index()].is_some();
            if leads_on && paths.try_divert(&column, switch, egress) {
                column.egresses[switch.index()] = Some(egress);
            }
        }
        column.follow(self.channels);
        self.put(task, &column);
    }

    /// Routes the tasks again, each with the traffic of all the others in view. They must be of one class.
    pub(crate) fn refine(&mut self, paths: &mut impl AllowedPaths, tasks: &[Task], passes: usize) {
        for _ in self.problem.progress.until_cancelled(0..passes) {
            self.set_cost_weights(CostWeights { steepness: 0.5, ..CostWeights::default() });
            self.route(paths, tasks, Reroute::All);
        }
        self.reduce_peaks(paths, tasks, None);
    }

    /// Routes what is missing, and balances those entries.
    pub(crate) fn fill(&mut self, paths: &mut impl AllowedPaths, unfinished: &[Task]) {
        for group in self.problem.progress.until_cancelled(unfinished.chunk_by(Task::is_same_group)) {
            let before = self.tables.clone();
            self.route(paths, group, Reroute::Broken);
            let channels = self.channels;
            self.separate_siblings(paths, group, |_, task| {
                Column::read(&before, channels, task.destination.switch, task.lid).arrivals()
            });
            self.reduce_peaks(paths, group, Some(&before));
        }
    }

    /// Takes the LID's traffic off the channels, to route it again.
    fn take(&mut self, paths: &mut impl AllowedPaths, task: &Task, reroute: Reroute) -> Column {
        self.problem.progress.advance();
        let column = match reroute {
            Reroute::Broken => paths.read(&self.tables, task.destination.switch, task.lid),
            Reroute::All => Column::read(&self.tables, self.channels, task.destination.switch, task.lid),
        };
        for &kind in task.load_kinds() {
            self.loads_by_kind[kind as usize].remove(&column);
        }
        column
    }

    fn note_siblings(&mut self, task: &Task, counts: impl Fn(Lid) -> bool) {
        let others = task.destination.lids.lids().filter(|&lid| lid != task.lid && counts(lid));
        self.siblings.replace(others.map(|lid| column::egresses(&self.tables, self.channels, lid)).collect());
    }

    /// As [`Self::take`], for moving single entries of a LID that has all its routes.
    fn take_with_siblings(&mut self, paths: &mut impl AllowedPaths, task: &Task) -> Column {
        self.note_siblings(task, |_| true);
        self.take(paths, task, Reroute::All)
    }

    /// Writes the LID's routes to the tables, and adds its traffic to the channels.
    fn put(&mut self, task: &Task, column: &Column) {
        column.write(&mut self.tables, self.channels, task.lid, task.destination.egress);
        for &kind in task.load_kinds() {
            self.loads_by_kind[kind as usize].add(column);
        }
    }

    fn choose(&self, paths: &mut impl AllowedPaths, task: &Task, present: &Column, reroute: Reroute) -> Column {
        let (start, former) = match reroute {
            Reroute::Broken => (present.clone(), None),
            Reroute::All => (Column::empty(self.channels, present.target), Some(&present.egresses[..])),
        };
        let mut column = start.clone();
        let was_settled = start.arrivals();
        let mut earlier: Option<&Loads> = None;
        for loads in task.load_kinds().iter().map(|&kind| self.loads(kind)) {
            // Entries that carry no traffic of one kind would all win the same tie, so the next kind chooses them
            // again.
            if let Some(earlier) = earlier {
                let passing = earlier.passing(&column);
                let is_open = |switch: usize| passing[switch] == 0 && !was_settled[switch];
                column.cut(self.channels, |switch, _| is_open(switch.index()));
                for switch in (0..passing.len()).filter(|&switch| is_open(switch)) {
                    column.egresses[switch] = start.egresses[switch];
                }
            }
            earlier = Some(loads);
            if !column.is_complete() {
                let context = SearchContext {
                    loads,
                    siblings: &self.siblings,
                    ties: task.ties,
                    former,
                    progress: self.problem.progress,
                };
                paths.complete(&mut column, &context);
            }
        }
        column
    }
}
