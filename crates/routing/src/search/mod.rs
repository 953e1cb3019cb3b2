//! The balanced search: each LID in turn takes the cheapest of the [`Paths`] that an engine allows.
//!
//! An engine puts its steps together: it keeps the previous entries that it can, fills the rest, and feeds new trunks.
//! For fresh tables, it may then route every LID again, now that the traffic of all the others is known.

pub mod column;
mod feed;
mod level;
mod loads;
mod part;
mod siblings;
pub mod strays;
pub mod tasks;
mod terms;

use weft_fabric::ForwardingTables;
use weft_mad::Lid;

use self::column::Column;
pub use self::loads::{Congestion, Loads, Tariff, Traffic};
use self::siblings::Siblings;
use self::tasks::Task;
pub use self::terms::{Paths, Terms};
use crate::census::Census;
use crate::change::Columns;
use crate::channels::{Channel, Channels};
use crate::{Destination, Problem};

pub struct Search<'a> {
    pub problem: &'a Problem<'a>,
    pub channels: &'a Channels,
    pub tables: ForwardingTables,
    /// By [`Traffic`].
    accounts: [Loads<'a>; 3],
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
        let senders = tasks::senders(problem);
        let sent = |traffic| senders.iter().map(|sent| sent.by_account([1; 3])[traffic as usize]).collect();
        let is_ignored = |channel| {
            let switch = problem.graph.guids()[channels.from(channel).index()];
            problem.options.ignored_ports.contains(&(switch, channels.port[channel]))
        };
        Self {
            problem,
            channels,
            tables: ForwardingTables::empty(problem.graph, problem.top),
            accounts: Traffic::ALL.map(|traffic| Loads::new(channels, sent(traffic), is_ignored)),
            siblings: Siblings::new(channels),
        }
    }

    /// With the routes of `tables`, of which this is the census.
    pub fn resume(problem: &'a Problem<'a>, channels: &'a Channels, tables: ForwardingTables, census: &Census) -> Self {
        let mut search = Self { tables, ..Self::new(problem, channels) };
        for (account, loads) in search.accounts.iter_mut().enumerate() {
            loads.replace(census.loads.values().map(|loads| loads[account]).collect());
        }
        search
    }

    /// Drops what `paths` does not allow of the routes to the `suspects`. Returns the tasks that then lack routes.
    pub fn keep(&mut self, paths: &mut impl Paths, tasks: &[Task], census: &Census, suspects: &Columns) -> Vec<Task> {
        let mut unfinished = Vec::new();
        for task in tasks {
            self.problem.progress.advance();
            let Destination { switch, exit, .. } = task.destination;
            self.tables.set_port(switch, task.lid, exit);
            let kept = suspects.contains(task.lid).then(|| paths.read(&self.tables, switch, task.lid));
            let cut = kept.filter(|kept| !kept.is_whole());
            if let Some(kept) = &cut {
                self.take(paths, task, Freedom::Any);
                self.put(task, kept);
            }
            unfinished.extend((cut.is_some() || census.is_broken(task.lid)).then_some(*task));
        }
        unfinished
    }

    pub fn loads(&self, traffic: Traffic) -> &Loads<'a> {
        &self.accounts[traffic as usize]
    }

    pub fn set_tolls(&mut self, channels: &[Channel], toll: f64) {
        for &channel in channels {
            self.accounts.iter_mut().for_each(|loads| loads.set_toll(channel, toll));
        }
    }

    pub fn set_tariff(&mut self, tariff: Tariff) {
        self.accounts.iter_mut().for_each(|loads| loads.set_tariff(tariff));
    }

    pub fn clear_tariff(&mut self) {
        self.accounts.iter_mut().for_each(Loads::clear_tariff);
    }

    pub fn congestion(&self) -> Congestion {
        self.loads(Traffic::Hosts).congestion()
    }

    pub fn route(&mut self, paths: &mut impl Paths, tasks: &[Task], freedom: Freedom) {
        for task in tasks {
            let present = self.take(paths, task, freedom);
            // A port's first LID gets the best routes, and the others keep away from it.
            self.note_siblings(task, |other| matches!(freedom, Freedom::None) || other < task.lid);
            let chosen = self.choose(paths, task, &present, freedom);

            self.put(task, &chosen);
        }
    }

    /// Routes the tasks again, each with the traffic of all the others in view. They must be of one class.
    pub fn refine(&mut self, paths: &mut impl Paths, tasks: &[Task], passes: usize) {
        for _ in 0..passes {
            self.set_tariff(Tariff { steepness: 0.5, ..Tariff::default() });
            self.route(paths, tasks, Freedom::Any);
        }
        self.level(paths, tasks, None);
    }

    /// Routes what is missing, and evens out those entries.
    pub fn fill(&mut self, paths: &mut impl Paths, unfinished: &[Task]) {
        for group in unfinished.chunk_by(Task::is_beside) {
            let before = self.tables.clone();
            self.route(paths, group, Freedom::None);
            let channels = self.channels;
            self.part(paths, group, |_, task| {
                Column::read(&before, channels, task.destination.switch, task.lid, |_| true).arrivals()
            });
            self.level(paths, group, Some(&before));
        }
    }

    /// Takes the LID's traffic off the channels, to route it again.
    fn take(&mut self, paths: &mut impl Paths, task: &Task, freedom: Freedom) -> Column {
        self.problem.progress.advance();
        let column = match freedom {
            Freedom::None => paths.read(&self.tables, task.destination.switch, task.lid),
            Freedom::Any => Column::read(&self.tables, self.channels, task.destination.switch, task.lid, |_| true),
        };
        task.accounts().iter().for_each(|&traffic| self.accounts[traffic as usize].remove(&column));
        column
    }

    fn note_siblings(&mut self, task: &Task, counts: impl Fn(Lid) -> bool) {
        let others = task.destination.lids.lids().filter(|&lid| lid != task.lid && counts(lid));
        self.siblings.replace(others.map(|lid| column::exits(&self.tables, self.channels, lid)).collect());
    }

    /// To move single entries of a LID that has all its routes.
    fn take_whole(&mut self, paths: &mut impl Paths, task: &Task) -> Column {
        self.note_siblings(task, |_| true);
        self.take(paths, task, Freedom::Any)
    }

    fn put(&mut self, task: &Task, column: &Column) {
        column.write(&mut self.tables, self.channels, task.lid, task.destination.exit);
        task.accounts().iter().for_each(|&traffic| self.accounts[traffic as usize].add(column));
    }

    fn choose(&self, paths: &mut impl Paths, task: &Task, present: &Column, freedom: Freedom) -> Column {
        let (start, former) = match freedom {
            Freedom::None => (present.clone(), None),
            Freedom::Any => (Column::empty(self.channels, present.target), Some(&present.exits[..])),
        };
        let (mut column, was_settled) = (start.clone(), start.arrivals());
        let mut served: Option<&Loads> = None;
        for loads in task.accounts().iter().map(|&traffic| self.loads(traffic)) {
            // Entries that add nothing to an account would all win the same tie in it, so the next chooses them again.
            if let Some(passing) = served.replace(loads).map(|served| served.passing(&column)) {
                let is_open = |switch: usize| passing[switch] == 0 && !was_settled[switch];
                column.cut(self.channels, |switch, _| is_open(switch.index()));
                for switch in (0..passing.len()).filter(|&switch| is_open(switch)) {
                    column.exits[switch] = start.exits[switch];
                }
            }
            if !column.is_whole() {
                paths.complete(&mut column, &Terms { loads, siblings: &self.siblings, ties: task.ties, former });
            }
        }
        column
    }
}
