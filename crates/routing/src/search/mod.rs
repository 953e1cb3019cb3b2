//! The balanced search: each LID in turn takes the cheapest of the [`Paths`] that an engine allows.
//!
//! An engine puts its steps together: it keeps the previous entries that it can, fills the rest, and feeds new trunks.
//! For fresh tables, it may then route every LID again, now that the traffic of all the others is known.

pub mod column;
mod feed;
mod level;
mod loads;
mod siblings;
pub mod strays;
pub mod tasks;
mod terms;

use weft_fabric::ForwardingTables;

use self::column::Column;
pub use self::loads::{Congestion, Loads, Tariff, Traffic};
use self::siblings::Siblings;
use self::tasks::{ADAPTER_WEIGHT, Class, Task};
pub use self::terms::{Paths, Terms};
use crate::channels::{Channel, Channels};
use crate::{DestinationKind, Problem};

pub struct Search<'a> {
    pub problem: &'a Problem<'a>,
    pub channels: &'a Channels,
    pub tables: ForwardingTables,
    hosts: Loads<'a>,
    all: Loads<'a>,
    siblings: Siblings<'a>,
}

/// Which entries of a LID may change, besides those that do not arrive.
#[derive(Clone, Copy)]
pub enum Freedom {
    None,
    Any,
}

impl<'a> Search<'a> {
    /// Without routes.
    pub fn new(problem: &'a Problem<'a>, channels: &'a Channels) -> Self {
        let (mut hosts, mut all) = (vec![0; channels.switch_count()], vec![1; channels.switch_count()]);
        for adapter in problem.destinations.iter().filter(|destination| destination.kind != DestinationKind::Switch) {
            hosts[adapter.switch.index()] += u64::from(tasks::class_of(problem, adapter) <= Class::OtherHost);
            all[adapter.switch.index()] += ADAPTER_WEIGHT;
        }
        let is_ignored = |channel| {
            let switch = problem.graph.guids()[channels.from(channel).index()];
            problem.options.ignored_ports.contains(&(switch, channels.port[channel]))
        };
        Self {
            problem,
            channels,
            tables: ForwardingTables::empty(problem.graph, problem.top),
            hosts: Loads::new(channels, hosts, is_ignored),
            all: Loads::new(channels, all, is_ignored),
            siblings: Siblings::new(channels),
        }
    }

    /// Starts from what `paths` allows of `tables`. Returns the search, and the tasks that lack routes.
    pub fn keeping(mut self, tables: ForwardingTables, paths: &mut impl Paths, tasks: &[Task]) -> (Self, Vec<Task>) {
        self.tables = tables;
        let mut unfinished = Vec::new();
        for task in tasks {
            self.problem.progress.advance();
            let column = paths.read(&self.tables, task.destination.switch, task.lid);
            if !column.is_whole() {
                unfinished.push(*task);
            }
            self.put(task, &column);
        }
        (self, unfinished)
    }

    pub fn loads(&self, traffic: Traffic) -> &Loads<'a> {
        match traffic {
            Traffic::Hosts => &self.hosts,
            Traffic::All => &self.all,
        }
    }

    pub fn set_tolls(&mut self, channels: &[Channel], toll: f64) {
        for &channel in channels {
            self.hosts.set_toll(channel, toll);
            self.all.set_toll(channel, toll);
        }
    }

    pub fn set_tariff(&mut self, tariff: Tariff) {
        self.hosts.set_tariff(tariff);
        self.all.set_tariff(tariff);
    }

    pub fn congestion(&self) -> Congestion {
        self.hosts.congestion()
    }

    pub fn route(&mut self, paths: &mut impl Paths, tasks: &[Task], freedom: Freedom) {
        for task in tasks {
            let present = self.take(paths, task, freedom);
            let chosen = self.choose(paths, task, &present, freedom);

            self.put(task, &chosen);
        }
    }

    /// Routes the tasks again, each with the traffic of all the others in view. They must be of one class.
    pub fn refine(&mut self, paths: &mut impl Paths, tasks: &[Task], passes: usize) {
        for _ in 0..passes {
            self.set_tariff(Tariff { hop: 0.0, steepness: 0.5 });
            self.route(paths, tasks, Freedom::Any);
        }
        self.level(paths, tasks, |_, _| true);
    }

    /// Routes what is missing, and evens out those entries.
    pub fn fill(&mut self, paths: &mut impl Paths, unfinished: &[Task]) {
        for group in unfinished.chunk_by(Task::is_beside) {
            let before = self.tables.clone();
            self.route(paths, group, Freedom::None);
            let after = self.tables.clone();
            self.level(paths, group, |task, switch| before.port(switch, task.lid) != after.port(switch, task.lid));
        }
    }

    /// Takes the LID's traffic off the channels, to route it again.
    fn take(&mut self, paths: &mut impl Paths, task: &Task, freedom: Freedom) -> Column {
        self.problem.progress.advance();
        let column = match freedom {
            Freedom::None => paths.read(&self.tables, task.destination.switch, task.lid),
            Freedom::Any => Column::read(&self.tables, self.channels, task.destination.switch, task.lid, |_| true),
        };
        if task.is_host() {
            self.hosts.remove(&column, 1);
        }
        self.all.remove(&column, task.weight(Traffic::All));
        let others = task.destination.lids.lids().filter(|&lid| lid != task.lid);
        self.siblings.replace(others.flat_map(|lid| column::exits(&self.tables, self.channels, lid).flatten()));
        column
    }

    fn put(&mut self, task: &Task, column: &Column) {
        column.write(&mut self.tables, self.channels, task.lid, task.destination.exit);
        if task.is_host() {
            self.hosts.add(column, 1);
        }
        self.all.add(column, task.weight(Traffic::All));
    }

    fn choose(&self, paths: &mut impl Paths, task: &Task, present: &Column, freedom: Freedom) -> Column {
        let (start, former) = match freedom {
            Freedom::None => (present.clone(), None),
            Freedom::Any => (Column::empty(self.channels, present.target), Some(&present.exits[..])),
        };
        let terms = Terms { loads: &self.all, siblings: &self.siblings, ties: task.ties, former };
        let mut column = start.clone();
        if task.is_host() {
            paths.complete(&mut column, &Terms { loads: &self.hosts, ..terms });
            // Entries that no host uses add nothing to that account, so they would all win the same tie.
            let (passing, was_settled) = (self.hosts.passing(&column), start.arrivals());
            let is_open = |switch: usize| passing[switch] == 0 && !was_settled[switch];
            column.cut(self.channels, |switch, _| is_open(switch.index()));
            for switch in (0..passing.len()).filter(|&switch| is_open(switch)) {
                column.exits[switch] = start.exits[switch];
            }
        }
        if !column.is_whole() {
            paths.complete(&mut column, &terms);
        }
        column
    }
}
