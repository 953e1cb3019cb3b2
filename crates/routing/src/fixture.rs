//! Problems for the unit tests.

use rand::Rng;
use rand::seq::IteratorRandom;
use weft_fabric::{SwitchGraph, Topology};
use weft_mad::{Lid, LidRange, Lmc};

use crate::channels::Channels;
use crate::{Destination, Options, Problem, Progress, Rebalancing, Routes};

/// Gives the end ports LIDs in the order of their GUIDs, and omits the ports whose LIDs are `absent`.
pub(crate) fn with_problem<T>(topology: &Topology, absent: &[Lid], act: impl FnOnce(&Problem, &Channels) -> T) -> T {
    let graph = &SwitchGraph::new(topology);
    let ports = topology.end_ports().zip((1..).map(Lid)).filter(|(_, lid)| !absent.contains(lid));
    let destination = |(port, lid)| Destination::of(topology, graph, port, LidRange::new(lid, Lmc(0))?);
    let problem = Problem {
        graph,
        destinations: &Vec::from_iter(ports.filter_map(destination)),
        top: Lid(topology.end_ports().count() as u16),
        vl_count: 1,
        previous: &Routes::default(),
        options: &Options::default(),
        rebalancing: Rebalancing::Allowed,
        progress: &Progress::default(),
    };
    act(&problem, &Channels::new(graph))
}

/// A copy that sometimes lacks one ISL, or has one that leads elsewhere.
pub(crate) fn recabled(whole: &Topology, random: &mut impl Rng) -> Topology {
    let is_isl = |ends: &(_, _)| whole.end_port_of(ends.0) != ends.0 && whole.end_port_of(ends.1) != ends.1;
    let [one, other] = [(); 2].map(|()| whole.links().filter(is_isl).choose(random).expect("there are ISLs"));
    let mut topology = whole.clone();
    match random.random_range(0..4) {
        0 => _ = topology.disconnect(one.0),
        1 if one.0.node != other.1.node => topology.connect(one.0, other.1),
        _ => {}
    }
    topology
}
