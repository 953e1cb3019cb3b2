//! Counts the VLs that routing can rely on for every ISL.

use std::collections::BTreeSet;

use weft_fabric::PortRef;
use weft_mad::{CapabilityMask, VlCount};
use weft_routing::MAX_VLS;

use super::port_info::link_sizes;
use crate::Configuration;
use crate::sweep::change_tracking::EndpointCache;
use crate::sweep::model::SubnetModel;

/// For each switch, the lowest VL count among its ISLs.
#[derive(Clone, Debug, Default)]
pub(crate) struct IslVls(EndpointCache<u8>);

impl IslVls {
    /// The number of VLs that every ISL has. An ISL does not count while it is among the `unwritten`
    /// ports, whose PortInfo is still to be written.
    pub(crate) fn fewest(&mut self, model: &SubnetModel, unwritten: &BTreeSet<PortRef>) -> u8 {
        let vl_count = |port| usable_vls(model, port);
        if unwritten.iter().any(|&port| model.topology().is_isl(port) && model.is_managed(port)) {
            let configured = isls(model).map(|(port, _)| port).filter(|port| !unwritten.contains(port));
            return configured.map(vl_count).min().unwrap_or(MAX_VLS);
        }
        self.0.refresh(model.topology(), (), |endpoint| {
            let ports = model.topology().links_of(endpoint.port.node).map(|(port, _)| port);
            ports.filter(|&port| model.topology().is_isl(port)).map(vl_count).min()
        });
        self.0.values().copied().min().unwrap_or(MAX_VLS)
    }
}

/// The number of VLs that every ISL will have, if each port accepts its PortInfo.
pub(crate) fn expected_isl_vls(model: &SubnetModel, configuration: &Configuration) -> u8 {
    let vl_count = |(port, _)| usable_of(model, port, link_sizes(model, port, configuration).1);
    isls(model).map(vl_count).min().unwrap_or(MAX_VLS)
}

/// The number of operational VLs that an SL can be mapped to, and that the arbitration table has room for.
pub(crate) fn usable_vls(model: &SubnetModel, port: PortRef) -> u8 {
    usable_of(model, port, model.info(port).operational_vls())
}

pub(crate) fn has_sl_mapping(model: &SubnetModel, port: PortRef) -> bool {
    model.info(model.topology().end_port_of(port)).capabilities().contains(CapabilityMask::SL_MAPPING)
}

fn usable_of(model: &SubnetModel, port: PortRef, operational: VlCount) -> u8 {
    let served = Some(model.info(port).vl_arbitration_low_cap()).filter(|&entries| entries > 0).unwrap_or(MAX_VLS);
    // An HCA without SL mapping chooses among all its VLs by itself, so all of them must be served.
    if model.topology().is_isl(port) && !has_sl_mapping(model, port) {
        1
    } else {
        operational.count().min(MAX_VLS).min(served)
    }
}

fn isls(model: &SubnetModel) -> impl Iterator<Item = (PortRef, PortRef)> {
    let links = model.topology().switches().flat_map(|(id, _)| model.topology().links_of(id));
    links.filter(|&(_, far)| model.is_switch(far))
}
