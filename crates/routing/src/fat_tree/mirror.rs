//! The routes of a regular tree, which need no search: every switch climbs by the mirror image of the LID's path down.
//!
//! No LID then depends on another, so all cores can route at once, and an entry costs the same at any radix.

use std::collections::BTreeMap;

use weft_fabric::{ForwardingTables, SwitchId};
use weft_mad::{BlockNum, Lid, PortNum};

use super::FatTree;
use super::descent::{Descents, first_on_each_tier};
use crate::Problem;
use crate::channels::{Channel, Channels};
use crate::parallel::{for_each, in_shares};
use crate::search::tasks::{Class, Task};
use crate::shortest::Ways;

/// The bound on the entries that have been chosen, but are not yet in the tables.
const ENTRIES_PER_BATCH: usize = 1 << 20;
/// A batch is no smaller than this many LIDs, so that each core gets some leaves.
const LIDS_PER_BATCH: usize = 1024;

struct Seat<'a> {
    task: &'a Task,
    /// Its place in its class, which decides among ways that are no uplinks.
    turn: usize,
    /// By level, the uplink to climb by.
    uplinks: Vec<usize>,
    descent: Vec<Channel>,
}

pub struct Mirror<'a> {
    problem: &'a Problem<'a>,
    channels: &'a Channels,
    levels: &'a [u16],
    descents: Descents<'a>,
    /// By last switch.
    seats: Vec<Seat<'a>>,
}

impl<'a> Mirror<'a> {
    /// For a tree whose tiers are each of switches that are alike. `None` unless its pods are cabled alike too, and its
    /// hosts have one LID each, are on the leaves, and divide evenly among the uplinks.
    pub fn new(tree: &'a FatTree, problem: &'a Problem, channels: &'a Channels) -> Option<Self> {
        let (levels, new_descents) = (&tree.levels[..], || Descents::new(problem.graph, channels, &tree.levels));
        let mut mirror = Self { problem, channels, levels, descents: new_descents(), seats: Vec::new() };
        if tree.tasks.iter().any(|task| task.offset() > 0) || !mirror.are_pods_alike() {
            return None;
        }
        let mut widths = vec![1; tree.tier_count()];
        channels.switches().for_each(|it| widths[mirror.level(it)] = mirror.descents.uplinks(it).len().max(1));
        for group in tree.tasks.chunk_by(Task::is_beside) {
            let mut descents = new_descents();
            for (turn, task) in group.iter().enumerate() {
                // Management traffic needs no spreading. Kept together, it is spared by the loss of most trunks.
                let turn = if task.class == Class::Switch { 0 } else { turn };
                let descent = if task.is_host() { descents.next(task) } else { Vec::new() };
                if task.is_host() && descent.len() + 1 != widths.len() {
                    return None;
                }
                let mut uplinks = digits(turn, &widths);
                for &down in &descent {
                    let (below, up) = (channels.to[down], channels.reverse[down]);
                    uplinks[mirror.level(below)] = descents.uplinks(below).iter().position(|&it| it == up)?;
                }
                mirror.seats.push(Seat { task, turn, uplinks, descent });
            }
            if !descents.are_equal() {
                return None;
            }
        }
        mirror.seats.sort_by_key(|seat| seat.task.destination.switch);
        Some(mirror)
    }

    pub fn tables<'w>(&self, new_ways: impl Fn() -> Ways<'w> + Sync) -> ForwardingTables {
        let (mut tables, switches) = (ForwardingTables::empty(self.problem.graph, self.problem.top), self.levels.len());
        let mut rows = tables.rows_mut();
        for batch in self.seats.chunks(LIDS_PER_BATCH.max(ENTRIES_PER_BATCH / switches)) {
            let shares = in_shares(batch, switches, |seats| {
                let mut ways = new_ways();
                let of_switch =
                    seats.chunk_by(|one, other| one.task.destination.switch == other.task.destination.switch);
                Vec::from_iter(of_switch.flat_map(|seats| self.columns(&mut ways, seats)))
            });
            let mut columns = Vec::from_iter(shares.into_iter().flatten());
            columns.sort_unstable_by_key(|&(lid, _)| lid);
            let entries_each = batch.len() * switches / rows.len();
            for_each(&mut rows, entries_each, |block, row| {
                let first = columns.partition_point(|&(lid, _)| BlockNum::of(lid).index() < block);
                let own = columns[first..].iter().take_while(|&&(lid, _)| BlockNum::of(lid).index() == block);
                own.for_each(|(lid, ports)| row.set_column(*lid, ports));
            });
        }
        tables
    }

    /// The `seats` have one last switch.
    fn columns(&self, ways: &mut Ways, seats: &[Seat]) -> Vec<(Lid, Vec<PortNum>)> {
        let (channels, target) = (self.channels, seats[0].task.destination.switch);
        let mut columns = vec![vec![PortNum::NONE; self.levels.len()]; seats.len()];
        ways.aim_at(target);
        for switch in channels.switches().filter(|&switch| switch != target) {
            let (level, uplinks, own) = (self.level(switch), self.descents.uplinks(switch), ways.of(switch));
            for (seat, column) in seats.iter().zip(&mut columns) {
                let exit = match (own, uplinks.get(seat.uplinks[level])) {
                    ([only], _) => only.channel,
                    (_, Some(&up)) if ways.allows(up) => up,
                    _ => own[seat.turn % own.len()].channel,
                };
                column[switch.index()] = channels.port[exit];
            }
        }
        for (seat, column) in seats.iter().zip(&mut columns) {
            self.problem.progress.advance();
            for &down in seat.descent.iter().filter(|&&down| ways.allows(down)) {
                column[channels.from(down).index()] = channels.port[down];
            }
            column[target.index()] = seat.task.destination.exit;
        }
        seats.iter().map(|seat| seat.task.lid).zip(columns).collect()
    }

    /// Whether the same choice of uplinks leads from every leaf to the same top switch, and no other parents do.
    ///
    /// A *plane* is the switches of a tier that have the same first top switch above them.
    fn are_pods_alike(&self) -> bool {
        let (channels, firsts) = (self.channels, first_on_each_tier(self.problem.graph, self.levels));
        let (bottom, mut models) = (self.levels.iter().copied().max(), BTreeMap::new());
        channels.switches().all(|switch| {
            let parents = Vec::from_iter(self.descents.uplinks(switch).iter().map(|&up| channels.to[up]));
            let plane = |switch: &SwitchId| firsts[switch.index()][0];
            let (planes, level) = (Vec::from_iter(parents.iter().map(plane)), self.levels[switch.index()]);
            let model = (level, (Some(level) != bottom).then(|| plane(&switch)));
            let mut by_plane = BTreeMap::new();
            parents.iter().all(|parent| *by_plane.entry(plane(parent)).or_insert(parent) == parent)
                && *models.entry(model).or_insert_with(|| planes.clone()) == planes
        })
    }

    fn level(&self, switch: SwitchId) -> usize {
        self.levels[switch.index()].into()
    }
}

/// By level. That of the leaves changes fastest.
fn digits(mut turn: usize, widths: &[usize]) -> Vec<usize> {
    let mut digits = vec![0; widths.len()];
    for (digit, width) in digits.iter_mut().zip(widths).rev() {
        (*digit, turn) = (turn % width, turn / width);
    }
    digits
}
