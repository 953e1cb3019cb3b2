//! The metrics, for `weft metrics` and the HTTP endpoint. `docs/metrics.md` lists them, and a test keeps it true.

mod endpoint;
mod exposition;
mod manager;
mod ports;

pub use endpoint::MetricsEndpoint;
pub use exposition::Exposition;

use super::figures::Figures;
use crate::daemon::View;

/// Each declares all its metrics in every role, and leaves out the samples that it does not know.
const SOURCES: &[fn(&Figures, &mut Exposition)] =
    &[manager::of_role, manager::of_subnet, manager::of_sweeps, manager::of_traffic, ports::of_counters];

/// Runs on the client's own thread.
pub fn collect(view: View) -> Exposition {
    let (figures, mut exposition) = (Figures::take(view), Exposition::default());
    SOURCES.iter().for_each(|source| source(&figures, &mut exposition));
    exposition
}
