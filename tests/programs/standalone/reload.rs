//! `weft reload`, and the control socket that it uses.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;

use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::{Signal, Uid, geteuid};
use weft_fabric::shapes;
use weft_mad::Guid;

use crate::common::{Finished, Process, Sandbox, WEFT, start_weft_at};

const RELOAD: &str = "{\"version\":1,\"command\":\"reload\"}\n";

/// The port GUID of one of the demo fabric's HCAs.
fn port_guid(host: usize) -> Guid {
    let demo = shapes::fat_tree2(8);
    let port = demo.end_ports().filter(|port| !demo.node(port.node).is_switch()).nth(host).unwrap();
    demo.port(port).guid
}

fn answer(stream: &UnixStream) -> String {
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

impl Sandbox {
    fn control_socket(&self, host: usize) -> PathBuf {
        self.path(&format!("run/{}.sock", port_guid(host)))
    }

    fn start_daemon(&self, host: usize, flags: &str) -> Process {
        let mut command = self.weftsm_command(&format!("--simulate -g {} {flags}", port_guid(host)));
        let daemon = Process::start(command.env("WEFTSM_SOCKET_DIR", self.path("run")));
        daemon.stdout().expect("control socket");
        daemon.stdout().expect("SUBNET UP");
        daemon
    }

    fn start_reload(&self, flags: &str) -> Process {
        start_weft_at(&self.path("run"), ["reload"].into_iter().chain(flags.split_whitespace()))
    }

    fn reload(&self, flags: &str) -> Finished {
        self.start_reload(flags).finish()
    }

    fn exchange(&self, request: &str) -> String {
        let mut stream = UnixStream::connect(self.control_socket(0)).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        answer(&stream)
    }
}

#[track_caller]
fn assert_fails(finished: &Finished, part: &str) {
    assert!(finished.status.code() == Some(1) && finished.stderr.contains(part), "no {part:?} in {finished:?}");
}

#[test]
fn reload_prints_what_changed_or_why_nothing_did() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "sm_priority 3\n");
    let daemon = sandbox.start_daemon(0, "-F conf");
    assert_eq!(sandbox.reload("").success(), format!("{}: reloaded, with no change of a setting\n", port_guid(0)));

    sandbox.write("conf", "sm_priority 9\nsweep_interval soon\n");
    assert_fails(&sandbox.reload(""), &format!("weft: {}: not reloaded: conf:2: sweep_interval", port_guid(0)));

    sandbox.write("conf", "sm_priority 7\nlmc 1\nsm_key 0xfeed\nno_such_key 1\n");
    let report = sandbox.reload("").success();
    for line in ["  sm_priority changed from 3 to 7\n", "lmc changed from 0 to 1, which needs a restart\n", "warning: "]
    {
        assert!(report.contains(line) && !report.contains("feed"), "{report}");
    }
    daemon.stop();
    assert!(!sandbox.control_socket(0).exists());
    assert_fails(&sandbox.reload(""), &format!("no running weftsm has a socket in {}", sandbox.path("run").display()));
}

#[test]
fn every_instance_reloads_unless_one_is_named_and_a_refusal_spares_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "");
    let daemons = [sandbox.start_daemon(0, "-F conf"), sandbox.start_daemon(1, "")];
    assert_eq!(sandbox.reload("").success().lines().count(), 2);
    assert_fails(&sandbox.reload("-g 0x99"), &format!("the choices for -g are {}, {}", port_guid(0), port_guid(1)));

    sandbox.write("conf", "lmc 9\n");
    assert!(sandbox.reload(&format!("-g {:x}", port_guid(1).0)).success().starts_with(&port_guid(1).to_string()));
    let both = sandbox.reload("");
    assert_fails(&both, "conf:1: lmc");
    assert!(both.stdout.starts_with(&format!("{}: reloaded", port_guid(1))), "{both:?}");
    for daemon in daemons {
        daemon.stop();
    }
}

