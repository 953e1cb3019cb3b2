//! The server's socket, and clients that misbehave.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::process::Signal;
use weft_sim_protocol::Request;

use super::fabric::{SMALL_TREE, ServedFabric, serve};
use crate::common::{Process, Sandbox, Sm, TestFabric, WEFT, wait_until};

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_signal_stops_the_server_and_nothing_is_left() {
    for signal in [Signal::INT, Signal::TERM] {
        let sandbox = Sandbox::new();
        let server = serve(&sandbox, "torus:2,3");
        assert_eq!(mode(&sandbox.sim_socket()), 0o600);
        sandbox.weft("sim run --host H0 ibstat").success();
        server.signal(signal);
        let ready =
            format!("Serving torus:2,3 (switches: 6, HCAs: 6, cables: 18) at {}\n", sandbox.sim_socket().display());
        assert_eq!(server.finish().success(), ready);
        assert_eq!(std::fs::read_dir(sandbox.root()).unwrap().count(), 0);
    }
}

#[test]
fn the_usual_socket_is_in_a_private_folder() {
    let sandbox = Sandbox::new();
    let sim = |arguments: &[&str]| {
        let mut command = sandbox.command(WEFT);
        command.env_remove("WEFT_SIM_SOCKET").env_remove("XDG_RUNTIME_DIR").env("TMPDIR", sandbox.root());
        Process::start(command.arg("sim").args(arguments))
    };
    let folder = sandbox.path(&format!("weft-{}", rustix::process::geteuid().as_raw()));
    let server = sim(&["serve", "pair"]);
    server.stdout().expect(folder.join("sim").to_str().unwrap());
    assert_eq!(mode(&folder), 0o700);
    sim(&["show"]).finish().success();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
    sim(&["show"]).finish().assert_weft_refused(&["nobody else can open"]);
}

#[test]
fn a_live_socket_is_refused_and_a_stale_one_replaced() {
    let sandbox = Sandbox::new();
    let first = serve(&sandbox, "pair");
    sandbox.weft("sim serve demo").assert_weft_refused(&["already serving"]);
    assert!(!sandbox.weft("sim show").success().contains("S0"));
    drop(first);
    assert!(sandbox.sim_socket().exists());
    sandbox.weft("sim show").assert_weft_refused(&["no simulator"]);
    let _second = serve(&sandbox, "demo");
    assert!(sandbox.weft("sim show").success().contains("S0"));
}

#[test]
fn a_garbled_or_stalled_client_troubles_no_other() {
    let fabric = ServedFabric::shape("tree2:64");
    let connect = || UnixStream::connect(fabric.sandbox.sim_socket()).unwrap();
    let show = Request::Command(b"show").encode();
    let mut half_way = connect();
    half_way.write_all(&show[..20]).unwrap();
    // This client never reads, and the replies are more than its socket holds.
    let mut deaf = connect();
    for _ in 0..4 {
        deaf.write_all(&show).unwrap();
        fabric.show();
    }
    let mut garbled = connect();
    garbled.write_all(b"hello\n").unwrap();
    assert_eq!(garbled.read(&mut [0]).unwrap(), 0);

    assert!(fabric.tool("H0", "smpquery -D nodedesc 0,1").contains("S0"));
    half_way.write_all(&show[20..]).unwrap();
    assert_eq!(half_way.read(&mut [0]).unwrap(), 1);
}

#[test]
fn a_stopped_sm_holds_up_nobody_and_a_killed_one_frees_its_port() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let daemon = fabric.bring_up(Sm::OpenSm, "H0", "");
    daemon.process.signal(Signal::STOP);
    wait_until("an sminfo that fails", || !fabric.start_tool("H1", "sminfo -t 20").finish().status.success());
    assert!(fabric.tool("H1", "ibnetdiscover").contains("\"H7\""));
    drop(daemon);
    assert!(fabric.show().contains("No program is attached."));
    fabric.bring_up(Sm::Weftsm, "H0", "");
}

#[test]
fn a_client_beyond_the_limit_is_told_so() {
    let sandbox = Sandbox::new();
    let server = Process::start(sandbox.command("sh").args(["-c", "ulimit -n 40; exec \"$0\" sim serve pair", WEFT]));
    server.stdout().expect("Serving");
    let clients = [(); 8].map(|()| UnixStream::connect(sandbox.sim_socket()).unwrap());
    sandbox.weft("sim show").assert_weft_refused(&["limit of 8 connections"]);
    drop(clients);
    wait_until("a free connection", || sandbox.weft("sim show").status.success());
}

#[test]
fn when_the_server_stops_its_programs_have_no_device() {
    let fabric = ServedFabric::shape("pair");
    let script = "ibstat -l; read line; ls /sys/class/infiniband /dev/infiniband/umad0";
    let mut program = Process::start(fabric.command_on("H0").args(["sh", "-c", script]));
    program.stdout().expect("sim0");
    fabric.server.stop();
    program.stdin().write_all(b"\n").unwrap();
    assert_eq!(program.finish().stderr.lines().count(), 2);
}
