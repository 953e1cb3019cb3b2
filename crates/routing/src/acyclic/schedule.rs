//! How many negotiations a fabric gets, and how many rounds each has. Work is counted, not timed, so that the routes
//! are the same on every machine.

/// LIDs times channels: what one round costs. This much takes about a second.
const WORK: usize = 20_000_000;
/// Above this, even one round would hold up the fabric for too long.
const MOST_WORK: usize = 500_000_000;
pub const BIDDING_ROUNDS: usize = 16;
const STRICT_ROUNDS: usize = 4;

/// Each with its first fine in hops, and its last in radii of the fabric. No one of them is best on all fabrics.
const OPENINGS: [(Start, f64, f64); 6] = [
    (Start::ShortestPaths, 0.1, 2.0),
    (Start::UpDown, 0.5, 2.0),
    (Start::ShortestPaths, 0.3, 1.0),
    (Start::UpDown, 2.0, 8.0),
    (Start::ShortestPaths, 0.2, 8.0),
    (Start::UpDown, 0.1, 4.0),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Enough to judge other routes by.
    Quick,
    Thorough,
}

/// The routes that make the first demand for turns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    ShortestPaths,
    UpDown,
}

pub struct Schedule {
    pub start: Start,
    /// In hops, for each round of bidding.
    pub fines: Vec<f64>,
    /// Only one LID in this many bids.
    pub stride: usize,
    pub strict: usize,
    /// Whether the peaks are levelled after each strict round.
    pub levels: bool,
}

impl Schedule {
    /// `radius` is in hops.
    pub fn all(work_of_a_round: usize, radius: u16, effort: Effort) -> Vec<Self> {
        let rounds = WORK / work_of_a_round.max(1);
        let plain = Self { start: Start::UpDown, fines: Vec::new(), stride: 1, strict: 0, levels: false };
        if work_of_a_round > MOST_WORK {
            return vec![plain];
        }
        if effort == Effort::Quick && rounds < BIDDING_ROUNDS + STRICT_ROUNDS {
            return vec![Self { start: Start::ShortestPaths, fines: Vec::new(), strict: 1, ..plain }, plain];
        }
        // The last fines must outweigh the longest detour, or the strict rounds find turns that nobody has bid for.
        let full = |(start, first, last): (Start, f64, f64)| Self {
            start,
            fines: rising(first, last * f64::from(radius)).collect(),
            stride: 1,
            strict: STRICT_ROUNDS,
            levels: true,
        };
        let count = (rounds / (BIDDING_ROUNDS + STRICT_ROUNDS)).max(if rounds >= STRICT_ROUNDS { 2 } else { 1 });
        let count = if effort == Effort::Quick { 1 } else { count };
        let mut all = Vec::from_iter(OPENINGS.into_iter().take(count).map(full));
        if rounds < BIDDING_ROUNDS {
            // The bidding may always cost as much as two strict rounds.
            for schedule in &mut all {
                schedule.fines = schedule.fines.iter().copied().skip(1).step_by(2).collect();
                schedule.stride = schedule.fines.len().div_ceil(rounds.max(2));
                schedule.strict = (rounds / 4).max(1);
            }
            all.push(plain);
        }
        all
    }
}

/// By a constant factor. Square roots, unlike powers, are exact on every machine.
fn rising(first: f64, last: f64) -> impl Iterator<Item = f64> {
    let factor = (0..BIDDING_ROUNDS.ilog2()).fold(last.max(first) / first, |factor, _| factor.sqrt());
    std::iter::successors(Some(first * factor), move |fine| Some(fine * factor)).take(BIDDING_ROUNDS)
}
