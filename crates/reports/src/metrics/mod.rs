//! The metrics, for `weft metrics` and the HTTP endpoint. `docs/metrics.md` lists them, and a test keeps it true.

mod manager;
mod ports;

use weft_api::exposition::Exposition;

use crate::status::Figures;

/// Each declares all its metrics in every role, and leaves out the samples that it does not know.
const SOURCES: &[fn(&Figures, &mut Exposition)] =
    &[manager::of_role, manager::of_subnet, manager::of_sweeps, manager::of_traffic, ports::of_counters];

pub fn collect(figures: &Figures) -> Exposition {
    let mut exposition = Exposition::default();
    for source in SOURCES {
        source(figures, &mut exposition);
    }
    exposition
}
