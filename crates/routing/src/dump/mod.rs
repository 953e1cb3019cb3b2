//! OpenSM's dump files, which `ibdmchk`, the engine `file` and job launchers read.

mod ca_order;
mod lfts;
mod lid_matrix;
mod multicast_fdbs;
mod subnet_list;
mod unicast_fdbs;

pub use ca_order::ca_order;
pub use lfts::lfts;
pub use lid_matrix::lid_matrix;
pub use multicast_fdbs::multicast_fdbs;
pub use subnet_list::subnet_list;
pub use unicast_fdbs::unicast_fdbs;
use weft_fabric::{Endpoint, Topology};
use weft_mad::Lid;

/// The endpoint that has each LID up to `top`.
fn endpoints_by_lid(topology: &Topology, top: Lid) -> Vec<Option<Endpoint<'_>>> {
    let mut endpoints = vec![None; top.index() + 1];
    for endpoint in topology.endpoints().filter(Endpoint::owns_lids) {
        let lids = endpoint.lids.into_iter().flat_map(|range| range.lids());
        for lid in lids.filter(|&lid| lid <= top) {
            endpoints[lid.index()] = Some(endpoint);
        }
    }
    endpoints
}
