//! A strict simulated InfiniBand fabric: it refuses what a kernel or a switch would refuse.
//!
//! ```text
//! serve       the simulator on the real clock, behind a socket
//! live        the simulator on the real clock, as a `Transport`
//! simulator   virtual time and injected faults; carries packets between the layers below
//! checker     whether an SM has brought the subnet up
//! kernel      what ib_umad does on a host: descriptors, MAD agents, transactions, RMPP
//! sma         each node's subnet management agent (SMA)
//! pma         each node's performance management agent (PMA)
//! raw_frames  what a raw HCA exchanges with the driver of a real kernel, which then replaces `kernel`
//! hardware    nodes, links and tables, and packet forwarding
//! ```
//!
//! Only `serve` and `live` read a clock, so a seed replays a run exactly.

mod checker;
mod counters;
mod events;
mod faults;
mod hardware;
mod ids;
mod kernel;
mod live;
mod packet;
mod pma;
mod raw_frames;
pub mod serve;
mod simulator;
mod sma;
mod vports;

pub use counters::Counters;
pub use faults::{Behaviour, Delivery, Faults, PmaConfig, PmaFault, Verdict};
pub use ids::{AgentId, Descriptor};
pub use kernel::{KernelError, MAX_MESSAGE_SIZE, Registration, Rmpp, UmadRecord};
pub use live::LiveFabric;
pub use simulator::{ExecutedSmp, Simulator};
pub use vports::{
    MAX_VPORT_CAP, VPortConfig, VPortError, VPortLid, VPortQuirk, VPortRef, VPortStatus, VirtualizationSets,
};
