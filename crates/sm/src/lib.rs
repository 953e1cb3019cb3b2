//! The subnet manager's logic, free of clocks, threads and I/O.
//!
//! [`Control`] is a state machine that a host feeds with datagrams and time. [`manage`] is the sweep: a future that
//! talks to `Control` through the same [`Host`]. The daemon and the simulated tests differ only in their host.

mod agenda;
mod configuration;
mod control;
mod dispatch;
pub mod fabric_policy;
pub mod forecast;
mod host;
pub mod inquiry;
pub mod kept_out;
pub mod keys;
pub mod lids;
mod state_file;
mod sweep;
mod traps;

pub use agenda::Order;
pub use configuration::{Configuration, Origin};
pub use control::{
    Control, Depth, Health, Journal, ManagerPort, OtherManager, Overview, Phase, PortFault, RoutingVerdict, STALL,
    Standing, Statistics, SweepRecord, Tally,
};
pub use host::Host;
pub use sweep::{Duty, manage};
