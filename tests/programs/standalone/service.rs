//! What an init system relies on: `-B`, `--pidfile`, SIGTERM, notifications and the name `opensm`.

use std::os::unix::net::UnixDatagram;

use rustix::process::{Signal, getsid};

use crate::common::{Background, Process, Sandbox, TIMEOUT, WEFTSM};

#[test]
fn sigterm_and_sigint_end_the_daemon_with_status_0_and_remove_the_pid_file() {
    for (signal, flags) in [(Signal::TERM, ""), (Signal::TERM, "-d1"), (Signal::INT, "")] {
        let sandbox = Sandbox::new();
        let daemon = sandbox.start_weftsm(&format!("--simulate --pidfile pid {flags}"));
        daemon.stdout().expect("SUBNET UP");
        assert_eq!(sandbox.files().first().unwrap(), "pid");
        daemon.signal(signal);
        assert!(daemon.finish().success().ends_with("-> Exiting SM\n"));
        assert_eq!(sandbox.files(), [""; 0]);
    }
}

#[test]
fn a_start_in_the_background_returns_0_once_the_pid_file_names_the_daemon() {
    let sandbox = Sandbox::new();
    let background = Background::at(sandbox.path("pid"));
    assert_eq!(sandbox.weftsm("--simulate -B --pidfile pid -f log").success(), "");
    let pid = background.pid().expect("the pid file is written before the caller returns");
    assert_eq!(getsid(Some(pid)), Ok(pid));

    let mut log = sandbox.log("log");
    log.expect("SUBNET UP");
    background.stop();
    log.expect("Exiting SM");
}

#[test]
fn a_start_that_fails_in_the_background_gives_the_caller_its_status_and_message() {
    let sandbox = Sandbox::new();
    let _background = Background::at(sandbox.path("pid"));
    let start = |flags: &str| sandbox.weftsm(&format!("-B --simulate --pidfile pid {flags}"));
    start("-g 0x99").assert_weftsm_refused(1, &["no local port has the GUID 0x0000000000000099"]);
    start("-f absent/log").assert_weftsm_refused(42, &["absent/log"]);
    start("-o --pidfile absent/pid").assert_weftsm_refused(1, &["absent/pid"]);
    assert_eq!(sandbox.files(), [""; 0]);
}

#[test]
fn a_second_start_leaves_the_first_daemon_and_its_pid_file_alone() {
    let sandbox = Sandbox::new();
    let background = Background::at(sandbox.path("pid"));
    sandbox.weftsm("--simulate -B --pidfile pid -f log").success();
    let pid = background.pid().unwrap();

    let second = sandbox.weftsm("--simulate -B -o --pidfile pid -f log -e");
    second.assert_weftsm_refused(1, &[&format!("a running instance holds it (process {})", pid.as_raw_nonzero())]);
    assert_eq!(background.pid(), Some(pid));
    sandbox.log("log").expect("Entering DISCOVERING state").expect("SUBNET UP");
    background.stop();
}

/// Plays the part of systemd.
struct FakeSystemd(UnixDatagram);

impl FakeSystemd {
    fn new(sandbox: &Sandbox) -> Self {
        let socket = UnixDatagram::bind(sandbox.path("notify")).unwrap();
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        Self(socket)
    }

    /// Starts weftsm as a unit of Type=notify with a watchdog. Only a shell can put a process's own ID in its
    /// environment.
    fn start(&self, sandbox: &Sandbox, flags: &str) -> Process {
        let mut command = sandbox.shell(&format!("WATCHDOG_PID=$$ exec weftsm --simulate {flags}"));
        Process::start(command.env("NOTIFY_SOCKET", sandbox.path("notify")).env("WATCHDOG_USEC", "800000"))
    }

    fn next(&self) -> String {
        let mut message = [0; 1024];
        let length = self.0.recv(&mut message).unwrap();
        String::from_utf8(message[..length].into()).unwrap()
    }

    /// Waits for a message that begins with `start`. Only watchdog pings and status lines may come before it.
    #[track_caller]
    fn expect(&self, start: &str) {
        for message in std::iter::repeat_with(|| self.next()).take(500) {
            if message.starts_with(start) {
                return;
            }
            assert!(message == "WATCHDOG=1\n" || message.starts_with("STATUS="), "{message:?} before {start:?}");
        }
        panic!("no {start:?}");
    }
}

#[test]
fn systemd_hears_of_the_start_each_reload_and_the_stop_even_with_daemon_in_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "daemon TRUE\nsm_priority 4\n");
    let systemd = FakeSystemd::new(&sandbox);
    let daemon = systemd.start(&sandbox, "-F conf");
    assert_eq!(systemd.next(), "READY=1\n");
    systemd.expect("STATUS=Master with priority 4 on sim0 port 1 (GUID 0x");
    for conf in ["lmc 9\n", "sm_priority 6\n"] {
        systemd.expect("WATCHDOG=1");
        sandbox.write("conf", conf);
        daemon.signal(Signal::HUP);
        systemd.expect("RELOADING=1\nMONOTONIC_USEC=");
        systemd.expect("READY=1");
    }
    systemd.expect("STATUS=Master with priority 6");
    daemon.signal(Signal::TERM);
    systemd.expect("STOPPING=1");
    daemon.finish().success();
}

#[test]
fn a_start_that_fails_is_never_ready() {
    let sandbox = Sandbox::new();
    let systemd = FakeSystemd::new(&sandbox);
    systemd.start(&sandbox, "-g 0x99").finish().assert_weftsm_refused(1, &["no local port"]);
    systemd.0.set_nonblocking(true).unwrap();
    assert!(systemd.0.recv(&mut [0; 64]).is_err());
}

#[test]
fn a_missing_notify_socket_costs_one_line() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.weftsm_command("--simulate -o");
    let log = Process::start(command.env("NOTIFY_SOCKET", sandbox.path("absent"))).finish().success();
    assert_eq!((log.matches("ERR 8462").count(), log.matches("SUBNET UP").count()), (1, 1), "{log}");
}

#[test]
fn through_a_symlink_weftsm_answers_to_the_name_opensm() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(WEFTSM, sandbox.path("opensm")).unwrap();
    let run = |flags: &str| Process::start(sandbox.command(sandbox.path("opensm")).args(flags.split(' '))).finish();
    let own_version = sandbox.weftsm("--version").success();
    assert_eq!(run("--version").success(), format!("OpenSM 3.3.23 (compatible; {})\n", own_version.trim_end()));
    assert!(run("--simulate -g 0x99").stderr.starts_with("opensm: no local port"));

    let background = Background::at(sandbox.path("pid"));
    run("--simulate -B --pidfile pid -f log").success();
    let name = std::fs::read_to_string(format!("/proc/{}/comm", background.pid().unwrap().as_raw_nonzero()));
    assert_eq!(name.unwrap(), "opensm\n");
    sandbox.log("log").expect("SUBNET UP");
    background.stop();
}