#[test]
fn a_stale_socket_is_replaced_and_nothing_else_is() {
    let sandbox = Sandbox::new();
    let first = sandbox.start_daemon(0, "");
    let second = sandbox.start_daemon(0, "");
    second.stdout().expect("ERR 8461: Running without the control socket").expect("a running instance holds it");
    second.stop();
    sandbox.reload("").success();

    first.kill();
    assert!(sandbox.control_socket(0).exists());
    assert_fails(&sandbox.reload(""), "no running weftsm");
    let third = sandbox.start_daemon(0, "");
    sandbox.reload("").success();
    third.stop();

    std::fs::write(sandbox.control_socket(0), "precious").unwrap();
    sandbox.start_daemon(0, "").stop();
    assert_eq!(std::fs::read_to_string(sandbox.control_socket(0)).unwrap(), "precious");
}

#[test]
fn a_simulation_keeps_its_socket_in_its_own_folder() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.weftsm_command("--simulate -o");
    command.env("RUNTIME_DIRECTORY", sandbox.path("run")).env("TMPDIR", sandbox.root());
    let log = Process::start(&mut command).finish().success();
    assert!(log.contains(&format!("The control socket is {}", sandbox.path("weftsm-").display())), "{log}");
    assert_eq!(sandbox.files(), [""; 0]);
}

#[test]
fn a_query_needs_one_daemon_and_finds_a_simulation_by_itself() {
    let sandbox = Sandbox::new();
    let ask = |flags: &str, variable: &str, folder: &str| {
        let mut command = Command::new(WEFT);
        command.arg("nodes").args(flags.split_whitespace()).env_remove("WEFTSM_SOCKET_DIR").env_remove("OSM_CACHE_DIR");
        Process::start(command.env_remove("RUNTIME_DIRECTORY").env(variable, sandbox.path(folder))).finish()
    };
    let daemons = [sandbox.start_daemon(0, ""), sandbox.start_daemon(1, "")];
    let choices = format!("several daemons are running; the choices for -g are {}, {}", port_guid(0), port_guid(1));
    assert_fails(&ask("", "OSM_CACHE_DIR", "run"), &choices);
    assert!(ask(&format!("-g {}", port_guid(1)), "OSM_CACHE_DIR", "run").success().contains("H31"));
    for daemon in daemons {
        daemon.stop();
    }

    // If this machine runs a real weftsm, `weft` would find that one first.
    if std::fs::read_dir("/run/weftsm").into_iter().flatten().next().is_none() {
        assert_fails(&ask("", "TMPDIR", ""), "no running weftsm has a socket in /run/weftsm");
        let simulation = Process::start(sandbox.weftsm_command("--simulate").env("TMPDIR", sandbox.root()));
        simulation.stdout().expect("SUBNET UP");
        let asked = ask("", "TMPDIR", "");
        assert!(asked.stderr.contains("asking the simulation in") && asked.success().contains("H31"));
        simulation.stop();
    }
}

