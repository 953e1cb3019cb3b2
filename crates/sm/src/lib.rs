//! The subnet manager's logic, free of clocks, threads and I/O.
//!
//! [`Control`] is a state machine that a [`Runtime`] feeds with MADs and time. [`manage`] is the sweep: a future that
//! talks to `Control` through the same runtime. The daemon and the simulated tests differ only in their runtime.

mod configuration;
mod control;
mod dispatch;
pub mod drains;
pub mod fabric_policy;
pub mod forecast;
pub mod keys;
pub mod lids;
pub mod replica;
mod routing_verdict;
mod runtime;
mod state_file;
mod sweep;
pub mod sweep_query;
mod sweep_triggers;
pub mod tenants;
mod traps;

pub use configuration::{Configuration, Origin};
pub use control::{
    Control, Health, OtherSm, Overview, Phase, PortFault, STALL, SmPort, SmStatus, Statistics, SweepDepth,
    SweepHistory, SweepRecord, SweepTally,
};
pub use routing_verdict::{RerouteRefusal, Risk, RoutingVerdict};
pub use runtime::{JobFuture, Runtime};
pub use sweep::{RunMode, manage};
pub use sweep_triggers::SweepRequest;
