//! Reads a topology in `ibnetdiscover`'s format.

use std::path::Path;

use weft_fabric::{NodeId, Topology, ibnetdiscover};

use crate::error::StateError;
use crate::store::read_at_most;

/// The demo fabric is a two-tier fat tree of switches with this many ports: 12 switches and 32 hosts.
pub const DEMO_RADIX: u8 = 8;

pub fn read_topology(path: &Path) -> Result<(Topology, Option<NodeId>), StateError> {
    let bytes =
        read_at_most(path, ibnetdiscover::MAX_FILE_SIZE as u64).map_err(|cause| StateError::file(path, cause))?;
    let parsed = ibnetdiscover::parse(&bytes).map_err(|cause| StateError::file(path, cause))?;
    Ok((parsed.topology, parsed.origin.map(|port| port.node)))
}
