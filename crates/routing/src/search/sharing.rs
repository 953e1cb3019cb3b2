//! Routes several LIDs of a switch with one search, where their own traffic would hardly change its result.

use super::column::Column;
use super::tasks::Task;
use super::{AllowedPaths, Reroute, Search};

impl Search<'_> {
    /// Routes LIDs of one group that have no routes yet. The routes of a LID also serve the next LIDs of its switch,
    /// until that traffic has raised their cost by the share `tolerance`. No other route becomes cheaper meanwhile,
    /// so a search could not gain more than that.
    pub(crate) fn route_shared(&mut self, paths: &mut impl AllowedPaths, tasks: &[Task], tolerance: f64) {
        let progress = self.problem.progress;
        // A port's later LIDs each have their own siblings to avoid.
        let may_share =
            |one: &Task, other: &Task| one.destination.switch == other.destination.switch && one.offset() == 0;
        for mut rest in tasks.chunk_by(may_share) {
            while !progress.is_cancelled()
                && let Some(task) = rest.split_off_first()
            {
                progress.advance();
                self.note_siblings(task, |other| other < task.lid);
                let column =
                    self.choose(paths, task, &Column::empty(self.channels, task.destination.switch), Reroute::All);
                if rest.is_empty() {
                    self.put(task, &column);
                    break;
                }
                let rise = self.put_and_measure(task, &column);
                let (sharers, others) = rest.split_at(((tolerance / rise) as usize).min(rest.len()));
                self.put_all(sharers, &column);
                rest = others;
            }
        }
    }

    /// As [`Self::put`]. Returns the share by which the LID's traffic raises the cost of its own routes.
    fn put_and_measure(&mut self, task: &Task, column: &Column) -> f64 {
        let kind = task.load_kinds()[0];
        let before = self.loads(kind).total_cost(column);
        self.put(task, column);
        (self.loads(kind).total_cost(column) - before) / before
    }

    fn put_all(&mut self, tasks: &[Task], column: &Column) {
        let Some(first) = tasks.first() else { return };
        for task in self.problem.progress.until_cancelled(tasks) {
            self.problem.progress.advance();
            column.write(&mut self.tables, self.channels, task.lid, task.destination.egress);
        }
        for &kind in first.load_kinds() {
            self.loads_by_kind[kind as usize].add_times(column, tasks.len() as u64);
        }
    }
}
