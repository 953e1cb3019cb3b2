//! Assigns LIDs to a fabric that is routed offline.

use weft_fabric::{PortRef, SwitchGraph, Topology};
use weft_mad::{Lid, LidRange, Lmc};
use weft_routing::Destination;

#[derive(Clone, Copy)]
pub(crate) enum LidSource {
    File,
    Assigned,
}

/// Keeps the topology's LIDs if every port has its own, and every HCA has `lmc`.
pub(crate) fn destinations(
    topology: &Topology,
    graph: &SwitchGraph,
    lmc: Option<Lmc>,
) -> Result<(Vec<Destination>, LidSource), String> {
    let mut ports = Vec::from_iter(topology.end_ports());
    let is_switch = |port: &PortRef| topology.node(port.node).is_switch();
    // Switches come first, so that aligning the HCAs' LID ranges wastes no LIDs.
    ports.sort_by_key(|port| !is_switch(port));

    let found = ports.iter().map(|port| {
        topology.port(*port).info.lids().filter(|lids| is_switch(port) || lmc.is_none_or(|lmc| lids.lmc() == lmc))
    });
    let (lids, source) = match found.collect::<Option<Vec<_>>>().filter(|lids| are_distinct(lids)) {
        Some(lids) => (lids, LidSource::File),
        None => {
            let lmc = lmc.unwrap_or_default();
            let lids = assign(ports.iter().map(|port| if is_switch(port) { Lmc(0) } else { lmc }));
            let shortage = || format!("a subnet has too few LIDs for its {} ports at LMC {lmc}", ports.len());
            (lids.ok_or_else(shortage)?, LidSource::Assigned)
        }
    };
    let destinations = ports.iter().zip(lids).filter_map(|(&port, lids)| Destination::of(topology, graph, port, lids));
    let mut destinations = Vec::from_iter(destinations);
    destinations.sort_by_key(|destination| destination.lids);
    Ok((destinations, source))
}

fn are_distinct(lids: &[LidRange]) -> bool {
    let mut sorted = lids.to_vec();
    sorted.sort();
    sorted.is_sorted_by(|lower, higher| lower.last() < higher.base())
}

fn assign(lmcs: impl Iterator<Item = Lmc>) -> Option<Vec<LidRange>> {
    let mut last = Lid::UNASSIGNED;
    lmcs.map(|lmc| {
        LidRange::new(Lid((last.0 + 1).next_multiple_of(lmc.lid_count())), lmc).inspect(|lids| last = lids.last())
    })
    .collect()
}
