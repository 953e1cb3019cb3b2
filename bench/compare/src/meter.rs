//! What the kernel has counted for another process. Nothing here relies on what an SM reports about itself.

use std::time::{Duration, Instant};

use crate::common::{Process, eventually};

/// A MAD and its addresses, as ibsim reads them from a client.
const IBSIM_FRAME_BYTES: u64 = 288;
/// An SM is idle once it has sent nothing for this long, and has used less than `IDLE_LOAD` of a core.
const IDLE_TIME: Duration = Duration::from_secs(1);
const IDLE_LOAD: f64 = 0.02;

/// The CPU time of all threads. Unlike `/proc`, this clock counts nanoseconds and includes threads that have ended.
#[allow(unsafe_code)]
pub(crate) fn cpu_time(process: &Process) -> Duration {
    let mut clock = 0;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: each call writes only to the variable that it is given.
    let is_read = unsafe {
        libc::clock_getcpuclockid(process.pid().as_raw_pid(), &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    assert!(is_read, "the process has no CPU clock");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The share of one core that the process uses during the next `time`.
pub(crate) fn load(process: &Process, time: Duration) -> f64 {
    let start = Instant::now();
    let before = cpu_time(process);
    std::thread::sleep(time);
    (cpu_time(process) - before).div_duration_f64(start.elapsed())
}

/// Waits for the SM to become idle, because it still writes files after `SUBNET UP`.
pub(crate) fn wait_until_idle(sm_process: &Process) {
    eventually(|| (load(sm_process, IDLE_TIME) < IDLE_LOAD).then_some(())).expect("the SM becomes idle");
}

/// The peak resident memory.
pub(crate) fn peak_mib(process: &Process) -> f64 {
    counter(process, "status", "VmHWM:") as f64 / 1024.0
}

fn counter(process: &Process, file: &str, label: &str) -> u64 {
    let path = format!("/proc/{}/{file}", process.pid().as_raw_pid());
    let text = std::fs::read_to_string(&path).unwrap_or_default();
    let number = text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok());
    number.unwrap_or_else(|| panic!("no {label} in {path}: has the process ended?"))
}

/// Counts the MADs that ibsim's clients send after [`Traffic::start`].
pub(crate) struct Traffic {
    start: Instant,
    bytes_before: u64,
}

pub(crate) struct Reaction {
    /// The time until the last MAD.
    pub time: Duration,
    pub mads: u64,
}

impl Traffic {
    pub(crate) fn start(ibsim: &Process) -> Self {
        Self { bytes_before: counter(ibsim, "io", "rchar:"), start: Instant::now() }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// An SM sends nothing while it computes routes, so it is idle only once its CPU time stands still too.
    pub(crate) fn until_idle(&self, ibsim: &Process, sm_process: &Process) -> Reaction {
        let mut reaction = Reaction { time: Duration::ZERO, mads: 0 };
        let mut still_since = Instant::now();
        let mut cpu = cpu_time(sm_process);
        let idle = eventually(|| {
            let mads = (counter(ibsim, "io", "rchar:") - self.bytes_before) / IBSIM_FRAME_BYTES;
            let has_sent = mads > reaction.mads;
            if has_sent {
                reaction = Reaction { time: self.elapsed(), mads };
            }
            if has_sent || cpu_time(sm_process) - cpu > IDLE_TIME.mul_f64(IDLE_LOAD) {
                still_since = Instant::now();
                cpu = cpu_time(sm_process);
            }
            (still_since.elapsed() >= IDLE_TIME).then_some(())
        });
        idle.expect("the SM becomes idle");
        reaction
    }
}
