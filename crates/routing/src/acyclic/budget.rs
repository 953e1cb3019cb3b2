//! How much work fresh routes get. Work is counted, not timed, so that the routes are the same on every machine.
//!
//! Growing a column costs one unit of work for each channel, and [`WORK_PER_SWITCH`] for each switch.

use crate::channels::Channels;

const WORK_PER_SWITCH: usize = 12;
/// The work of sifting the order once, for each turn.
const WORK_PER_TURN: usize = 16;
/// The work that choosing the turns may take for each LFT entry, and on any fabric.
const WORK_PER_ENTRY: usize = 14;
const LEAST_WORK: usize = 70_000_000;
/// More starts gain little, so they get only this much work in all.
const WORK_OF_STARTS: usize = 30_000_000;
const MAX_STARTS: usize = 8;

/// A step routes half of the switches as targets, or fewer if the work would not last for this many steps.
const MIN_STEPS: usize = 22;
const MAX_STEPS: usize = 120;
const MIN_SIFTS: usize = 2;
const MAX_SIFTS: usize = 5;
const MAX_PASSES: usize = 4;

pub(super) struct Budget {
    /// How many independent searches compete.
    pub starts: usize,
    /// How often each search improves the order of the channels.
    pub steps: usize,
    pub targets_per_step: usize,
    pub sifts_per_step: usize,
    /// The most search steps that rebuilding the order may take in all.
    pub rebuild_work: u64,
    /// How often every LID is routed once the order is final.
    pub passes: usize,
    /// Whether those passes search for turns against the order, and single entries then move off the busiest channels.
    pub is_ample: bool,
}

impl Budget {
    pub(super) fn new(channels: &Channels, lid_count: usize) -> Self {
        let switches = channels.switch_count();
        let column_work = channels.all().len() + WORK_PER_SWITCH * switches;
        let affordable = LEAST_WORK.max(WORK_PER_ENTRY * switches * lid_count) / column_work;
        // The order of a few switches settles in a few steps.
        let columns = affordable.min(MAX_STEPS.min(4 * switches) * switches / 2);
        let steps = MIN_STEPS.max(2 * columns / switches);
        let targets_per_step = columns.div_ceil(steps);
        let sift_work = WORK_PER_TURN * channels.turns().count().max(1);
        let starts = (WORK_OF_STARTS / (columns * column_work)).clamp(1, MAX_STARTS);
        let spare_passes = affordable / (2 * starts * lid_count.max(1));
        Self {
            starts,
            steps,
            targets_per_step,
            sifts_per_step: (targets_per_step * column_work / sift_work).clamp(MIN_SIFTS, MAX_SIFTS),
            rebuild_work: (2 * affordable * column_work / starts) as u64,
            passes: spare_passes.clamp(1, MAX_PASSES),
            is_ample: spare_passes > 0,
        }
    }
}
