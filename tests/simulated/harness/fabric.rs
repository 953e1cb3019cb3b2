//! Helpers for the tests that check routes on the simulated fabric.

use std::collections::BTreeSet;
use std::time::Duration;

use weft_fabric::{PortRef, Topology};
use weft_sim::{Faults, Simulator};

/// Faults that delay every SMP by its own random time, so that SMPs overtake each other and land one by one.
pub(crate) fn reordering(loss: f64) -> Faults {
    Faults { loss, delay: 1.0, max_delay: Duration::from_millis(5), ..Faults::default() }
}

/// The near and far end of every ISL, once in each direction.
pub(crate) fn isl_ends(topology: &Topology) -> Vec<(PortRef, PortRef)> {
    topology.links().filter(|&(near, _)| topology.is_isl(near)).collect()
}

/// Whether a graph of dependencies has a cycle. In each pair, the first buffer waits for the second.
pub(crate) fn has_cycle<Buffer: Copy + Ord>(mut waits: BTreeSet<(Buffer, Buffer)>) -> bool {
    // A wait for a buffer that itself waits for nothing will end. Remove those until only cycles keep any left.
    loop {
        let count = waits.len();
        let waiting = BTreeSet::from_iter(waits.iter().map(|&(buffer, _)| buffer));
        waits.retain(|(_, awaited)| waiting.contains(awaited));
        if waits.len() == count {
            return count > 0;
        }
    }
}

/// The end ports that links that are up connect to `start`, and `start` itself.
pub(crate) fn connected(fabric: &Simulator, start: PortRef) -> BTreeSet<PortRef> {
    let topology = fabric.topology();
    let mut found = BTreeSet::from([start]);
    let mut unexplored = vec![start];
    while let Some(port) = unexplored.pop() {
        let links = topology.links_of(port.node).filter(|&(own, _)| topology.end_port_of(own) == port);
        let live = links.filter(|&(own, _)| topology.port(own).info.state().is_up());
        for (_, far) in live {
            let far = topology.end_port_of(far);
            if found.insert(far) {
                unexplored.push(far);
            }
        }
    }
    found
}
