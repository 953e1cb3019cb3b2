//! Derives all LFT entries of a LID from its down path, without a search.
//!
//! Each switch heads for the down path. Its first choice is the uplink with the same index as the one that the path uses
//! on that tier, which on a regular tree always leads there. No LID depends on another, so all cores route at once. The
//! LIDs of one switch share their next hops, so an entry costs the same at any radix.

use weft_fabric::{Lfts, SwitchId};
use weft_mad::{BlockNum, Lid, PortNum};

use super::down_path::{DownPath, Uplinks};
use crate::Progress;
use crate::channels::{Channel, Channels};
use crate::parallel::{for_each, in_chunks};
use crate::search::mix;
use crate::search::tasks::Task;
use crate::shortest::{NextHop, NextHops};

/// The bound on the entries that have been chosen, but are not yet in the tables.
const ENTRIES_PER_BATCH: usize = 1 << 20;
/// A batch is no smaller than this many LIDs, so that each core gets some leaves.
const LIDS_PER_BATCH: usize = 1024;

/// One bit for each of the LIDs that are routed together.
type LidMask = u64;

/// The choices from which all routes to one LID follow.
pub(super) struct LidPlan<'a> {
    pub task: &'a Task,
    /// For each level, the index of the uplink to climb by. `None` where the routes are to spread over the uplinks.
    pub uplinks: Vec<Option<usize>>,
    /// Decides among equally good next hops. `None` takes the first, everywhere.
    pub spread: Option<u64>,
    pub down_path: DownPath,
}

/// Which LIDs a switch's routes bring to their down paths.
#[derive(Clone, Copy, Default)]
struct Course {
    /// The switch is on the path, or climbs straight to it.
    climbs_to: LidMask,
    /// The route joins the path at any switch but the last.
    joins: LidMask,
}

pub(super) struct ColumnRouter<'a> {
    pub channels: &'a Channels,
    pub levels: &'a [u16],
    pub is_leaf: &'a [bool],
    pub uplinks: &'a Uplinks,
    pub progress: &'a Progress,
}

