//! OpenSM's dump files.

use std::io;
use std::path::Path;

use weft_routing::dump;
use weft_sm::Snapshot;

use super::files::replace;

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
            let path = folder.join("opensm-ftree-ca-order.dump");
            replace(&path, false, |out| dump::ca_order(topology, &routes.shift_order, out))?;
        }
        if self == Self::All {
            replace(&folder.join("opensm-subnet.lst"), false, |out| dump::subnet_list(topology, *manager, out))?;
            replace(&folder.join("opensm-lid-matrix.dump"), false, |out| dump::lid_matrix(topology, out))?;
            replace(&folder.join("opensm-lfts.dump"), false, |out| dump::lfts(topology, tables, out))?;
            replace(&folder.join("opensm.mcfdbs"), false, |out| dump::multicast_fdbs(topology, multicast, out))?;
            replace(&folder.join("opensm.fdbs"), false, |out| dump::unicast_fdbs(topology, tables, out))?;
        }
        Ok(())
    }
}
