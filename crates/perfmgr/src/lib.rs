//! The performance manager, free of clocks, threads and I/O. It reads every port's counters in rounds, from the
//! performance management agent (PMA) of each switch and HCA port.
//!
//! ```text
//! scheduler        the entry point: starts each round, and publishes its report
//! round            one round: the PMAs still to be read, and the window of outstanding MADs
//! pma_reader       reads and clears the counters of one PMA
//! pma_address      the LID, P_Key and SL that lead to a PMA
//! report           the counters of each port, and the faults of each PMA
//! counter_total    one counter's total, across clears and saturation
//! port_health      judges the counters against thresholds
//! log              the log lines
//! ```

mod counter_total;
mod log;
mod pma_address;
mod pma_reader;
mod port_health;
mod report;
mod round;
mod scheduler;

pub use counter_total::CounterTotal;
pub use port_health::{Excess, PortHealth, Symptom};
pub use report::{CounterReport, PmaFault, PortRecord};
pub use round::{LARGEST_WINDOW, window};
pub use scheduler::PerformanceManager;
