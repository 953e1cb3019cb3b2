//! Child processes and shell commands.

use std::ffi::{CString, c_int};

use libc::pid_t;

use crate::umad::sys::call;

/// Runs `work` in a child process. The caller must be the only thread.
pub(crate) fn fork(work: impl FnOnce()) -> pid_t {
    // SAFETY: no other thread exists, so the child inherits no held lock.
    let child = call(|| unsafe { libc::fork() }).unwrap();
    if child == 0 {
        // A child that outlived a failed check would keep the device open during the next one.
        // SAFETY: this option takes a signal's number.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
        work();
        std::process::exit(0);
    }
    child
}

/// Returns the child's wait status, which is 0 for success.
pub(crate) fn wait(child: pid_t) -> c_int {
    let mut status = 0;
    // SAFETY: the pointer is to an int.
    assert_eq!(call(|| unsafe { libc::waitpid(child, &mut status, 0) }), Ok(child));
    status
}

pub(crate) fn kill(child: pid_t) {
    // SAFETY: the call takes no pointer.
    assert_eq!(call(|| unsafe { libc::kill(child, libc::SIGKILL) }), Ok(0));
    wait(child);
}

/// Whether the child is in an interruptible sleep.
pub(crate) fn is_asleep(child: pid_t) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{child}/stat")).unwrap();
    let (_, after_name) = stat.rsplit_once(") ").unwrap();
    assert!(!after_name.starts_with('Z'), "the child has ended");
    after_name.starts_with('S')
}

#[track_caller]
pub(crate) fn command_from(variable: &str) -> String {
    let Ok(command) = std::env::var(variable) else { panic!("set {variable} to a shell command") };
    command
}

/// Returns the wait status of a shell command, which is 0 for success.
pub(crate) fn shell(command: &str) -> c_int {
    let command = CString::new(command).unwrap();
    // SAFETY: the command is a C string.
    unsafe { libc::system(command.as_ptr()) }
}
