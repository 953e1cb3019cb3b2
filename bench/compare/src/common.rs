//! Replaces `tests/common`, with a timeout long enough for a large fabric and polls fine enough for timing.

#[path = "../../../tests/common/fabric.rs"]
mod fabric;
#[path = "../../../tests/common/log.rs"]
mod log;
#[path = "../../../tests/common/process.rs"]
mod process;
#[path = "../../../tests/common/sandbox.rs"]
mod sandbox;
#[path = "../../../tests/common/topology.rs"]
pub(crate) mod topology;

use std::time::{Duration, Instant};

pub(crate) use fabric::{Sm, TestFabric};
pub(crate) use log::Log;
pub(crate) use process::{Finished, Process};
pub(crate) use sandbox::Sandbox;

pub(crate) const WEFTSM: &str = "weftsm";
pub(crate) const WEFT: &str = "weft";

const TIMEOUT: Duration = Duration::from_secs(1800);
const SHORTEST_PAUSE: Duration = Duration::from_micros(500);

/// Polls until `probe` gives something. The pauses are 0.2% of the wait so far, to leave the cores to what is measured.
pub(crate) fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match (probe(), start.elapsed()) {
            (None, waited) if waited < TIMEOUT => std::thread::sleep(SHORTEST_PAUSE.max(waited / 500)),
            (found, _) => return found,
        }
    }
}
