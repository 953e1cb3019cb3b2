//! Separates the LIDs of a port (LMC) where two share an egress although another is as short.
//!
//! An entry is *idle* if no route between hosts passes it.

use weft_mad::Lid;

use super::column::Column;
use super::tasks::Task;
use super::{AllowedPaths, Search};
use crate::load_kinds::LoadKind;

impl Search<'_> {
    pub(crate) fn separate_idle_siblings(&mut self, paths: &mut impl AllowedPaths, tasks: &[Task]) {
        self.separate_siblings(paths, tasks, |search, task| search.read_use(task, task.lid).1);
    }

    /// The routes to a LID of the task's port, and for each switch whether a route between hosts passes it.
    fn read_use(&self, task: &Task, lid: Lid) -> (Column, Vec<bool>) {
        let column = Column::read(&self.tables, self.channels, task.destination.switch, lid);
        let is_used = self.loads(LoadKind::Hosts).passing(&column).into_iter().map(|traffic| traffic > 0).collect();
        (column, is_used)
    }

    /// `fixed(self, task)` says for each switch whether its entry must stay.
    pub(super) fn separate_siblings(
        &mut self,
        paths: &mut impl AllowedPaths,
        tasks: &[Task],
        fixed: impl Fn(&Self, &Task) -> Vec<bool>,
    ) {
        let has_siblings = |task: &&Task| task.destination.lids.lmc().lid_count() > 1;
        // Each move reduces the sharing among a port's LIDs, so the loop ends.
        let mut has_moved = true;
        while has_moved {
            has_moved = false;
            for task in self.problem.progress.until_cancelled(tasks.iter().filter(has_siblings)) {
                let is_fixed = fixed(self, task);
                has_moved |= self.separate_one(paths, task, &is_fixed);
            }
        }
    }

    /// Returns whether any entry moved.
    fn separate_one(&mut self, paths: &mut impl AllowedPaths, task: &Task, is_fixed: &[bool]) -> bool {
        let channels = self.channels;
        let mut column = self.take_with_siblings(paths, task);
        let mut has_moved = false;
        for switch in column.arriving.clone().into_iter().filter(|switch| !is_fixed[switch.index()]) {
            let present = column.egresses[switch.index()].expect("an arriving switch has an egress");
            let sharing = |egress| self.siblings.sharing(egress);
            let costs = self.loads(task.load_kinds()[0]).costs();
            let length = |first| column.route(channels, first).count();
            let is_better = |&egress: &_| sharing(egress) < sharing(present) && length(egress) <= length(present);
            let mut better = Vec::from_iter(channels.leaving(switch).filter(is_better));
            better.sort_by_key(|&egress| (sharing(egress), costs[egress].to_bits()));
            if let Some(egress) = better.into_iter().find(|&egress| paths.try_divert(&column, switch, egress)) {
                column.egresses[switch.index()] = Some(egress);
                has_moved = true;
            }
        }
        column.follow(channels);
        self.put(task, &column);
        has_moved
    }
}
