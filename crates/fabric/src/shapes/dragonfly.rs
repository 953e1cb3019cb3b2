//! A dragonfly: groups of switches, with a link between every two switches of a group and between every two groups.

use super::{Builder, nth_port};
use crate::Topology;

/// Builds `group_size * global_links + 1` groups, numbered one after another. A switch has its HCAs on its lowest
/// ports, then the other switches of its group, then its `global_links` to other groups.
pub fn dragonfly(group_size: u8, global_links: u8, hcas_per_switch: u8) -> Topology {
    let [size, global_links, hcas] = [group_size, global_links, hcas_per_switch].map(usize::from);
    let first_global = hcas + size - 1;
    let group_count = size * global_links + 1;
    let ports = u8::try_from(first_global + global_links).expect("the HCAs and ISLs fit on one switch");
    let mut builder = Builder::default();
    let switches = builder.switches(group_count * size, ports);
    builder.attach_hcas(&switches, hcas);

    let groups = Vec::from_iter(switches.chunks(size));
    for group in &groups {
        for (low, high) in pairs(size) {
            builder.cable(nth_port(group[low], hcas + high - 1), nth_port(group[high], hcas + low));
        }
    }
    // A group's global ports lead to the groups that follow it, in turn.
    let global_port = |from: usize, to: usize| {
        let index = (to + group_count - from - 1) % group_count;
        nth_port(groups[from][index / global_links], first_global + index % global_links)
    };
    for (low, high) in pairs(group_count) {
        builder.cable(global_port(low, high), global_port(high, low));
    }
    builder.finish()
}

fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(|high| (0..high).map(move |low| (low, high)))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::SwitchGraph;
    use crate::shapes::tests::neighbours;

    #[test]
    fn every_two_groups_share_one_link() {
        let topology = dragonfly(3, 2, 1);
        assert_eq!(neighbours(&topology, "S1"), "H1 S0 S2 S10 S13");
        let graph = &SwitchGraph::new(&topology);
        let groups = graph.switches().flat_map(|from| graph.isls(from).iter().map(move |it| (from.0 / 3, it.to.0 / 3)));
        let global = Vec::from_iter(groups.filter(|(from, to)| from != to));
        assert_eq!((graph.switch_count(), global.len(), BTreeSet::from_iter(&global).len()), (21, 7 * 6, 7 * 6));
    }
}
