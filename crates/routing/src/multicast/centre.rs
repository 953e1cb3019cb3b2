//! The choice of a root, without a search from every switch.
//!
//! A switch's distances to a few targets, the *landmarks*, are a lower bound on its reach. The switch with the best
//! bound is measured. If it meets the bound, no switch is better; otherwise the target that let it down is the next
//! landmark.

use std::cmp::Reverse;

use super::part::{Distance, Part};

/// A whole fat tree takes about three. A torus takes them all, since every switch is a centre and no bound shows it.
const MAX_ROUNDS: usize = 32;

/// The most hops and the lowest rate from a switch to any of some targets. Less is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Reach {
    hops: u16,
    megabits: Reverse<u32>,
}

impl Reach {
    const NO_TARGETS: Self = Self { hops: Distance::ZERO.hops, megabits: Reverse(Distance::ZERO.megabits) };

    fn of(distances: &[Distance], targets: &[usize]) -> Self {
        targets.iter().fold(Self::NO_TARGETS, |reach, &target| reach.including(distances[target]))
    }

    fn including(self, target: Distance) -> Self {
        Self { hops: self.hops.max(target.hops), megabits: self.megabits.max(Reverse(target.megabits)) }
    }
}

/// The switch whose farthest target is nearest. Switches are indices into [`Part::switches`].
pub fn choose(part: &Part, targets: &[usize], previous: Option<usize>) -> usize {
    // The search does not know the previous root, so a second run cannot find a reason to move that the first missed.
    let mut bounds = vec![Reach::NO_TARGETS; part.switches.len()];
    let (best, centre) = search(part, targets, &mut bounds);
    let Some(previous) = previous else { return centre };
    let from_previous = part.distances_from(previous);
    if Reach::of(&from_previous, targets).hops <= best.hops {
        return previous;
    }
    // A root that moves along the old tree leaves most uplinks as they are.
    let rivals = (0..bounds.len()).filter(|&at| bounds[at] <= best);
    let nearest = rivals.min_by_key(|&at| from_previous[at].hops);
    nearest.filter(|&at| Reach::of(&part.distances_from(at), targets) <= best).unwrap_or(centre)
}

/// The best switch that was measured. Raises `bounds` as it finds landmarks.
fn search(part: &Part, targets: &[usize], bounds: &mut [Reach]) -> (Reach, usize) {
    let mut measured = Vec::new();
    for _ in 0..MAX_ROUNDS {
        let (bound, candidate) = bounds.iter().copied().zip(0..).min().expect("a part has a switch");
        let distances = part.distances_from(candidate);
        measured.push((Reach::of(&distances, targets), candidate));
        let worst = targets.iter().map(|&target| (bound.including(distances[target]), target)).max();
        let Some((_, landmark)) = worst.filter(|&(reach, _)| reach > bound) else { break };
        for (bound, distance) in bounds.iter_mut().zip(part.distances_from(landmark)) {
            *bound = bound.including(distance);
        }
    }
    measured.into_iter().min().expect("there is at least one round")
}
