//! Parts the LIDs of a port where two are on one exit, although another is as short.
//!
//! An entry is *idle* if no route between hosts passes it.

use weft_mad::Lid;

use super::column::Column;
use super::tasks::Task;
use super::{Freedom, Paths, Search, Traffic};

impl Search<'_> {
    /// Routes a LID without giving way to the idle entries of its siblings. [`Self::part_idle`] then moves those.
    pub fn route_through_idle(&mut self, paths: &mut impl Paths, task: &Task) {
        let present = self.take(paths, task, Freedom::None);
        let in_use = |lid| {
            let (column, is_used) = self.read_use(task, lid);
            Vec::from_iter(column.exits.into_iter().zip(is_used).map(|(exit, is_used)| exit.filter(|_| is_used)))
        };
        self.siblings.replace(task.destination.lids.lids().filter(|&lid| lid != task.lid).map(in_use).collect());
        let chosen = self.choose(paths, task, &present, Freedom::None);
        self.put(task, &chosen);
    }

    pub fn part_idle(&mut self, paths: &mut impl Paths, tasks: &[Task]) {
        self.part(paths, tasks, |search, task| search.read_use(task, task.lid).1);
    }

    /// The routes to a LID of the task's port, and for each switch whether a route between hosts passes it.
    fn read_use(&self, task: &Task, lid: Lid) -> (Column, Vec<bool>) {
        let column = Column::read(&self.tables, self.channels, task.destination.switch, lid, |_| true);
        let is_used = self.loads(Traffic::Hosts).passing(&column).into_iter().map(|traffic| traffic > 0).collect();
        (column, is_used)
    }

    /// `fixed(self, task)` says for each switch whether its entry must stay.
    pub(super) fn part(&mut self, paths: &mut impl Paths, tasks: &[Task], fixed: impl Fn(&Self, &Task) -> Vec<bool>) {
        let has_siblings = |task: &&Task| task.destination.lids.lmc().lid_count() > 1;
        // Each move makes a port's LIDs less crowded, so this ends.
        while tasks.iter().filter(has_siblings).filter(|task| self.part_one(paths, task, &fixed(self, task))).count()
            > 0
        {}
    }

    /// Returns whether any entry moved.
    fn part_one(&mut self, paths: &mut impl Paths, task: &Task, is_fixed: &[bool]) -> bool {
        let (channels, mut column, mut has_moved) = (self.channels, self.take_whole(paths, task), false);
        for switch in column.arriving.clone().into_iter().filter(|switch| !is_fixed[switch.index()]) {
            let present = column.exits[switch.index()].expect("it arrives by its exit");
            let (crowding, prices) = (|exit| self.siblings.crowding(exit), self.loads(task.accounts()[0]).prices());
            let length = |first| column.route(channels, first).count();
            let is_better = |&exit: &_| crowding(exit) < crowding(present) && length(exit) <= length(present);
            let mut better = Vec::from_iter(channels.leaving(switch).filter(is_better));
            better.sort_by_key(|&exit| (crowding(exit), prices[exit].to_bits()));
            if let Some(exit) = better.into_iter().find(|&exit| paths.diverts(&column, switch, exit)) {
                (column.exits[switch.index()], has_moved) = (Some(exit), true);
            }
        }
        column.follow(channels);
        self.put(task, &column);
        has_moved
    }
}
