//! `opensm-ftree-ca-order.dump`: the order in which to give MPI ranks to the HCA ports of a fat tree.

use std::io::{self, Write};

use weft_fabric::Topology;
use weft_mad::Lid;

use super::endpoints_by_lid;

/// A LID that no port has becomes a placeholder, so that the ports after it keep their ranks.
pub fn ca_order(topology: &Topology, order: &[Lid], out: &mut impl Write) -> io::Result<()> {
    let endpoints = endpoints_by_lid(topology, Lid::MAX_UNICAST);
    for lid in order {
        match endpoints.get(lid.index()).copied().flatten() {
            Some(it) => writeln!(out, "{:#06x}\t{}", lid.0, topology.node(it.port.node).name())?,
            None => writeln!(out, "0xFFFF\tDUMMY")?,
        }
    }
    Ok(())
}
