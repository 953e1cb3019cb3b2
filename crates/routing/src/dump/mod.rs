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
use weft_fabric::{PortRef, Topology};
use weft_mad::Lid;

/// The end port that has each LID up to `top`.
fn ports_by_lid(topology: &Topology, top: Lid) -> Vec<Option<PortRef>> {
    let mut ports = vec![None; top.index() + 1];
    for port in topology.end_ports() {
        let lids = topology.port(port).info.lids().into_iter().flat_map(|range| range.lids());
        for lid in lids.filter(|&lid| lid <= top) {
            ports[lid.index()] = Some(port);
        }
    }
    ports
}
