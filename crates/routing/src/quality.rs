//! How well a set of tables carries the traffic between adapters.

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;
use weft_fabric::{ForwardingTables, PortRef, SwitchGraph};

use crate::channels::{Channels, PerChannel};
use crate::{Destination, DestinationKind, Problem};

/// Pairings are drawn until they have this many flows, which gives the bandwidth to about 0.002.
const FLOWS_SAMPLED: usize = 40_000;

/// Every adapter counts, aggregation nodes too. Rates do not.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quality {
    /// The trunks that a route crosses.
    pub mean_trunks: f64,
    pub most_trunks: usize,
    /// The routes on the busiest trunk, in one direction.
    pub busiest: u64,
    /// Effective bisection bandwidth, from 0 to 1: a flow's mean share of its busiest link, under random pairings.
    pub bandwidth: f64,
}

/// A route that does not arrive counts as far as it goes.
pub fn measure(problem: &Problem, tables: &ForwardingTables) -> Quality {
    let channels = Channels::new(problem.graph);
    let adapters = adapters(problem.destinations);
    let (loads, most_trunks) = count_routes(&channels, tables, &adapters);
    let lids: usize = adapters.iter().map(|adapter| adapter.lids.lids().count()).sum();
    Quality {
        mean_trunks: loads.values().sum::<u64>() as f64 / (lids * adapters.len().saturating_sub(1)).max(1) as f64,
        most_trunks,
        busiest: loads.values().copied().max().unwrap_or(0),
        bandwidth: bandwidth(&channels, tables, adapters),
    }
}

/// The routes that leave by each end of each trunk.
pub fn loads(graph: &SwitchGraph, destinations: &[Destination], tables: &ForwardingTables) -> BTreeMap<PortRef, u64> {
    let channels = Channels::new(graph);
    let (loads, _) = count_routes(&channels, tables, &adapters(destinations));
    let ends = graph.switches().flat_map(|switch| graph.trunks(switch).iter().map(move |trunk| (switch, trunk.port)));
    ends.filter_map(|(at, port)| Some((graph.node(at).port(port), loads[channels.at_port(at, port)?]))).collect()
}

fn adapters(destinations: &[Destination]) -> Vec<&Destination> {
    let mut adapters = Vec::from_iter(destinations.iter().filter(|it| it.kind != DestinationKind::Switch));
    adapters.sort_by_key(|adapter| (adapter.guid, adapter.lids));
    adapters
}

/// On each channel. Also returns the most trunks that a route crosses.
fn count_routes(channels: &Channels, tables: &ForwardingTables, adapters: &[&Destination]) -> (PerChannel<u64>, usize) {
    let mut senders = vec![0; channels.switch_count()];
    adapters.iter().for_each(|adapter| senders[adapter.switch.index()] += 1);
    let (mut loads, mut most_trunks) = (channels.each(0_u64), 0);
    for lid in adapters.iter().flat_map(|adapter| adapter.lids.lids()) {
        for from in channels.switches().filter(|from| senders[from.index()] > 0) {
            let crossed = channels.walk(tables, from, lid).map(|channel| loads[channel] += senders[from.index()]);
            most_trunks = most_trunks.max(crossed.count());
        }
    }
    (loads, most_trunks)
}

fn bandwidth(channels: &Channels, tables: &ForwardingTables, mut adapters: Vec<&Destination>) -> f64 {
    let pairs = adapters.len() / 2;
    if pairs == 0 {
        return 1.0;
    }
    let (mut random, mut flows, mut shares) = (Pcg64Mcg::seed_from_u64(1), channels.each(0_u32), 0.0);
    let pairings = FLOWS_SAMPLED.div_ceil(pairs);
    for _ in 0..pairings {
        adapters.shuffle(&mut random);
        let routes = adapters.chunks_exact(2).map(|pair| channels.walk(tables, pair[0].switch, pair[1].lids.base()));
        flows.fill(0);
        routes.clone().flatten().for_each(|channel| flows[channel] += 1);
        let sharers = routes.map(|route| route.map(|channel| flows[channel]).max().unwrap_or(1));
        shares += sharers.map(|sharers| 1.0 / f64::from(sharers)).sum::<f64>();
    }
    shares / (pairings * pairs) as f64
}
