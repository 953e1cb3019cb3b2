//! A weftsm that `-B` has detached, and that a test knows only by its pid file.

use std::path::PathBuf;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open, pidfd_send_signal};

use super::eventually;

/// Create this before starting the daemon, so that a failing test leaves no daemon behind.
pub(crate) struct Background {
    pid_file: PathBuf,
}

impl Background {
    pub(crate) fn at(pid_file: PathBuf) -> Self {
        Self { pid_file }
    }

    pub(crate) fn pid(&self) -> Option<Pid> {
        Pid::from_raw(std::fs::read_to_string(&self.pid_file).ok()?.trim_end().parse().ok()?)
    }

    /// Sends SIGTERM, and asserts that the daemon removes its pid file and exits.
    #[track_caller]
    pub(crate) fn stop(self) {
        let pid = self.pid().expect("the pid file holds a process ID");
        // The daemon is not our child, so its exit shows only as this descriptor becoming readable.
        let process = pidfd_open(pid, PidfdFlags::empty()).unwrap();
        let has_exited = || poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&Timespec::default())) == Ok(1);
        pidfd_send_signal(&process, Signal::TERM).unwrap();
        if eventually(|| has_exited().then_some(())).is_none() {
            _ = pidfd_send_signal(&process, Signal::KILL);
            panic!("the daemon did not exit");
        }
        assert!(!self.pid_file.exists());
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
