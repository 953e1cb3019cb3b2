//! Puts the daemon in the background, while the caller still learns whether the start worked.
//!
//! The child reports once through a pipe: an exit status in one byte, then a message.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::process::{Pid, WaitOptions};

/// How long the parent lets a failed child clean up, so that a second try finds the port and the pid file free.
const EXIT_WAIT: Duration = Duration::from_secs(5);
const EXIT_POLL: Duration = Duration::from_millis(5);

/// The child's pipe for its report to the waiting parent. The child must call `started` or `failed`.
#[must_use = "the parent waits for `started` or `failed`"]
pub struct Detached {
    report: PipeWriter,
    null: File,
}

/// Forks, and returns only in the child, which has a session of its own and the same working directory.
///
/// Fails once a second thread exists. Call it before libibumad is loaded, since ibsim's preload starts a thread.
pub fn detach() -> io::Result<Detached> {
    if std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() > 1) {
        return Err(io::Error::other("a process with several threads cannot go to the background"));
    }
    fork_only_thread()
}

fn fork_only_thread() -> io::Result<Detached> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let (reader, report) = io::pipe()?;
    // Otherwise both processes would print what is buffered.
    let _ = io::stdout().flush();
    #[allow(unsafe_code)]
    // SAFETY: no other thread runs, so the child inherits no held lock and no half-changed state.
    let pid = unsafe { libc::fork() };
    if pid < 0 {
        return Err(io::Error::last_os_error());
    }
    if let Some(child) = Pid::from_raw(pid) {
        drop(report);
        std::process::exit(await_report(child, reader).into());
    }
    rustix::process::setsid()?;
    Ok(Detached { report, null })
}

impl Detached {
    /// The parent exits with 0. The standard streams go to `/dev/null`, so that a caller's pipes close.
    pub fn started(self) {
        let _ = io::stdout().flush();
        // These calls cannot fail, because both of their descriptors are open.
        let _ = rustix::stdio::dup2_stdin(&self.null);
        let _ = rustix::stdio::dup2_stdout(&self.null);
        let _ = rustix::stdio::dup2_stderr(&self.null);
        self.send(0, "");
    }

    /// The parent prints `message` as a line on standard error and exits with `status`. The child should exit next.
    pub fn failed(self, status: u8, message: &str) {
        self.send(status, message);
    }

    fn send(mut self, status: u8, message: &str) {
        // A parent that was killed needs no report.
        let _ = self.report.write_all(&[&[status], message.as_bytes()].concat());
    }
}

/// Returns the status with which the parent is to exit.
fn await_report(child: Pid, mut reader: PipeReader) -> u8 {
    let mut report = Vec::new();
    // A failed read leaves the report empty, which is a failure too.
    let _ = reader.read_to_end(&mut report);
    let (status, message) = match report.split_first() {
        Some((0, [])) => return 0,
        Some((&status, message)) => {
            await_exit(child);
            (status, String::from_utf8_lossy(message).into_owned())
        }
        None => {
            let ending = await_exit(child).map_or("no report".to_owned(), |status| status.to_string());
            let program = crate::program_name::ProgramName::of_this_process().program();
            (1, format!("{program}: the background process did not finish starting ({ending})"))
        }
    };
    let _ = writeln!(io::stderr(), "{}", message.trim_end());
    status
}

fn await_exit(child: Pid) -> Option<ExitStatus> {
    let start = Instant::now();
    while start.elapsed() < EXIT_WAIT {
        if let Some((_, status)) = rustix::process::waitpid(Some(child), WaitOptions::NOHANG).ok()? {
            return Some(ExitStatus::from_raw(status.as_raw()));
        }
        std::thread::sleep(EXIT_POLL);
    }
    None
}

#[cfg(test)]
mod tests {
    use std::process::Output;

    use rustix::process::{Signal, getpid, getsid, kill_process};

    use super::*;
    use crate::testing::in_own_process;

    /// Forking is safe here: the only other thread is the test harness's, which sleeps until the test ends.
    fn in_background(child: impl FnOnce(Detached)) -> (Option<i32>, String) {
        let Output { status, stderr, .. } = in_own_process(|| child(fork_only_thread().unwrap()));
        (status.code(), String::from_utf8(stderr).unwrap())
    }

    #[test]
    fn a_start_ends_the_parent_and_frees_its_streams() {
        let folder = std::env::current_dir().unwrap();
        let outcome = in_background(|detached| {
            assert_eq!(getsid(None), Ok(getpid()));
            assert_eq!(std::env::current_dir().unwrap(), folder);
            eprintln!("before");
            detached.started();
            eprintln!("after");
        });
        assert_eq!(outcome, (Some(0), "before\n".to_owned()));
    }

    #[test]
    fn a_failure_reaches_the_caller() {
        let outcome = in_background(|detached| detached.failed(3, "no port has a link"));
        assert_eq!(outcome, (Some(3), "no port has a link\n".to_owned()));
    }

    #[test]
    fn a_child_that_dies_first_is_a_failure() {
        let (status, message) = in_background(|_detached| kill_process(getpid(), Signal::KILL).unwrap());
        assert_eq!(status, Some(1));
        assert!(message.contains("did not finish starting") && message.contains("SIGKILL"), "{message}");
    }

    #[test]
    fn a_process_with_threads_is_refused() {
        let output = in_own_process(|| {
            let refusal = std::thread::spawn(|| detach().err()).join().unwrap();
            eprint!("{}", refusal.unwrap());
        });
        assert!(String::from_utf8_lossy(&output.stderr).contains("several threads"));
    }
}
