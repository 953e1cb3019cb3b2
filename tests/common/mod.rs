//! The harness that `tests/programs` and `tests/threaded` share.
//!
//! Tests run at the same time, as threads of one process or as processes of their own. Each test therefore has its own
//! [`Sandbox`] and its own simulator, and lets the kernel pick any TCP port.
//!
//! `bench/compare` includes `fabric`, `log`, `process`, `sandbox` and `topology` with its own version of this file.

mod background;
pub mod console_client;
mod fabric;
pub mod json;
mod log;
mod process;
mod sandbox;
pub mod tools;
pub mod topology;

use std::time::{Duration, Instant};

pub use background::Background;
pub use fabric::{Sm, SmProcess, TestFabric};
pub use log::Log;
pub use process::{Finished, Process};
pub use sandbox::{Sandbox, start_weft_at};

pub const WEFTSM: &str = env!("CARGO_BIN_EXE_weftsm");
pub const WEFT: &str = env!("CARGO_BIN_EXE_weft");
pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Turns a hang into a failure. No ordinary wait comes near this, even on a busy machine.
pub const TIMEOUT: Duration = Duration::from_secs(90);
const SHORTEST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

/// Polls until `probe` gives a value. Returns `None` after [`TIMEOUT`].
pub fn eventually<T>(probe: impl FnMut() -> Option<T>) -> Option<T> {
    eventually_within(TIMEOUT, probe)
}

/// The pauses grow with the wait: a test reacts at once to a quick change, and a long wait costs little CPU.
pub fn eventually_within<T>(timeout: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < timeout {
        if let Some(found) = probe() {
            return Some(found);
        }
        std::thread::sleep((start.elapsed() / 50).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
    None
}

#[track_caller]
pub fn wait_until(what: &str, mut is_true: impl FnMut() -> bool) {
    let outcome = eventually(|| is_true().then_some(()));
    assert!(outcome.is_some(), "still waiting for {what}");
}
