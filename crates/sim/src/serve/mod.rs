//! The simulator on the real clock and behind a Unix socket, for programs that use the preload library.
//!
//! ```text
//! server      one thread that waits for sockets and for the simulator's next event, and never for a client
//! listener    the socket and the folder beside it
//! peer        one connection and its buffers
//! devices     open umad and issm files
//! raw_device  the driver of a raw HCA, in a real kernel
//! abi         the structures of ib_umad
//! sysfs       each host's /sys/class/infiniband, as real files
//! command     the operator's commands, helped by `names`, `show` and `vports`
//! client      the operator's end
//! ```

mod abi;
mod client;
mod command;
mod devices;
mod error;
mod listener;
mod names;
mod peer;
mod raw_device;
mod server;
mod show;
mod sysfs;
mod vports;

pub use client::Client;
pub use command::FaultCommand;
pub use error::ServeError;
pub use listener::SocketPath;
pub use server::Server;
use weft_mad::Guid;
use weft_mad::transport::LocalPort;
use weft_sim_protocol::Host;

use crate::Simulator;

/// The ports that a program on `host` sees. A port's index is the N of its `umadN` and `issmN`.
fn visible_ports(simulator: &Simulator, host: Host) -> Vec<(weft_fabric::PortRef, LocalPort)> {
    let Some(node) = simulator.topology().find(Guid(host.node_guid)) else { return Vec::new() };
    let is_visible = |port: &LocalPort| host.only_port.is_none_or(|only| only == port.number.0);
    simulator.local_ports(node).into_iter().filter(is_visible).map(|port| (node.port(port.number), port)).collect()
}
