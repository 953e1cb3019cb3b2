//! Groups of switches, with a cable between each two switches of a group and between each two groups.

use super::{Builder, nth_port};
use crate::Topology;

/// `group_size * global_links + 1` groups, numbered one after another. A switch has its hosts on its lowest ports, then
/// the other switches of its group, then its `global_links` to other groups.
pub fn dragonfly(group_size: u8, global_links: u8, hosts_per_switch: u8) -> Topology {
    let [size, global_links, hosts] = [group_size, global_links, hosts_per_switch].map(usize::from);
    let (first_global, group_count) = (hosts + size - 1, size * global_links + 1);
    let ports = u8::try_from(first_global + global_links).expect("the hosts and trunks fit on one switch");
    let mut builder = Builder::default();
    let switches = builder.switches(group_count * size, ports);
    builder.attach_hosts(&switches, hosts);

    let groups = Vec::from_iter(switches.chunks(size));
    for group in &groups {
        for (low, high) in pairs(size) {
            builder.cable(nth_port(group[low], hosts + high - 1), nth_port(group[high], hosts + low));
        }
    }
    // A group's global ports lead to the groups that follow it, in turn.
    let gate = |from: usize, to: usize| {
        let index = (to + group_count - from - 1) % group_count;
        nth_port(groups[from][index / global_links], first_global + index % global_links)
    };
    pairs(group_count).for_each(|(low, high)| builder.cable(gate(low, high), gate(high, low)));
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
    fn each_two_groups_share_one_cable() {
        let topology = dragonfly(3, 2, 1);
        assert_eq!(neighbours(&topology, "S1"), "H1 S0 S2 S10 S13");
        let graph = &SwitchGraph::new(&topology);
        let groups =
            graph.switches().flat_map(|from| graph.trunks(from).iter().map(move |it| (from.0 / 3, it.to.0 / 3)));
        let global = Vec::from_iter(groups.filter(|(from, to)| from != to));
        assert_eq!((graph.switch_count(), global.len(), BTreeSet::from_iter(&global).len()), (21, 7 * 6, 7 * 6));
    }
}
