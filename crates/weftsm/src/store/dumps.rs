//! The dump files that `ibdmchk` reads.

use std::io;
use std::path::Path;

use weft_routing::dump;
use weft_sm::Snapshot;

use super::files::replace;

pub fn write(folder: &Path, snapshot: &Snapshot) -> io::Result<()> {
    let Snapshot { topology, tables, multicast, manager, .. } = snapshot;
    replace(&folder.join("opensm-subnet.lst"), false, |out| dump::subnet_list(topology, *manager, out))?;
    replace(&folder.join("opensm.mcfdbs"), false, |out| dump::multicast_fdbs(topology, multicast, out))?;
    replace(&folder.join("opensm.fdbs"), false, |out| dump::unicast_fdbs(topology, tables, out))
}
