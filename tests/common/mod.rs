//! The harness that `tests/programs` and `tests/threaded` share.
//!
//! Tests run at the same time, as threads of one process or as processes of their own. Each test therefore has its own
//! [`Sandbox`] and its own simulator, and lets the kernel pick any TCP port.
//!
//! `bench/compare` includes `fabric`, `log`, `process`, `sandbox` and `topology` with its own version of this file.

mod background;
pub(crate) mod console_client;
mod fabric;
pub(crate) mod json;
mod log;
mod process;
mod sandbox;
pub(crate) mod tools;
pub(crate) mod topology;

use std::time::{Duration, Instant};

pub(crate) use background::Background;
pub(crate) use fabric::{Sm, SmProcess, TestFabric};
pub(crate) use log::Log;
pub(crate) use process::{Finished, Process};
pub(crate) use sandbox::{Sandbox, start_weft_at};

pub(crate) const WEFTSM: &str = env!("CARGO_BIN_EXE_weftsm");
pub(crate) const WEFT: &str = env!("CARGO_BIN_EXE_weft");
pub(crate) const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Turns a hang into a failure. No ordinary wait comes near this, even on a busy machine.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(90);
const SHORTEST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

/// Polls until `probe` gives a value. Returns `None` after [`TIMEOUT`].
pub(crate) fn eventually<T>(probe: impl FnMut() -> Option<T>) -> Option<T> {
    eventually_within(TIMEOUT, probe)
}

/// The pauses grow with the wait: a test reacts at once to a quick change, and a long wait costs little CPU.
pub(crate) fn eventually_within<T>(timeout: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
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
pub(crate) fn wait_until(what: &str, mut is_true: impl FnMut() -> bool) {
    let outcome = eventually(|| is_true().then_some(()));
    assert!(outcome.is_some(), "still waiting for {what}");
}
