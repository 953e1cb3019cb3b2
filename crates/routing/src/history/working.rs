//! Tells the LFT entries whose routes arrive from those that a repair has to change.

use weft_fabric::Lfts;
use weft_mad::Lid;

use crate::Problem;
use crate::change::LidSet;
use crate::channels::Channels;
use crate::search::column::Column;

/// Calls `visit` with the column in `before` of each LID whose entries differ in `after`.
fn for_changed_lids(
    problem: &Problem,
    channels: &Channels,
    (before, after): (&Lfts, &Lfts),
    mut visit: impl FnMut(Lid, Column),
) {
    let changed = LidSet::differing(before, after);
    for destination in problem.destinations {
        for lid in problem.progress.until_cancelled(destination.lids.lids().filter(|&lid| changed.contains(lid))) {
            problem.progress.advance();
            visit(lid, Column::read(before, channels, destination.switch, lid));
        }
    }
}

/// How many entries differ in `after` although their routes arrive in `before`.
pub(crate) fn count_moved(problem: &Problem, channels: &Channels, before: &Lfts, after: &Lfts) -> usize {
    let mut count = 0;
    for_changed_lids(problem, channels, (before, after), |lid, column| {
        count += column.routes().filter(|&(at, _)| before.port(at, lid) != after.port(at, lid)).count();
    });
    count
}

/// `tables`, with the entries of `other` in place of those whose routes do not arrive.
pub(super) fn completed_from(problem: &Problem, channels: &Channels, tables: &Lfts, other: &Lfts) -> Lfts {
    let mut completed = tables.clone();
    for_changed_lids(problem, channels, (tables, other), |lid, column| {
        let arrives = column.arrivals();
        for at in channels.switches().filter(|at| !arrives[at.index()]) {
            completed.set_port(at, lid, other.port(at, lid));
        }
    });
    completed
}
