//! What an init system relies on: `-B`, `--pidfile` and SIGTERM.

use rustix::process::{Signal, getsid};

use crate::common::Background;
use crate::sandbox::Sandbox;

#[test]
fn sigterm_and_sigint_end_it_with_status_0_and_remove_the_pid_file() {
    for (signal, flags) in [(Signal::TERM, ""), (Signal::TERM, "-d1"), (Signal::INT, "")] {
        let sandbox = Sandbox::new();
        let manager = sandbox.start(&format!("--simulate --pidfile pid {flags}"));
        manager.stdout().expect("SUBNET UP");
        assert_eq!(sandbox.files().first().unwrap(), "pid");
        manager.signal(signal);
        assert!(manager.finish().success().ends_with("-> Exiting SM\n"));
        assert_eq!(sandbox.files(), [""; 0]);
    }
}

#[test]
fn a_start_in_the_background_returns_0_once_the_pid_file_names_the_daemon() {
    let sandbox = Sandbox::new();
    let daemon = Background::at(sandbox.path("pid"));
    assert_eq!(sandbox.run("--simulate -B --pidfile pid -f log").success(), "");
    let pid = daemon.pid().expect("the pid file is written before the caller returns");
    assert_eq!(getsid(Some(pid)), Ok(pid));

    let mut log = sandbox.log("log");
    log.expect("SUBNET UP");
    daemon.stop();
    log.expect("Exiting SM");
}

#[test]
fn a_start_that_fails_in_the_background_gives_the_caller_its_status_and_message() {
    let sandbox = Sandbox::new();
    let _daemon = Background::at(sandbox.path("pid"));
    let start = |flags: &str| sandbox.run(&format!("-B --simulate --pidfile pid {flags}"));
    start("-g 0x99").assert_refused(1, &["no local port has the GUID 0x0000000000000099"]);
    start("-f absent/log").assert_refused(42, &["absent/log"]);
    start("-o --pidfile absent/pid").assert_refused(1, &["absent/pid"]);
    assert_eq!(sandbox.files(), [""; 0]);
}

#[test]
fn a_second_start_leaves_the_first_daemon_and_its_pid_file_alone() {
    let sandbox = Sandbox::new();
    let daemon = Background::at(sandbox.path("pid"));
    sandbox.run("--simulate -B --pidfile pid -f log").success();
    let pid = daemon.pid().unwrap();

    let second = sandbox.run("--simulate -B -o --pidfile pid -f log -e");
    second.assert_refused(1, &[&format!("a running instance holds it (process {})", pid.as_raw_nonzero())]);
    assert_eq!(daemon.pid(), Some(pid));
    sandbox.log("log").expect("Entering DISCOVERING state").expect("SUBNET UP");
    daemon.stop();
}
