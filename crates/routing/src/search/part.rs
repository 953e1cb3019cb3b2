//! Parts the LIDs of a port where a change has left two on one exit, although another is as short.

use super::tasks::Task;
use super::{Paths, Search};

impl Search<'_> {
    /// `fixed(task)` says for each switch whether its entry must stay.
    pub(super) fn part(&mut self, paths: &mut impl Paths, tasks: &[Task], fixed: impl Fn(&Task) -> Vec<bool>) {
        let has_siblings = |task: &&Task| task.destination.lids.lmc().lid_count() > 1;
        // Each move makes a port's LIDs less crowded, so this ends.
        while tasks.iter().filter(has_siblings).filter(|task| self.part_one(paths, task, &fixed(task))).count() > 0 {}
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
