//! A strict simulated InfiniBand fabric: it refuses what a kernel or a switch would refuse.
//!
//! ```text
//! serve      the simulator on the real clock, behind a socket
//! live       the simulator on the real clock, as a `Transport`
//! simulator  virtual time, faults and staged events; carries packets between the layers below
//! kernel     what ib_umad does on a host: descriptors, agents, transactions, RMPP
//! sma        each node's subnet management agent
//! pma        each node's performance management agent
//! hardware   nodes, links and tables, and where a packet ends up
//! judge      whether a manager has done its job
//! ```
//!
//! Only `serve` and `live` read a clock, so a seed replays a run exactly.

mod agenda;
mod counters;
mod faults;
mod hardware;
mod judge;
mod kernel;
mod live;
mod packet;
mod pma;
pub mod serve;
mod simulator;
mod sma;

pub use counters::Counters;
pub use faults::{Behaviour, Delivery, Faults, Verdict};
pub use kernel::{AgentId, Descriptor, KernelError, MAX_MESSAGE_SIZE, Record, Registration, Rmpp};
pub use live::LiveFabric;
pub use pma::{AgentFault, PerformanceAgent};
pub use simulator::Simulator;
