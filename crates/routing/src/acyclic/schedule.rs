//! How many schedules of turn selection a fabric gets, and how many rounds each has. Work is counted, not timed, so
//! that the routes are the same on every machine.

/// The work budget, which takes about a second. One round costs the number of LIDs times the number of channels.
const WORK: usize = 20_000_000;
/// If a round costs more than this, even one would hold up the fabric for too long.
const MAX_ROUND_WORK: usize = 500_000_000;
pub(super) const PENALTY_ROUNDS: usize = 16;
const STRICT_ROUNDS: usize = 4;

/// Each variant has its initial routes, its first turn penalty in hops, and its last penalty as a multiple of the
/// fabric's radius. No variant wins on all fabrics.
const VARIANTS: [(Start, f64, f64); 6] = [
    (Start::ShortestPaths, 0.1, 2.0),
    (Start::UpDown, 0.5, 2.0),
    (Start::ShortestPaths, 0.3, 1.0),
    (Start::UpDown, 2.0, 8.0),
    (Start::ShortestPaths, 0.2, 8.0),
    (Start::UpDown, 0.1, 4.0),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// Just enough work to give a baseline for judging other routes.
    Quick,
    Thorough,
}

/// The initial routes, which give the first demand for turns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    ShortestPaths,
    UpDown,
}

pub(super) struct Schedule {
    pub start: Start,
    /// For each penalty round, the cost of a forbidden turn in hops.
    pub turn_penalties: Vec<f64>,
    /// The penalty rounds route only one LID in this many.
    pub stride: usize,
    /// The number of strict rounds.
    pub strict_rounds: usize,
    /// Whether peak loads are reduced after each strict round.
    pub reduces_peaks: bool,
}

impl Schedule {
    /// `radius` is in hops.
    pub(super) fn all(work_of_a_round: usize, radius: u16, effort: Effort) -> Vec<Self> {
        let rounds = WORK / work_of_a_round.max(1);
        let plain = Self {
            start: Start::UpDown,
            turn_penalties: Vec::new(),
            stride: 1,
            strict_rounds: 0,
            reduces_peaks: false,
        };
        if work_of_a_round > MAX_ROUND_WORK {
            return vec![plain];
        }
        if effort == Effort::Quick && rounds < PENALTY_ROUNDS + STRICT_ROUNDS {
            return vec![
                Self { start: Start::ShortestPaths, turn_penalties: Vec::new(), strict_rounds: 1, ..plain },
                plain,
            ];
        }
        // The last penalties must outweigh the longest detour, or the strict rounds need turns that had no demand.
        let full = |(start, first, last): (Start, f64, f64)| Self {
            start,
            turn_penalties: rising(first, last * f64::from(radius)).collect(),
            stride: 1,
            strict_rounds: STRICT_ROUNDS,
            reduces_peaks: true,
        };
        let count = (rounds / (PENALTY_ROUNDS + STRICT_ROUNDS)).max(if rounds >= STRICT_ROUNDS { 2 } else { 1 });
        let count = if effort == Effort::Quick { 1 } else { count };
        let mut all = Vec::from_iter(VARIANTS.into_iter().take(count).map(full));
        if rounds < PENALTY_ROUNDS {
            // The penalty rounds together may always cost as much as two strict rounds.
            for schedule in &mut all {
                schedule.turn_penalties = schedule.turn_penalties.iter().copied().skip(1).step_by(2).collect();
                schedule.stride = schedule.turn_penalties.len().div_ceil(rounds.max(2));
                schedule.strict_rounds = (rounds / 4).max(1);
            }
            all.push(plain);
        }
        all
    }
}

/// A geometric series up to `last`. It uses square roots, which unlike powers are exact on every machine.
fn rising(first: f64, last: f64) -> impl Iterator<Item = f64> {
    let factor = (0..PENALTY_ROUNDS.ilog2()).fold(last.max(first) / first, |factor, _| factor.sqrt());
    std::iter::successors(Some(first * factor), move |turn_penalty| Some(turn_penalty * factor)).take(PENALTY_ROUNDS)
}
