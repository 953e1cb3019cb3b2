//! A weftsm that `-B` has detached, which is known only by its pid file.

use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};

use super::eventually;

/// Make it before the start, so that a failing test leaves no daemon behind.
pub struct Background {
    pid_file: PathBuf,
}

impl Background {
    pub fn at(pid_file: PathBuf) -> Self {
        Self { pid_file }
    }

    pub fn pid(&self) -> Option<Pid> {
        Pid::from_raw(std::fs::read_to_string(&self.pid_file).ok()?.trim_end().parse().ok()?)
    }

    /// SIGTERM must make it remove its pid file.
    #[track_caller]
    pub fn stop(self) {
        kill_process(self.pid().expect("the pid file holds a process ID"), Signal::TERM).unwrap();
        eventually(|| (!self.pid_file.exists()).then_some(())).expect("the pid file is removed");
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // The daemon locks the file while it lives. Without the lock, the ID may be another process's by now.
        let is_alive = std::fs::File::open(&self.pid_file).is_ok_and(|file| file.try_lock().is_err());
        if let Some(pid) = self.pid().filter(|_| is_alive) {
            _ = kill_process(pid, Signal::KILL);
        }
    }
}
