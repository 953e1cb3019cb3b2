//! The performance manager, free of clocks, threads and I/O. It reads every port's counters in rounds.
//!
//! ```text
//! manager    what a host program feeds: when a round is due, and what follows it
//! round      the agents that are still to be asked, and the window of MADs
//! visit      the questions to one agent, one at a time
//! reach      the LID, P_Key and SL that lead to an agent
//! report     what is known of each port
//! tally      one counter's total, through clears and saturation
//! onsets     the links that have begun to show errors
//! narration  the log's lines
//! ```

mod manager;
mod narration;
mod onsets;
mod reach;
mod report;
mod round;
mod tally;
mod visit;

pub use manager::PerformanceManager;
pub use report::{PortRecord, Report, Trouble};
pub use round::{LARGEST_WINDOW, window};
pub use tally::Tally;
