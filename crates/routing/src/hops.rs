//! Distances between switches.

use std::collections::VecDeque;

use weft_fabric::{SwitchGraph, SwitchId};

pub(crate) const UNREACHED: u16 = u16::MAX;

/// For each switch, the number of ISLs to the nearest of `starts`.
pub(crate) fn hops_from(graph: &SwitchGraph, starts: impl IntoIterator<Item = SwitchId>) -> Vec<u16> {
    let mut hops = vec![UNREACHED; graph.switch_count()];
    let mut queue = VecDeque::from_iter(starts);
    for start in &queue {
        hops[start.index()] = 0;
    }
    while let Some(switch) = queue.pop_front() {
        for isl in graph.isls(switch) {
            if hops[isl.to.index()] == UNREACHED {
                hops[isl.to.index()] = hops[switch.index()] + 1;
                queue.push_back(isl.to);
            }
        }
    }
    hops
}
