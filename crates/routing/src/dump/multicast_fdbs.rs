//! `opensm.mcfdbs`: the MFTs.

use std::collections::BTreeMap;
use std::io::{self, Write};

use weft_fabric::{Mfts, Topology};

/// Writes the egress ports for each MLID, on each switch that has any.
pub fn multicast_fdbs(topology: &Topology, tables: &Mfts, out: &mut impl Write) -> io::Result<()> {
    let mut by_switch = BTreeMap::<_, Vec<_>>::new();
    for (mlid, tree) in tables.trees() {
        for (switch, _) in tree.iter() {
            by_switch.entry(switch).or_default().push((mlid, tree));
        }
    }
    for (switch, trees) in by_switch.into_iter().filter(|&(switch, _)| topology.find(switch).is_some()) {
        writeln!(out, "\nSwitch {switch}\nLID    : Out Port(s)")?;
        for (mlid, tree) in trees {
            write!(out, "0x{:04X} :", mlid.0)?;
            for port in tree.ports(switch).iter() {
                write!(out, " 0x{:03X} ", port.0)?;
            }
            writeln!(out)?;
        }
    }
    Ok(())
}
