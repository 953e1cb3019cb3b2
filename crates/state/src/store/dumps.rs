//! OpenSM's dump files.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use weft_fabric::Topology;
use weft_mad::Lid;
use weft_routing::dump;
use weft_subnet::Snapshot;

use super::files::{Readers, replace_if_changed};
use crate::inputs;

/// Which dump files are written after each sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dumps {
    /// Only `opensm-ftree-ca-order.dump`. Job launchers read it, so it is written whatever the log mask.
    ShiftOrder,
    All,
}

/// Only as much of a snapshot as the files need, because the sweep must copy whatever is still shared before a change.
pub(super) enum DumpInput {
    ShiftOrder(Topology, Vec<Lid>),
    All(Arc<Snapshot>),
}

impl Dumps {
    pub(super) fn input(self, snapshot: Arc<Snapshot>) -> Option<DumpInput> {
        match self {
            Self::All => Some(DumpInput::All(snapshot)),
            Self::ShiftOrder if snapshot.routes.shift_order.is_empty() => None,
            Self::ShiftOrder => {
                Some(DumpInput::ShiftOrder(snapshot.topology.clone(), snapshot.routes.shift_order.clone()))
            }
        }
    }
}

type Dump<'a> = &'a dyn Fn(&mut &mut dyn Write) -> io::Result<()>;

impl DumpInput {
    /// Rewrites only the files that differ. A file that routing reads, as with `-U`, is left alone and reported as an
    /// error.
    pub(super) fn write(&self, folder: &Path) -> io::Result<()> {
        let (topology, order, routing_inputs) = match self {
            Self::ShiftOrder(topology, order) => (topology, order, &[][..]),
            Self::All(snapshot) => (&snapshot.topology, &snapshot.routes.shift_order, &snapshot.policy.found_files[..]),
        };
        let mut refusal = None;
        let mut write = |name: &str, dump: Dump<'_>| {
            let path = folder.join(name);
            if let Err(cause) = inputs::check_output(&path, routing_inputs) {
                refusal = Some(io::Error::other(cause));
                return Ok(());
            }
            replace_if_changed(&path, Readers::All, false, |mut out| dump(&mut out))
        };
        if !order.is_empty() {
            write("opensm-ftree-ca-order.dump", &|out| dump::ca_order(topology, order, out))?;
        }
        if let Self::All(snapshot) = self {
            let Snapshot { lfts: tables, mfts: multicast, sm_port: manager, .. } = &**snapshot;
            write("opensm-subnet.lst", &|out| dump::subnet_list(topology, *manager, out))?;
            write("opensm-lid-matrix.dump", &|out| dump::lid_matrix(topology, out))?;
            write("opensm-lfts.dump", &|out| dump::lfts(topology, tables, out))?;
            write("opensm.mcfdbs", &|out| dump::multicast_fdbs(topology, multicast, out))?;
            write("opensm.fdbs", &|out| dump::unicast_fdbs(topology, tables, out))?;
        }
        refusal.map_or(Ok(()), Err)
    }
}
