//! OpenSM's dump files.

use std::io::{self, Write};
use std::path::Path;

use weft_fabric::Topology;
use weft_mad::Lid;
use weft_routing::dump;
use weft_sm::Snapshot;

use super::files::{Readers, renew};

/// Which files follow each sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dumps {
    /// Job launchers read it, so it does not depend on the log mask.
    ShiftOrder,
    All,
}

/// As much of a snapshot as its files need. Whatever waits here, the sweep has to copy before it can change it.
pub(super) enum Subject {
    ShiftOrder(Topology, Vec<Lid>),
    All(Box<Snapshot>),
}

impl Dumps {
    pub(super) fn subject(self, snapshot: Snapshot) -> Option<Subject> {
        match self {
            Self::All => Some(Subject::All(snapshot.into())),
            Self::ShiftOrder if snapshot.routes.shift_order.is_empty() => None,
            Self::ShiftOrder => Some(Subject::ShiftOrder(snapshot.topology, snapshot.routes.shift_order.clone())),
        }
    }
}

impl Subject {
    /// Only the files that differ are touched.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let (topology, order) = match self {
            Self::ShiftOrder(topology, order) => (topology, order),
            Self::All(snapshot) => (&snapshot.topology, &snapshot.routes.shift_order),
        };
        if !order.is_empty() {
            write(folder, "opensm-ftree-ca-order.dump", |out| dump::ca_order(topology, order, out))?;
        }
        if let Self::All(snapshot) = self {
            let Snapshot { tables, multicast, manager, .. } = &**snapshot;
            write(folder, "opensm-subnet.lst", |out| dump::subnet_list(topology, *manager, out))?;
            write(folder, "opensm-lid-matrix.dump", |out| dump::lid_matrix(topology, out))?;
            write(folder, "opensm-lfts.dump", |out| dump::lfts(topology, tables, out))?;
            write(folder, "opensm.mcfdbs", |out| dump::multicast_fdbs(topology, multicast, out))?;
            write(folder, "opensm.fdbs", |out| dump::unicast_fdbs(topology, tables, out))?;
        }
        Ok(())
    }
}

fn write(folder: &Path, name: &str, dump: impl Fn(&mut &mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    renew(&folder.join(name), Readers::All, false, |mut out| dump(&mut out))
}
