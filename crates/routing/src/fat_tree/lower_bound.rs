//! A lower bound on a fat tree's congestion, so that existing routes can be judged without computing fresh ones.

use weft_fabric::SwitchId;

use super::FatTree;
use crate::Problem;
use crate::channels::{Channel, Channels};
use crate::load_kinds::LoadKind;
use crate::search::{Congestion, Search};

impl FatTree {
    /// All traffic into and out of a leaf or a pod crosses its uplinks, and at best in proportion to their rates.
    pub(crate) fn least_congestion(&self, problem: &Problem, channels: &Channels) -> Congestion {
        let search = Search::new(problem, channels);
        let loads = search.loads(LoadKind::Hosts);
        let level = |switch: SwitchId| self.levels[switch.index()];
        let mut lids = vec![0.0; channels.switch_count()];
        for task in self.tasks.iter().filter(|task| task.is_host()) {
            lids[task.destination.switch.index()] += 1.0;
        }
        let ends_in = |switches: &[SwitchId]| {
            let senders: u64 = switches.iter().map(|&it| loads.sent(it)).sum();
            (senders as f64, switches.iter().map(|it| lids[it.index()]).sum::<f64>())
        };
        let (all_senders, all_lids) = ends_in(&Vec::from_iter(channels.switches()));

        let mut least = Congestion { busiest: 0.0, overall: 0.0 };
        for tier in problem.progress.until_cancelled(1..self.tier_count() as u16) {
            problem.progress.advance();
            for pod in self.pods(channels, tier) {
                let leaves_pod = |&channel: &Channel| level(channels.to[channel]) < tier;
                let uplinks = Vec::from_iter(pod.iter().flat_map(|&it| channels.leaving(it)).filter(leaves_pod));
                // An ISL that skips a tier must not be counted on two tiers.
                if uplinks.is_empty() || uplinks.iter().any(|&up| level(channels.from(up)) > tier) {
                    continue;
                }
                let capacity: f64 = uplinks.iter().map(|&up| loads.rate_factor(up).recip()).sum();
                let (senders, lids) = ends_in(&pod);
                for traffic in [senders * (all_lids - lids), (all_senders - senders) * lids] {
                    least.busiest = least.busiest.max(traffic / capacity);
                    least.overall += traffic * traffic / capacity;
                }
            }
        }
        least
    }

    /// The connected components that remain without the switches above `tier`.
    fn pods(&self, channels: &Channels, tier: u16) -> Vec<Vec<SwitchId>> {
        let mut is_open = Vec::from_iter(self.levels.iter().map(|&level| level >= tier));
        let mut pods = Vec::new();
        for first in channels.switches() {
            if !is_open[first.index()] {
                continue;
            }
            is_open[first.index()] = false;
            let mut pod = vec![first];
            let mut visited = 0;
            while let Some(&switch) = pod.get(visited) {
                for next in channels.leaving(switch).map(|channel| channels.to[channel]) {
                    if is_open[next.index()] {
                        is_open[next.index()] = false;
                        pod.push(next);
                    }
                }
                visited += 1;
            }
            pods.push(pod);
        }
        pods
    }
}

#[cfg(test)]
mod tests {
    use weft_fabric::shapes::{damaged, fat_tree2, fat_tree3};

    use crate::fat_tree::FatTree;
    use crate::fixture::with_problem;

    #[test]
    fn the_bound_is_met_on_a_whole_tree_and_never_beaten() {
        for (whole, seed) in [fat_tree2(12), fat_tree3(6)].iter().flat_map(|it| (0..4).map(move |seed| (it, seed))) {
            with_problem(&damaged(whole.clone(), 0.03 * seed as f64, seed), &[], |problem, channels| {
                let tree = FatTree::recognise(problem, &mut Vec::new()).unwrap();
                let least = tree.least_congestion(problem, channels);
                let routed = tree.route(problem, channels).unwrap().congestion;
                for ratio in [routed.busiest / least.busiest, routed.overall / least.overall] {
                    assert!((1.0 - 1e-9..if seed == 0 { 1.0 + 1e-9 } else { 1.5 }).contains(&ratio), "{seed}: {ratio}");
                }
            });
        }
    }
}
