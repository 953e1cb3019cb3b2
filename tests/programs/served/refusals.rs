//! Bad input to `weft sim`.

use super::fabric::{SMALL_TREE, ServedFabric};
use crate::common::Sandbox;

#[test]
fn a_bad_fabric_is_named_with_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("broken", "Switch 8 \"S0\"\n[9] \"H0\"[1]\n\nHca 1 \"H0\"\n");
    for (shape, cause) in [
        ("broken", "line 2"),
        ("absent", "no such file"),
        ("tree4:8", "tree3:RADIX"),
        ("tree2", "even number from 2 to 254"),
        ("tree2:7", "even number"),
        ("tree2:0", "even number"),
        ("tree3:58", "from 2 to 56"),
        ("torus:4,0", "sizes above 0"),
        ("torus:4000000000,4000000000,4000000000", "24575 switches at most"),
        (".", "directory"),
    ] {
        sandbox.weft(&format!("sim serve {shape}")).assert_weft_refused(&[shape, cause]);
    }
    assert_eq!(std::fs::read_dir(sandbox.root()).unwrap().count(), 1);
}

#[test]
fn a_bad_flag_or_value_is_a_usage_error() {
    let sandbox = Sandbox::new();
    for (arguments, cause) in [
        ("serve demo --loss 101", "0 to 100"),
        ("fault loss NaN", "0 to 100"),
        ("fault melt H0", "melt"),
        ("run --host H0", "<COMMAND>"),
        ("run -- true", "--host"),
        ("run --host H0 --port 256 -- true", "256"),
    ] {
        let finished = sandbox.weft(&format!("sim {arguments}"));
        assert!(finished.status.code() == Some(2) && finished.stderr.contains(cause), "{arguments}: {finished:?}");
    }
}

#[test]
fn without_a_server_each_command_says_where_it_looked() {
    let sandbox = Sandbox::new();
    for arguments in ["show", "fault loss 1", "run --host H0 -- true"] {
        sandbox
            .weft(&format!("sim {arguments}"))
            .assert_weft_refused(&[sandbox.sim_socket().to_str().unwrap(), "weft sim serve"]);
    }
    sandbox.weft("sim show --socket other").assert_weft_refused(&[sandbox.path("other").to_str().unwrap()]);
}

#[test]
fn a_bad_socket_path_is_refused_and_left_alone() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.sim_socket(), "precious").unwrap();
    sandbox.weft("sim serve pair").assert_weft_refused(&["is not a socket"]);
    assert_eq!(std::fs::read_to_string(sandbox.sim_socket()).unwrap(), "precious");
    sandbox.weft(&format!("sim serve pair --socket {}", "x".repeat(108))).assert_weft_refused(&["too long"]);
    sandbox.weft("sim serve pair --socket absent/socket").assert_weft_refused(&["absent/socket", "No such file"]);
    std::os::unix::fs::symlink(sandbox.root(), sandbox.path("linked.d")).unwrap();
    sandbox.weft("sim serve pair --socket linked").assert_weft_refused(&["linked.d must be a folder that is yours"]);
}

#[test]
fn a_fault_that_cannot_be_injected_changes_nothing() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    fabric.fault("unplug H7");
    let before = fabric.show();
    for (fault, cause) in [
        ("unplug S9:1", "no node is named \"S9\""),
        ("unplug S0:5", "no port 5"),
        ("unplug S0:0", "no port 0"),
        ("unplug S0:300", "no port 300"),
        ("unplug H7", "no cable"),
        ("plug S0:1", "no cable was pulled"),
        ("reboot 0x0200000000010001", "the nearest are \"S0\""),
    ] {
        fabric.sandbox.weft(&format!("sim fault {fault}")).assert_weft_refused(&[cause]);
    }
    assert_eq!(fabric.show(), before);
}
