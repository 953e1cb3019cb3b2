//! A daemon that runs on threads of the test's process, and the `weft` commands that talk to it.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam::channel::{self, Sender};
use serde_json::Value;
use weft_daemon::process::Signal;
use weft_daemon::{Daemon, Exit};

use crate::common::{Finished, Log, Process, start_weft_at};

/// Dropping this stops the daemon, and asserts a clean exit.
pub(crate) struct TestDaemon {
    pub log: Log,
    pub signals: Sender<Signal>,
    pub socket_folder: PathBuf,
    thread: Option<JoinHandle<Exit>>,
}

impl TestDaemon {
    pub(crate) fn spawn(daemon: Daemon, log: Log, socket_folder: PathBuf, running: Arc<()>) -> Self {
        let (signals, received) = channel::bounded(1);
        let thread = std::thread::spawn(move || {
            let _running = running;
            daemon.run(&received)
        });
        Self { log, signals, socket_folder, thread: Some(thread) }
    }

    /// Waits for any condition, and shows the daemon's log if the wait times out.
    #[track_caller]
    pub(crate) fn wait_until(&self, what: &str, is_true: impl FnMut() -> bool) {
        self.log.wait_until(what, is_true);
    }

    #[track_caller]
    pub(crate) fn wait_for_exit(&mut self) -> Exit {
        self.wait_until("the exit", || self.thread.as_ref().unwrap().is_finished());
        self.thread.take().unwrap().join().unwrap()
    }

    /// Returns the first `weft status` that `is_wanted` accepts.
    #[track_caller]
    pub(crate) fn wait_for_status(&self, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        self.wait_until(what, || {
            status = self.json(&["status"]);
            is_wanted(&status)
        });
        status
    }

    /// Returns the first `weft status` in which nothing is degraded.
    #[track_caller]
    pub(crate) fn wait_until_healthy(&self) -> Value {
        self.wait_for_status("nothing degraded", |status| status["degraded"] == Value::Array(Vec::new()))
    }

    pub(crate) fn start_weft(&self, arguments: &[&str]) -> Process {
        start_weft_at(&self.socket_folder, arguments)
    }

    #[track_caller]
    pub(crate) fn weft(&self, arguments: &[&str]) -> Finished {
        self.start_weft(arguments).finish()
    }

    /// Runs `weft` with `--json`, and returns its output whatever the exit status.
    #[track_caller]
    pub(crate) fn json(&self, arguments: &[&str]) -> Value {
        self.weft(&[arguments, &["--json"]].concat()).json()
    }

    /// Runs `weft`, asserts that it fails with status 1, and returns its message.
    #[track_caller]
    pub(crate) fn refusal(&self, arguments: &[&str]) -> String {
        let finished = self.weft(arguments);
        assert!(finished.status.code() == Some(1) && finished.stdout.is_empty(), "{finished:?}");
        finished.stderr
    }
}

impl Drop for TestDaemon {
    fn drop(&mut self) {
        _ = self.signals.send(Signal::Stop);
        let outcome = self.thread.take().map(JoinHandle::join);
        assert!(std::thread::panicking() || matches!(outcome, None | Some(Ok(Exit::Requested))));
    }
}
