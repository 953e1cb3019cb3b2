//! What the tests of the built program share: child processes, their logs, and waiting.

mod background;
mod log;
pub mod process;

use std::time::{Duration, Instant};

pub use background::Background;
pub use log::Log;
pub use process::Process;

pub const WEFTSM: &str = env!("CARGO_BIN_EXE_weftsm");
#[allow(dead_code, reason = "not every suite runs it")]
pub const WEFT: &str = env!("CARGO_BIN_EXE_weft");

/// Turns a hang into a failure. No test comes near it, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(90);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Polls until `probe` gives something. `None` if it never does.
pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(found) = probe() {
            return Some(found);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    None
}