#[test]
fn bad_requests_are_named_and_clients_are_bounded() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.start_daemon(0, "");
    assert_eq!(
        sandbox.exchange(RELOAD),
        r#"{"version":1,"result":{"changes":[],"notices":[],"on_fabric":null,"standbys":[]}}"#
    );
    for (request, parts) in [
        ("reload\n", ["bad_request", "not understood"]),
        ("{\"version\":1,\"command\":\"dance\"}\n", ["bad_request", r#"has no command \"dance\""#]),
        ("{\"version\":2,\"command\":\"dance\"}\n", ["bad_version", "version 2"]),
        (&"[".repeat((1 << 20) + 1), ["bad_request", "longer than 1048576 bytes"]),
        (&("{\"x\":".to_owned() + &"[".repeat(4000) + "\n"), ["bad_request", "not understood"]),
    ] {
        let answer = sandbox.exchange(request);
        assert!(parts.iter().all(|part| answer.contains(part)), "{answer}");
    }

    let silent: Vec<_> = (0..9).map(|_| UnixStream::connect(sandbox.control_socket(0)).unwrap()).collect();
    daemon.signal(Signal::HUP);
    daemon.stdout().expect("Reloading").expect("Reloading").expect("SUBNET UP");
    let answers: String = silent.iter().map(answer).collect();
    assert!(answers.contains("has 8 clients already") && answers.contains("no request came within 5 s"), "{answers}");
    let _stuck = UnixStream::connect(sandbox.control_socket(0)).unwrap();
    sandbox.reload("").success();
    daemon.stop();
}

/// Only root can act as another user. The access rule also has a unit test, which anyone can run.
#[test]
fn another_user_can_neither_reload_nor_crowd_the_owner_out() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.start_daemon(0, "");
    assert_eq!(sandbox.control_socket(0).metadata().unwrap().permissions().mode() & 0o777, 0o666);
    if geteuid().is_root() {
        std::fs::set_permissions(sandbox.root(), PermissionsExt::from_mode(0o755)).unwrap();
        let as_nobody = || {
            rustix::thread::set_thread_uid(Uid::from_raw(65534)).unwrap();
            assert!(sandbox.exchange(RELOAD).contains(r#""kind":"forbidden""#));
            [(); 9].map(|()| UnixStream::connect(sandbox.control_socket(0)).unwrap())
        };
        let _crowd = std::thread::scope(|scope| scope.spawn(as_nobody).join().unwrap());
        assert_eq!(daemon.stdout().count("Reloading"), 0);
        sandbox.reload("").success();
    }
    daemon.stop();
}

#[test]
fn a_file_that_hangs_holds_up_neither_a_later_reload_nor_a_stop() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "");
    let daemon = sandbox.start_daemon(0, "-F conf");
    // Opening the FIFO returns once the daemon reads it. The daemon then waits for data until the FIFO is closed.
    let hang = |name: &str| {
        mkfifoat(CWD, sandbox.path(name), Mode::RWXU).unwrap();
        sandbox.write("conf", format!("sm_priority 1\nlfts_file {name}\n"));
        (sandbox.start_reload(""), File::options().write(true).open(sandbox.path(name)).unwrap())
    };
    let (overtaken, slow_file) = hang("slow");
    assert_fails(&sandbox.reload("--timeout 1"), "no answer within 1 s");
    sandbox.write("conf", "sm_priority 2\n");
    for report in [sandbox.reload(""), overtaken.finish()] {
        assert!(report.success().contains("sm_priority changed from 0 to 2"));
    }
    drop(slow_file);

    let (waiting, _dead_file) = hang("dead");
    let log = daemon.stdout();
    assert_eq!(log.count(" to 1"), 0);
    daemon.stop();
    assert_eq!(waiting.finish().status.code(), Some(1));
}

#[test]
fn a_long_command_shows_its_progress_on_a_terminal_and_nowhere_else() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "");
    let daemon = sandbox.start_daemon(0, "-F conf");
    mkfifoat(CWD, sandbox.path("slow"), Mode::RWXU).unwrap();
    sandbox.write("conf", "lfts_file slow\n");
    let mut terminal = Command::new("script");
    terminal.args(["--quiet", "--flush", "--command", &format!("{WEFT} plan"), "/dev/null"]);
    let planning = Process::start(terminal.env("TERM", "xterm").env("WEFTSM_SOCKET_DIR", sandbox.path("run")));
    planning.stdout().expect("Reading the files... ");
    assert_eq!(sandbox.reload("--timeout 1").stderr.lines().count(), 1);
    daemon.stop();
    assert!(planning.finish().stdout.contains("weft: "));
}

#[test]
fn sigcont_sweeps_and_reads_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "");
    let daemon = sandbox.start_daemon(0, "-F conf -D 7");
    sandbox.write("conf", "sm_priority 7\n");
    daemon.signal(Signal::CONT);
    let mut log = daemon.stdout();
    log.expect("INITIATING HEAVY SWEEP: operator").expect("HEAVY SWEEP COMPLETE");
    assert_eq!(log.count("Reloading"), 0);
    daemon.stop();
}

#[test]
fn weft_waits_for_a_free_place_on_the_socket() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.start_daemon(0, "");
    let silent = [(); 9].map(|()| UnixStream::connect(sandbox.control_socket(0)).unwrap());
    assert!(answer(&silent[8]).contains("has 8 clients already"));
    let waiting = [(); 20].map(|()| start_weft_at(&sandbox.path("run"), ["nodes"]));
    assert_fails(&start_weft_at(&sandbox.path("run"), ["nodes", "--timeout", "1"]).finish(), "has 8 clients already");
    drop(silent);
    for client in waiting {
        assert!(client.finish().success().contains("H31"));
    }
    daemon.stop();
}