impl ColumnRouter<'_> {
    /// Writes the entries of all switches for the LIDs of `plans`.
    pub(super) fn write<'w>(
        &self,
        tables: &mut Lfts,
        mut plans: Vec<LidPlan>,
        new_next_hops: impl Fn() -> NextHops<'w> + Sync,
    ) {
        plans.sort_by_key(|plan| plan.task.destination.switch);
        let switches = self.levels.len();
        let batches = plans.chunks(LIDS_PER_BATCH.max(ENTRIES_PER_BATCH / switches));
        for batch in self.progress.until_cancelled(batches) {
            let chunks = in_chunks(batch, switches, |plans| {
                let mut next_hops = new_next_hops();
                let of_switch =
                    plans.chunk_by(|one, other| one.task.destination.switch == other.task.destination.switch);
                let together = of_switch.flat_map(|plans| plans.chunks(LidMask::BITS as usize));
                Vec::from_iter(self.progress.until_cancelled(together).flat_map(|it| self.columns(&mut next_hops, it)))
            });
            let mut columns = Vec::from_iter(chunks.into_iter().flatten());
            columns.sort_unstable_by_key(|&(lid, _)| lid);
            let by_block = columns.chunk_by(|one, other| BlockNum::of(one.0) == BlockNum::of(other.0));
            let by_block = Vec::from_iter(by_block);
            let blocks = Vec::from_iter(by_block.iter().map(|columns| BlockNum::of(columns[0].0)));
            let entries_each = batch.len() * switches / blocks.len().max(1);
            for_each(&mut tables.rows_mut(&blocks), entries_each, |index, row| {
                for (lid, ports) in by_block[index] {
                    row.set_column(*lid, ports);
                }
            });
        }
    }

    /// The LFT entries for `plans`, which must all have the same last switch.
    fn columns(&self, next_hops: &mut NextHops, plans: &[LidPlan]) -> Vec<(Lid, Vec<PortNum>)> {
        let channels = self.channels;
        let target = plans[0].task.destination.switch;
        let mut columns = vec![vec![PortNum::NONE; self.levels.len()]; plans.len()];
        let mut courses = vec![Course::default(); self.levels.len()];
        next_hops.set_target(target);
        for (index, (plan, column)) in plans.iter().zip(&mut columns).enumerate() {
            self.progress.advance();
            column[target.index()] = plan.task.destination.egress;
            let descents = plan.down_path.iter().map(|&up| channels.reverse[up]);
            for down in descents.take_while(|&down| next_hops.allows(down)) {
                let course = &mut courses[channels.from(down).index()];
                course.climbs_to |= 1 << index;
                course.joins |= 1 << index;
                column[channels.from(down).index()] = channels.port[down];
            }
        }
        for &switch in next_hops.sources() {
            let own = next_hops.of(switch);
            let on_path = courses[switch.index()].climbs_to;
            let level = self.levels[switch.index()];
            let beyond = |to: SwitchId| {
                let course = courses[to.index()];
                Course { climbs_to: if self.levels[to.index()] < level { course.climbs_to } else { 0 }, ..course }
            };
            let mut best = Course::default();
            for course in own.iter().map(|next_hop| beyond(next_hop.to)) {
                best = Course { climbs_to: best.climbs_to | course.climbs_to, joins: best.joins | course.joins };
            }
            let uplinks = self.uplinks.of(switch);
            for (index, (plan, column)) in plans.iter().zip(&mut columns).enumerate() {
                let bit = 1 << index;
                if on_path & bit != 0 {
                    continue;
                }
                let is_best = |to: SwitchId| {
                    let course = beyond(to);
                    ((course.climbs_to ^ best.climbs_to) | (course.joins ^ best.joins)) & bit == 0
                };
                // Traffic that cannot climb to its path would double the load of one uplink, so it spreads over all.
                let is_displaced = best.climbs_to & bit == 0
                    && !plan.down_path.is_empty()
                    && (best.joins & bit != 0 || self.is_leaf[switch.index()]);
                let first_choice = plan.uplinks[usize::from(level)].filter(|_| !is_displaced);
                let egress = match (own, first_choice.and_then(|index| uplinks.get(index))) {
                    ([only], _) => only.channel,
                    (_, Some(&up)) if next_hops.allows(up) && is_best(channels.to[up]) => up,
                    _ => self.pick(own.iter().filter(|next_hop| is_best(next_hop.to)), plan, switch),
                };
                column[switch.index()] = channels.port[egress];
            }
            courses[switch.index()] = Course { climbs_to: on_path | best.climbs_to, joins: on_path | best.joins };
        }
        plans.iter().map(|plan| plan.task.lid).zip(columns).collect()
    }

    /// One of `next_hops`. Over all LIDs, and over all switches, each gets a share in proportion to its rate.
    fn pick<'n>(
        &self,
        mut next_hops: impl Iterator<Item = &'n NextHop> + Clone,
        plan: &LidPlan,
        at: SwitchId,
    ) -> Channel {
        let rate =
            |next_hop: &NextHop| 1 + u64::from((u32::MAX >> 8) / self.channels.inverse_rate[next_hop.channel].max(1));
        let total: u64 = next_hops.clone().map(rate).sum();
        // Multiples of the golden ratio spread the LIDs of one switch more evenly than random numbers would.
        let start = mix(u64::from(at.0) << 16 | u64::from(plan.task.destination.switch.0));
        let share = plan.spread.map_or(0, |spread| start.wrapping_add(spread.wrapping_mul(GOLDEN_RATIO)) >> 32);
        let mut left = (total * share) >> 32;
        let is_chosen = |next_hop: &&NextHop| left.checked_sub(rate(next_hop)).map(|rest| left = rest).is_none();
        next_hops.find(is_chosen).expect("the rates add up to the total").channel
    }
}

/// As a fraction of 2^64.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
