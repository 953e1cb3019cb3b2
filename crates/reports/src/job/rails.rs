//! Groups a job's ports into rails.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use weft_api::commands::job::Rail;
use weft_api::finding::{Finding, FindingKind};
use weft_fabric::{PortRef, Topology};
use weft_mad::LinkRate;
use weft_text::{listed, natural_key};

use crate::naming::Names;
use crate::naming::hosts::rail_of;

/// Only the largest rails count, since each costs a pass over the routes. No real host has more HCAs.
const MAX_RAILS: usize = 32;
const NAMES_LISTED: usize = 2;

pub(super) struct Rails<'a> {
    hosts: Vec<&'a str>,
    /// Each rail's name, and its ports that have a link, each with its host.
    rails: Vec<(String, BTreeMap<PortRef, &'a str>)>,
}

impl<'a> Rails<'a> {
    /// Hosts with one port each are all on one rail, whatever their HCAs are called.
    pub(super) fn new(whole: &Topology, present: &Topology, hosts: &[(&'a str, &BTreeSet<PortRef>)]) -> Self {
        let mut by_name: BTreeMap<String, BTreeMap<PortRef, &str>> = BTreeMap::new();
        for (host, port) in hosts.iter().flat_map(|&(host, ports)| ports.iter().map(move |&port| (host, port))) {
            let has_link = present.get(port.node).is_some() && present.peer(port).is_some();
            by_name.entry(rail_of(whole, port)).or_default().extend(has_link.then_some((port, host)));
        }
        let mut rails = Vec::from_iter(by_name);
        if hosts.iter().all(|(_, ports)| ports.len() <= 1) {
            let (names, ports): (Vec<_>, Vec<_>) = rails.into_iter().unzip();
            rails = vec![(listed(&names, NAMES_LISTED), ports.into_iter().flatten().collect())];
        }
        rails.sort_by_key(|(_, ports)| Reverse(ports.len()));
        rails.truncate(MAX_RAILS);
        rails.sort_by_cached_key(|(name, _)| natural_key(name));
        Self { hosts: hosts.iter().map(|&(host, _)| host).collect(), rails }
    }

    pub(super) fn ports(&self) -> impl Iterator<Item = impl Iterator<Item = PortRef>> {
        self.rails.iter().map(|(_, ports)| ports.keys().copied())
    }

    pub(super) fn describe(&self, names: &Names<'_>) -> Vec<Rail> {
        let topology = names.topology;
        let describe = |(name, ports): &(String, BTreeMap<PortRef, &str>)| {
            let peers = BTreeSet::from_iter(ports.keys().filter_map(|&port| Some(topology.peer(port)?.node)));
            let mut switches = Vec::from_iter(peers.into_iter().filter(|&id| topology.node(id).is_switch()));
            names.sort(&mut switches);
            let linked = BTreeSet::from_iter(ports.values());
            Rail {
                name: name.clone(),
                port_count: ports.len(),
                switches: switches.into_iter().map(|id| names.node(id)).collect(),
                rates: rates(topology, ports).iter().map(ToString::to_string).collect(),
                lacking_hosts: self
                    .hosts
                    .iter()
                    .filter(|host| !linked.contains(host))
                    .map(ToString::to_string)
                    .collect(),
            }
        };
        self.rails.iter().map(describe).collect()
    }

    /// An older HCA is no fault of the fabric, but it slows a job. Omits the ports that `known` reports as slow.
    pub(super) fn slow_ports(&self, names: &Names<'_>, known: &[Finding]) -> Vec<Finding> {
        let topology = names.topology;
        let of_rates = known.iter().filter(|it| matches!(it.kind, FindingKind::SlowLink | FindingKind::NarrowLink));
        let reported = BTreeSet::from_iter(of_rates.flat_map(|it| &it.ports).filter_map(|it| it.key().find(topology)));
        let mut findings = Vec::new();
        for (_, ports) in &self.rails {
            let Some(&usual) = rates(topology, ports).first() else { continue };
            for &port in ports.keys().filter(|port| !reported.contains(port)) {
                let rate = topology.rate(port);
                let Some(far) = topology.peer(port).filter(|_| rate.megabits() < usual.megabits()) else { continue };
                let ends = [far, port].map(|end| names.port(end));
                let message = format!("{} <-> {} runs at {rate}, and most of its rail at {usual}", ends[0], ends[1]);
                findings.push(FindingKind::SlowLink.warning(message, ends));
            }
        }
        findings
    }
}

/// The most common first, and among equally common ones the fastest.
fn rates(topology: &Topology, ports: &BTreeMap<PortRef, &str>) -> Vec<LinkRate> {
    let mut counts: BTreeMap<String, (usize, LinkRate)> = BTreeMap::new();
    for rate in ports.keys().map(|&port| topology.rate(port)) {
        counts.entry(rate.to_string()).or_insert((0, rate)).0 += 1;
    }
    let mut counts = Vec::from_iter(counts.into_values());
    counts.sort_by_key(|&(count, rate)| Reverse((count, rate.megabits())));
    counts.into_iter().map(|(_, rate)| rate).collect()
}
