//! Chooses a centre of the graph as the multicast root, without a search from every switch.
//!
//! A switch's distances to a few targets, the *landmarks*, are a lower bound on its eccentricity. The switch with the
//! best bound is measured. If it meets the bound, no switch is better; otherwise its worst target is the next landmark.

use std::cmp::Reverse;

use super::component::{Component, Distance};

/// A complete fat tree takes about three rounds. A torus takes all of them, since every switch is a centre but no bound
/// proves that.
const MAX_ROUNDS: usize = 32;

/// The most hops and the lowest rate from a switch to any of some targets. Less is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Eccentricity {
    hops: u16,
    megabits: Reverse<u32>,
}

impl Eccentricity {
    const NO_TARGETS: Self = Self { hops: Distance::ZERO.hops, megabits: Reverse(Distance::ZERO.megabits) };

    fn of(distances: &[Distance], targets: &[usize]) -> Self {
        targets.iter().fold(Self::NO_TARGETS, |eccentricity, &target| eccentricity.including(distances[target]))
    }

    fn including(self, target: Distance) -> Self {
        Self { hops: self.hops.max(target.hops), megabits: self.megabits.max(Reverse(target.megabits)) }
    }
}

/// The switch whose farthest target is nearest. Switches are indices into [`Component::switches`].
pub(super) fn choose(component: &Component, targets: &[usize], previous: Option<usize>) -> usize {
    // The search ignores the previous root, so repeating it on the same graph never moves the root again.
    let mut bounds = vec![Eccentricity::NO_TARGETS; component.switches.len()];
    let (best, centre) = search(component, targets, &mut bounds);
    let Some(previous) = previous else { return centre };
    let from_previous = component.distances_from(previous);
    if Eccentricity::of(&from_previous, targets).hops <= best.hops {
        return previous;
    }
    // A root that moves along the old tree leaves most uplinks as they are.
    let candidates = (0..bounds.len()).filter(|&at| bounds[at] <= best);
    let nearest = candidates.min_by_key(|&at| from_previous[at].hops);
    nearest.filter(|&at| Eccentricity::of(&component.distances_from(at), targets) <= best).unwrap_or(centre)
}

/// Returns the most central of the switches that it measured. Each round raises the lower `bounds` with the distances
/// from one more target.
fn search(component: &Component, targets: &[usize], bounds: &mut [Eccentricity]) -> (Eccentricity, usize) {
    let mut measured = Vec::new();
    for _ in 0..MAX_ROUNDS {
        let (bound, candidate) = bounds.iter().copied().zip(0..).min().expect("a component has a switch");
        let distances = component.distances_from(candidate);
        measured.push((Eccentricity::of(&distances, targets), candidate));
        let worst = targets.iter().map(|&target| (bound.including(distances[target]), target)).max();
        let Some((_, landmark)) = worst.filter(|&(eccentricity, _)| eccentricity > bound) else { break };
        for (bound, distance) in bounds.iter_mut().zip(component.distances_from(landmark)) {
            *bound = bound.including(distance);
        }
    }
    measured.into_iter().min().expect("there is at least one round")
}
