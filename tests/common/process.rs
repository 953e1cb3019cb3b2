//! A child process that cannot outlive its test.

use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::{Log, eventually};

/// The output goes to files, because a pipe would fill up and block the process.
pub(crate) struct Process {
    child: Child,
    command: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub(crate) struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub(crate) fn start(command: &mut Command) -> Self {
        Self::start_with_stdout(command, None)
    }

    pub(crate) fn start_with_stdout(command: &mut Command, redirection: Option<Stdio>) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdin(Stdio::piped()).stderr(stderr.reopen().unwrap());
        command.stdout(redirection.unwrap_or_else(|| stdout.reopen().unwrap().into()));
        let child = command
            .spawn()
            .unwrap_or_else(|cause| panic!("cannot start {command:?}: {cause}. tests/run installs the tools"));
        Self { child, command: format!("{command:?}"), stdout, stderr }
    }

    /// Standard input stays open until the process is killed, because ibsim spins at the end of its input.
    pub(crate) fn stdin(&mut self) -> &mut ChildStdin {
        self.child.stdin.as_mut().unwrap()
    }

    pub(crate) fn stdout(&self) -> Log {
        Log::at(self.stdout.path())
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub(crate) fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub(crate) fn finish(mut self) -> Finished {
        let status = eventually(|| self.child.try_wait().unwrap());
        let Some(status) = status else { panic!("{} did not exit", self.command) };
        Finished { status, stdout: self.stdout().text(), stderr: self.stderr().text() }
    }

    /// Sends SIGTERM, and asserts that the process exits with status 0.
    #[track_caller]
    pub(crate) fn stop(self) {
        self.signal(Signal::TERM);
        self.finish().success();
    }

    /// Sends SIGKILL, and waits for the exit.
    #[track_caller]
    pub(crate) fn kill(self) {
        self.signal(Signal::KILL);
        self.finish();
    }

    pub(crate) fn stderr(&self) -> Log {
        Log::at(self.stderr.path())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let status = self.child.try_wait();
            eprintln!("--- {} ({status:?})\n{}{}", self.command, self.stdout().text(), self.stderr().text());
        }
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Finished {
    /// Asserts status 0, and returns the standard output.
    #[track_caller]
    pub(crate) fn success(self) -> String {
        assert!(self.status.success(), "{}\n{}{}", self.status, self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts that `weftsm` failed with `status` and one line, which holds each of `parts`.
    #[track_caller]
    pub(crate) fn assert_weftsm_refused(&self, status: i32, parts: &[&str]) {
        self.assert_one_line_error("weftsm: ", status, parts);
    }

    /// Asserts that `weft` failed with status 1 and one line, which holds each of `parts`.
    #[track_caller]
    pub(crate) fn assert_weft_refused(&self, parts: &[&str]) {
        self.assert_one_line_error("weft: ", 1, parts);
    }

    #[track_caller]
    fn assert_one_line_error(&self, prefix: &str, status: i32, parts: &[&str]) {
        assert_eq!(self.status.code(), Some(status), "{self:?}");
        assert!(self.stderr.starts_with(prefix) && self.stderr.lines().count() == 1, "{self:?}");
        assert!(parts.iter().all(|part| self.stderr.contains(part)), "expected {parts:?} in {self:?}");
    }
}
