//! For tests that fork, abort, or change what a whole process shares.

use std::process::{Command, Output};

const MARKER: &str = "WEFTSM_TEST_IN_OWN_PROCESS";

/// Runs the calling test again in a new process, where this call runs `body` and exits.
pub(crate) fn in_own_process(body: impl FnOnce()) -> Output {
    if std::env::var_os(MARKER).is_some() {
        let no_core_file = rustix::process::Rlimit { current: Some(0), maximum: Some(0) };
        rustix::process::setrlimit(rustix::process::Resource::Core, no_core_file).unwrap();
        body();
        std::process::exit(0);
    }
    let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", &test, "--nocapture", "--quiet"]).env(MARKER, "1").output().unwrap()
}
