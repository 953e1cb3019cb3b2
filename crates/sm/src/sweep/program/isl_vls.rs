//! How many lanes routing can count on.

use weft_fabric::PortRef;
use weft_mad::{CapabilityMask, VirtualLanes};
use weft_routing::MAX_LANES;

use super::port_info::link_sizes;
use crate::Configuration;
use crate::sweep::model::Known;
use crate::sweep::change_tracking::Watch;

/// The fewest on the trunks of each switch.
#[derive(Debug, Default)]
pub struct TrunkLanes(Watch<u8>);

impl TrunkLanes {
    /// How many every trunk has. One whose parameters are still to be written counts once they are.
    pub fn fewest(&mut self, known: &Known) -> u8 {
        let lanes = |port| usable_lanes(known, port);
        if known.unconfigured.iter().any(|&port| known.is_trunk(port)) {
            let configured = trunks(known).map(|(port, _)| port).filter(|port| !known.unconfigured.contains(port));
            return configured.map(lanes).min().unwrap_or(MAX_LANES);
        }
        self.0.refresh(&known.topology, (), |end_port| {
            let ports = known.topology.links_of(end_port.node).map(|(port, _)| port);
            ports.filter(|&port| known.is_trunk(port)).map(lanes).min()
        });
        self.0.facts().copied().min().unwrap_or(MAX_LANES)
    }
}

/// How many every trunk will have, if each takes its parameters.
pub fn expected_trunk_lanes(known: &Known, configuration: &Configuration) -> u8 {
    let lanes = |(port, _)| usable_of(known, port, link_sizes(known, port, configuration).1);
    trunks(known).map(lanes).min().unwrap_or(MAX_LANES)
}

/// The operational lanes that a level can be mapped to, and that the arbitration table has room for.
pub fn usable_lanes(known: &Known, port: PortRef) -> u8 {
    usable_of(known, port, known.info(port).operational_vls())
}

pub fn can_map(known: &Known, port: PortRef) -> bool {
    known.info(known.topology.end_port_of(port)).capabilities().contains(CapabilityMask::SL_MAPPING)
}

fn usable_of(known: &Known, port: PortRef, operational: VirtualLanes) -> u8 {
    let served = Some(known.info(port).vl_arbitration_low_cap()).filter(|&entries| entries > 0).unwrap_or(MAX_LANES);
    // An adapter that cannot map chooses among all its lanes by itself, so all must be served.
    if known.is_trunk(port) && !can_map(known, port) { 1 } else { operational.count().min(MAX_LANES).min(served) }
}

fn trunks(known: &Known) -> impl Iterator<Item = (PortRef, PortRef)> {
    let links = known.topology.switches().flat_map(|(id, _)| known.topology.links_of(id));
    links.filter(|&(_, far)| known.is_switch(far))
}
