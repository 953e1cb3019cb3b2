//! Measures how well a set of LFTs carries the traffic between HCA ports.

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;
use weft_fabric::{Lfts, PortRef, SwitchGraph};

use crate::channels::{Channels, PerChannel};
use crate::parallel::in_chunks;
use crate::search::column;
use crate::{Destination, DestinationKind, Problem};

/// Random pairings are drawn until they total this many flows. The error in the bandwidth is then about 0.002.
const FLOWS_SAMPLED: usize = 40_000;

/// Every HCA port counts, also those of aggregation nodes. Link rates are ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quality {
    /// The mean number of ISLs that a route crosses.
    pub mean_isls: f64,
    pub max_isls: usize,
    /// The routes on the busiest ISL, in one direction.
    pub busiest: u64,
    /// Effective bisection bandwidth, from 0 to 1: a flow's mean share of its busiest link, under random pairings.
    pub bandwidth: f64,
}

/// A route that does not reach its destination still adds load to the ISLs that it crosses.
pub fn measure(problem: &Problem, tables: &Lfts) -> Quality {
    let channels = Channels::new(problem.graph);
    let hcas = hcas(problem.destinations);
    let (loads, max_isls) = count_routes(&channels, tables, &hcas);
    let lids: usize = hcas.iter().map(|hca| hca.lids.lids().count()).sum();
    Quality {
        mean_isls: loads.values().sum::<u64>() as f64 / (lids * hcas.len().saturating_sub(1)).max(1) as f64,
        max_isls,
        busiest: loads.values().copied().max().unwrap_or(0),
        bandwidth: bandwidth(&channels, tables, hcas),
    }
}

/// The number of routes that leave by each end of each ISL.
pub fn loads(graph: &SwitchGraph, destinations: &[Destination], tables: &Lfts) -> BTreeMap<PortRef, u64> {
    let channels = Channels::new(graph);
    let (loads, _) = count_routes(&channels, tables, &hcas(destinations));
    let ends = graph.switches().flat_map(|switch| graph.isls(switch).iter().map(move |isl| (switch, isl.port)));
    ends.filter_map(|(at, port)| Some((graph.node(at).port(port), loads[channels.at_port(at, port)?]))).collect()
}

fn hcas(destinations: &[Destination]) -> Vec<&Destination> {
    let mut hcas = Vec::from_iter(destinations.iter().filter(|it| it.kind != DestinationKind::Switch));
    hcas.sort_by_key(|hca| (hca.guid, hca.lids));
    hcas
}

/// Returns the number of routes on each channel, and the most ISLs that a route crosses.
fn count_routes(channels: &Channels, tables: &Lfts, hcas: &[&Destination]) -> (PerChannel<u64>, usize) {
    let mut senders = vec![0; channels.switch_count()];
    for hca in hcas {
        senders[hca.switch.index()] += 1;
    }
    let sources = Vec::from_iter(channels.switches().filter(|from| senders[from.index()] > 0));
    let mut lids = Vec::from_iter(hcas.iter().flat_map(|hca| hca.lids.lids()).filter(|&lid| lid <= tables.top()));
    lids.sort_unstable();
    let chunks = in_chunks(&lids, channels.switch_count(), |lids| {
        let mut loads = channels.each(0_u64);
        let mut max_isls = 0;
        for &lid in lids {
            let egresses = column::egresses(tables, channels, lid);
            for from in &sources {
                let route = std::iter::successors(egresses[from.index()], |&on| egresses[channels.to[on].index()]);
                let mut crossed = 0;
                for channel in route.take(egresses.len()) {
                    loads[channel] += senders[from.index()];
                    crossed += 1;
                }
                max_isls = max_isls.max(crossed);
            }
        }
        (loads, max_isls)
    });
    let loads = channels.all().map(|channel| chunks.iter().map(|(loads, _)| loads[channel]).sum()).collect();
    (loads, chunks.iter().map(|&(_, max_isls)| max_isls).max().unwrap_or(0))
}

fn bandwidth(channels: &Channels, tables: &Lfts, mut hcas: Vec<&Destination>) -> f64 {
    let pairs = hcas.len() / 2;
    if pairs == 0 {
        return 1.0;
    }
    let mut random = Pcg64Mcg::seed_from_u64(1);
    let mut flows = channels.each(0_u32);
    let mut shares = 0.0;
    let pairings = FLOWS_SAMPLED.div_ceil(pairs);
    for _ in 0..pairings {
        hcas.shuffle(&mut random);
        let routes = hcas.chunks_exact(2).map(|pair| channels.walk(tables, pair[0].switch, pair[1].lids.base()));
        flows.fill(0);
        for channel in routes.clone().flatten() {
            flows[channel] += 1;
        }
        let sharers = routes.map(|route| route.map(|channel| flows[channel]).max().unwrap_or(1));
        shares += sharers.map(|sharers| 1.0 / f64::from(sharers)).sum::<f64>();
    }
    shares / (pairings * pairs) as f64
}
