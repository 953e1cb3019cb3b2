//! What the kernel has counted for another process. Nothing here relies on what a manager says of itself.

use std::time::{Duration, Instant};

use crate::common::{Process, eventually};

/// A MAD and its addresses, as ibsim reads them from a client.
const IBSIM_FRAME_BYTES: u64 = 288;
/// A manager is at rest once it has sent nothing for this long, and has used less than this share of a core.
const REST: Duration = Duration::from_secs(1);
const RESTING_LOAD: f64 = 0.02;

/// Of all threads. Unlike `/proc`, this clock counts in nanoseconds and keeps the time of threads that have ended.
#[allow(unsafe_code)]
pub fn cpu_time(process: &Process) -> Duration {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each call writes only to the variable that it is given.
    let is_read = unsafe {
        libc::clock_getcpuclockid(process.pid().as_raw_pid(), &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    assert!(is_read, "the process has no CPU clock");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The share of one core that it uses in the coming `time`.
pub fn load(process: &Process, time: Duration) -> f64 {
    let (start, before) = (Instant::now(), cpu_time(process));
    std::thread::sleep(time);
    (cpu_time(process) - before).div_duration_f64(start.elapsed())
}

/// A manager still writes files after `SUBNET UP`.
pub fn await_rest(manager: &Process) {
    eventually(|| (load(manager, REST) < RESTING_LOAD).then_some(())).expect("the manager comes to rest");
}

/// The most that was resident at once.
pub fn peak_mib(process: &Process) -> f64 {
    counter(process, "status", "VmHWM:") as f64 / 1024.0
}

fn counter(process: &Process, file: &str, label: &str) -> u64 {
    let path = format!("/proc/{}/{file}", process.pid().as_raw_pid());
    let text = std::fs::read_to_string(&path).unwrap_or_default();
    let number = text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok());
    number.unwrap_or_else(|| panic!("no {label} in {path}: has the process ended?"))
}

/// The MADs that ibsim's clients send from its start on.
pub struct Traffic {
    start: Instant,
    bytes_before: u64,
}

pub struct Reaction {
    /// Up to its last MAD.
    pub time: Duration,
    pub mads: u64,
}

impl Traffic {
    pub fn start(ibsim: &Process) -> Self {
        Self { bytes_before: counter(ibsim, "io", "rchar:"), start: Instant::now() }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// A manager that routes sends nothing for a while, so its CPU time must stand still too.
    pub fn until_rest(&self, ibsim: &Process, manager: &Process) -> Reaction {
        let mut reaction = Reaction { time: Duration::ZERO, mads: 0 };
        let (mut still_since, mut cpu) = (Instant::now(), cpu_time(manager));
        let rest = eventually(|| {
            let mads = (counter(ibsim, "io", "rchar:") - self.bytes_before) / IBSIM_FRAME_BYTES;
            let has_sent = mads > reaction.mads;
            if has_sent {
                reaction = Reaction { time: self.elapsed(), mads };
            }
            if has_sent || cpu_time(manager) - cpu > REST.mul_f64(RESTING_LOAD) {
                (still_since, cpu) = (Instant::now(), cpu_time(manager));
            }
            (still_since.elapsed() >= REST).then_some(())
        });
        rest.expect("the manager comes to rest");
        reaction
    }
}
