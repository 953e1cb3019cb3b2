//! The dumps that the engine `file` loads, and the warnings about all routing files.

mod lid_matrix;
#[allow(dead_code)]
#[path = "../engines/subnet.rs"]
mod subnet;
mod tables;
mod unknown_guids;

use subnet::Subnet;
use weft_fabric::Topology;

/// A subnet whose destinations have the GUIDs of their ports, as the dumps do.
fn named(topology: Topology, lmc: u8) -> Subnet {
    let mut subnet = Subnet::new(topology, lmc);
    for (destination, port) in subnet.destinations.iter_mut().zip(subnet.topology.end_ports()) {
        destination.guid = subnet.topology.port(port).guid;
    }
    subnet
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut text = Vec::new();
    write(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// Two ports trade their LIDs.
fn swap_lids(subnet: &mut Subnet, one: usize, other: usize) {
    let [one, other] = subnet.destinations.get_disjoint_mut([one, other]).unwrap();
    std::mem::swap(&mut one.lids, &mut other.lids);
}

/// The dump without its port GUIDs, as `dump_fts -n` prints it.
fn without_guids(dump: &str) -> String {
    dump.lines().flat_map(|line| [line.split('#').next().unwrap(), "\n"]).collect()
}
