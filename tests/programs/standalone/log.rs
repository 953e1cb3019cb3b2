//! The log under rotation, on a full disk, and with a reader that has stopped.

use std::fs;
use std::io::{PipeReader, PipeWriter, Write};

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::Signal;

use crate::common::{Process, Sandbox, wait_until};

/// The dump files are written at `SUBNET UP`, so they prove that the subnet came up even when the log is lost.
const ONCE_WITH_DUMPS: &str = "-o --simulate -V --dump_files_dir .";

#[test]
fn sigusr1_after_a_rename_starts_a_new_file() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.start_weftsm("--simulate -f log");
    sandbox.log("log").expect("SUBNET UP");

    fs::rename(sandbox.path("log"), sandbox.path("log.old")).unwrap();
    daemon.signal(Signal::USR1);
    wait_until("a new log file", || sandbox.path("log").exists());
    daemon.signal(Signal::HUP);
    sandbox.log("log").expect("Reloading").expect("SUBNET UP");
    daemon.stop();
    assert!(sandbox.read("log.old").ends_with('\n') && !sandbox.read("log.old").contains("Reloading"));
    assert_eq!(sandbox.log("log.old").count("SUBNET UP"), 1);
}

#[test]
fn a_truncated_log_is_filled_from_its_start() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.start_weftsm("--simulate -f log");
    sandbox.log("log").expect("SUBNET UP");

    sandbox.write("log", "");
    daemon.signal(Signal::HUP);
    sandbox.log("log").expect("Reloading").expect("SUBNET UP");
    daemon.stop();
    assert!(!sandbox.read("log").contains('\0'));
}

#[test]
fn a_full_disk_does_not_stall_the_sm() {
    let sandbox = Sandbox::new();
    let output = sandbox.weftsm(&format!("{ONCE_WITH_DUMPS} -f /dev/full")).success();
    assert!(output.contains("Entering MASTER state\n") && output.ends_with("Exiting SM\n"), "{output}");
    assert!(sandbox.read("opensm-subnet.lst").contains("LOG=ACT"));
}

/// A write to this pipe blocks for as long as its reader is open.
fn full_pipe() -> (PipeReader, PipeWriter) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    fcntl_setfl(&writer, OFlags::NONBLOCK).unwrap();
    while writer.write(b"\n").is_ok() {}
    fcntl_setfl(&writer, OFlags::empty()).unwrap();
    (reader, writer)
}

#[test]
fn a_blocked_pipe_does_not_stall_the_sm() {
    let sandbox = Sandbox::new();
    let (_reader, writer) = full_pipe();
    Process::start_with_stdout(&mut sandbox.weftsm_command(ONCE_WITH_DUMPS), Some(writer.into())).finish().success();
    assert!(sandbox.read("opensm-subnet.lst").contains("LOG=ACT"));
}

#[test]
fn a_closed_pipe_does_not_end_the_sm() {
    let sandbox = Sandbox::new();
    let (_, writer) = std::io::pipe().unwrap();
    Process::start_with_stdout(&mut sandbox.weftsm_command(ONCE_WITH_DUMPS), Some(writer.into())).finish().success();
    assert!(sandbox.read("opensm-subnet.lst").contains("LOG=ACT"));
}
