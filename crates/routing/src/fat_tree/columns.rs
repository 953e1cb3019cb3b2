//! Routes a regular fat tree without a search: on each tier, every switch climbs by the uplink with the same index as
//! the one that the LID's down path uses.
//!
//! No LID then depends on another, so all cores can route at once, and an entry costs the same at any radix.

use std::collections::BTreeMap;

use weft_fabric::{Lfts, SwitchId};
use weft_mad::{BlockNum, Lid, PortNum};

use super::FatTree;
use super::down_path::{DownPaths, first_on_each_tier};
use crate::Problem;
use crate::channels::{Channel, Channels};
use crate::load_kinds::DestinationClass;
use crate::parallel::{for_each, in_chunks};
use crate::search::tasks::Task;
use crate::shortest::NextHops;

/// The bound on the entries that have been chosen, but are not yet in the tables.
const ENTRIES_PER_BATCH: usize = 1 << 20;
/// A batch is no smaller than this many LIDs, so that each core gets some leaves.
const LIDS_PER_BATCH: usize = 1024;

/// The choices from which all routes to one LID follow.
struct LidPlan<'a> {
    task: &'a Task,
    /// The LID's index in its class, which decides among next hops that are not uplinks.
    index_in_class: usize,
    /// For each level, the index of the uplink to climb by.
    uplinks: Vec<usize>,
    down_path: Vec<Channel>,
}

pub(super) struct RegularRouter<'a> {
    problem: &'a Problem<'a>,
    channels: &'a Channels,
    levels: &'a [u16],
    down_paths: DownPaths<'a>,
    /// Sorted by the switch at which the LID's routes end.
    plans: Vec<LidPlan<'a>>,
}

impl<'a> RegularRouter<'a> {
    /// The switches of each tier must be alike. `None` unless the pods are cabled alike too, and the host ports have
    /// one LID each, are on the leaves, and divide evenly among the uplinks.
    pub(super) fn new(tree: &'a FatTree, problem: &'a Problem, channels: &'a Channels) -> Option<Self> {
        let levels = &tree.levels[..];
        let new_down_paths = || DownPaths::new(problem.graph, channels, &tree.levels);
        let mut router = Self { problem, channels, levels, down_paths: new_down_paths(), plans: Vec::new() };
        if tree.tasks.iter().any(|task| task.offset() > 0) || !router.are_pods_alike() {
            return None;
        }
        let mut widths = vec![1; tree.tier_count()];
        for switch in channels.switches() {
            widths[router.level(switch)] = router.down_paths.uplinks(switch).len().max(1);
        }
        for group in tree.tasks.chunk_by(Task::is_same_group) {
            let mut down_paths = new_down_paths();
            for (index_in_class, task) in group.iter().enumerate() {
                problem.stop_if_cancelled().ok()?;
                // Traffic to switches needs no spreading. Kept on a few ISLs, it survives the loss of any others.
                let index_in_class = if task.class == DestinationClass::Switch { 0 } else { index_in_class };
                let down_path = if task.is_host() { down_paths.next(task) } else { Vec::new() };
                if task.is_host() && down_path.len() + 1 != widths.len() {
                    return None;
                }
                let mut uplinks = digits(index_in_class, &widths);
                for &down in &down_path {
                    let below = channels.to[down];
                    let up = channels.reverse[down];
                    uplinks[router.level(below)] = down_paths.uplinks(below).iter().position(|&it| it == up)?;
                }
                router.plans.push(LidPlan { task, index_in_class, uplinks, down_path });
            }
            if !down_paths.are_equal() {
                return None;
            }
        }
        router.plans.sort_by_key(|plan| plan.task.destination.switch);
        Some(router)
    }

    pub(super) fn tables<'w>(&self, new_next_hops: impl Fn() -> NextHops<'w> + Sync) -> Lfts {
        let mut tables = Lfts::empty(self.problem.graph, self.problem.top);
        let switches = self.levels.len();
        let mut rows = tables.rows_mut();
        for batch in
            self.problem.progress.until_cancelled(self.plans.chunks(LIDS_PER_BATCH.max(ENTRIES_PER_BATCH / switches)))
        {
            let chunks = in_chunks(batch, switches, |plans| {
                let mut next_hops = new_next_hops();
                let of_switch =
                    plans.chunk_by(|one, other| one.task.destination.switch == other.task.destination.switch);
                Vec::from_iter(
                    self.problem
                        .progress
                        .until_cancelled(of_switch)
                        .flat_map(|plans| self.columns(&mut next_hops, plans)),
                )
            });
            let mut columns = Vec::from_iter(chunks.into_iter().flatten());
            columns.sort_unstable_by_key(|&(lid, _)| lid);
            let entries_each = batch.len() * switches / rows.len();
            for_each(&mut rows, entries_each, |block, row| {
                let first = columns.partition_point(|&(lid, _)| BlockNum::of(lid).index() < block);
                let own = columns[first..].iter().take_while(|&&(lid, _)| BlockNum::of(lid).index() == block);
                for (lid, ports) in own {
                    row.set_column(*lid, ports);
                }
            });
        }
        tables
    }

    /// The LFT entries for `plans`, which must all have the same last switch.
    fn columns(&self, next_hops: &mut NextHops, plans: &[LidPlan]) -> Vec<(Lid, Vec<PortNum>)> {
        let channels = self.channels;
        let target = plans[0].task.destination.switch;
        let mut columns = vec![vec![PortNum::NONE; self.levels.len()]; plans.len()];
        next_hops.set_target(target);
        for switch in channels.switches().filter(|&switch| switch != target) {
            let level = self.level(switch);
            let uplinks = self.down_paths.uplinks(switch);
            let own = next_hops.of(switch);
            for (plan, column) in plans.iter().zip(&mut columns) {
                let egress = match (own, uplinks.get(plan.uplinks[level])) {
                    ([only], _) => only.channel,
                    (_, Some(&up)) if next_hops.allows(up) => up,
                    _ => own[plan.index_in_class % own.len()].channel,
                };
                column[switch.index()] = channels.port[egress];
            }
        }
        for (plan, column) in self.problem.progress.until_cancelled(plans).zip(&mut columns) {
            self.problem.progress.advance();
            for &down in plan.down_path.iter().filter(|&&down| next_hops.allows(down)) {
                column[channels.from(down).index()] = channels.port[down];
            }
            column[target.index()] = plan.task.destination.egress;
        }
        plans.iter().map(|plan| plan.task.lid).zip(columns).collect()
    }

    /// Whether the same choice of uplinks leads from every leaf to the same top switch, and no switch has two parents
    /// in one plane.
    ///
    /// A *plane* is the switches of a tier that have the same first top switch above them.
    fn are_pods_alike(&self) -> bool {
        let channels = self.channels;
        let firsts = first_on_each_tier(self.problem.graph, self.levels);
        let bottom = self.levels.iter().copied().max();
        let mut models = BTreeMap::new();
        channels.switches().all(|switch| {
            let parents = Vec::from_iter(self.down_paths.uplinks(switch).iter().map(|&up| channels.to[up]));
            let plane = |switch: &SwitchId| firsts[switch.index()][0];
            let planes = Vec::from_iter(parents.iter().map(plane));
            let level = self.levels[switch.index()];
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

/// `index_in_class` as a mixed-radix number with a digit for each level. The digit of the leaves changes fastest.
fn digits(mut index_in_class: usize, widths: &[usize]) -> Vec<usize> {
    let mut digits = vec![0; widths.len()];
    for (digit, width) in digits.iter_mut().zip(widths).rev() {
        *digit = index_in_class % width;
        index_in_class /= width;
    }
    digits
}
