//! The server's socket, and clients that misbehave.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::process::Signal;
use weft_sim_protocol::Request;

use crate::bench::{Bench, Place, SMALL_TREE, Sm, assert_refused};
use crate::common::{Process, WEFT, eventually};

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_signal_stops_it_and_nothing_is_left() {
    for signal in [Signal::INT, Signal::TERM] {
        let place = Place::new();
        let server = place.serve("torus:2,3");
        assert_eq!(mode(&place.socket()), 0o600);
        place.sim("run --host H0 ibstat").success();
        server.signal(signal);
        let ready = format!("Serving torus:2,3 (switches: 6, hosts: 6, cables: 18) at {}\n", place.socket().display());
        assert_eq!(server.finish().success(), ready);
        assert_eq!(std::fs::read_dir(place.path()).unwrap().count(), 0);
    }
}

#[test]
fn the_usual_socket_is_in_a_private_folder() {
    let place = Place::new();
    let sim = |arguments: &[&str]| {
        let mut command = place.command(WEFT);
        command.env_remove("WEFT_SIM_SOCKET").env_remove("XDG_RUNTIME_DIR").env("TMPDIR", place.path());
        Process::start(command.arg("sim").args(arguments))
    };
    let folder = place.path().join(format!("weft-{}", rustix::process::geteuid().as_raw()));
    let server = sim(&["serve", "pair"]);
    server.stdout().expect(folder.join("sim").to_str().unwrap());
    assert_eq!(mode(&folder), 0o700);
    sim(&["show"]).finish().success();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
    assert_refused(&sim(&["show"]).finish(), &["nobody else can open"]);
}

#[test]
fn a_live_socket_is_refused_and_a_stale_one_replaced() {
    let place = Place::new();
    let first = place.serve("pair");
    assert_refused(&place.sim("serve demo"), &["already serving"]);
    assert!(!place.sim("show").success().contains("S0"));
    drop(first);
    assert!(place.socket().exists());
    assert_refused(&place.sim("show"), &["no simulator"]);
    let _second = place.serve("demo");
    assert!(place.sim("show").success().contains("S0"));
}

#[test]
fn a_garbled_or_stalled_client_troubles_no_other() {
    let bench = Bench::shape("tree2:64");
    let connect = || UnixStream::connect(bench.place.socket()).unwrap();
    let show = Request::Command(b"show").encode();
    let mut half_way = connect();
    half_way.write_all(&show[..20]).unwrap();
    // The replies are more than its socket holds, and it never reads them.
    let mut deaf = connect();
    for _ in 0..4 {
        deaf.write_all(&show).unwrap();
        bench.show();
    }
    let mut garbled = connect();
    garbled.write_all(b"hello\n").unwrap();
    assert_eq!(garbled.read(&mut [0]).unwrap(), 0);

    assert!(bench.tool("H0", "smpquery -D nodedesc 0,1").contains("S0"));
    half_way.write_all(&show[20..]).unwrap();
    assert_eq!(half_way.read(&mut [0]).unwrap(), 1);
}

#[test]
fn a_stopped_manager_holds_up_nobody_and_a_killed_one_frees_its_port() {
    let bench = Bench::shape(SMALL_TREE);
    let manager = bench.bring_up(Sm::OpenSm, "H0", "");
    manager.process.signal(Signal::STOP);
    eventually(|| (!bench.attach("H1", "sminfo -t 20").finish().status.success()).then_some(())).unwrap();
    assert!(bench.tool("H1", "ibnetdiscover").contains("\"H7\""));
    drop(manager);
    assert!(bench.show().contains("No program is attached."));
    bench.bring_up(Sm::Weftsm, "H0", "");
}

#[test]
fn a_client_beyond_the_limit_is_told_so() {
    let place = Place::new();
    let server = Process::start(place.command("sh").args(["-c", "ulimit -n 40; exec \"$0\" sim serve pair", WEFT]));
    server.stdout().expect("Serving");
    let clients = [(); 8].map(|()| UnixStream::connect(place.socket()).unwrap());
    assert_refused(&place.sim("show"), &["limit of 8 connections"]);
    drop(clients);
    eventually(|| place.sim("show").status.success().then_some(())).unwrap();
}

#[test]
fn when_the_server_stops_its_programs_have_no_device() {
    let bench = Bench::shape("pair");
    let script = "ibstat -l; read line; ls /sys/class/infiniband /dev/infiniband/umad0";
    let mut program = Process::start(bench.on("H0").args(["sh", "-c", script]));
    program.stdout().expect("sim0");
    bench.server.stop();
    program.stdin().write_all(b"\n").unwrap();
    assert_eq!(program.finish().stderr.lines().count(), 2);
}
