//! OpenSM's dump files.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use weft_routing::dump;
use weft_sm::Snapshot;

use super::files::{Readers, replace};

/// Which files follow each sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dumps {
    /// Job launchers read it, so it does not depend on the log mask.
    ShiftOrder,
    All,
}

impl Dumps {
    pub(super) fn has_any_for(self, snapshot: &Snapshot) -> bool {
        self == Self::All || !snapshot.routes.shift_order.is_empty()
    }

    pub(super) fn write(self, folder: &Path, snapshot: &Snapshot) -> io::Result<()> {
        let Snapshot { topology, tables, multicast, routes, manager, .. } = snapshot;
        if !routes.shift_order.is_empty() {
            write(folder, "opensm-ftree-ca-order.dump", |out| dump::ca_order(topology, &routes.shift_order, out))?;
        }
        if self == Self::All {
            write(folder, "opensm-subnet.lst", |out| dump::subnet_list(topology, *manager, out))?;
            write(folder, "opensm-lid-matrix.dump", |out| dump::lid_matrix(topology, out))?;
            write(folder, "opensm-lfts.dump", |out| dump::lfts(topology, tables, out))?;
            write(folder, "opensm.mcfdbs", |out| dump::multicast_fdbs(topology, multicast, out))?;
            write(folder, "opensm.fdbs", |out| dump::unicast_fdbs(topology, tables, out))?;
        }
        Ok(())
    }
}

fn write(folder: &Path, name: &str, dump: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> io::Result<()> {
    replace(&folder.join(name), Readers::All, false, dump)
}
