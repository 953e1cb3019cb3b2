//! Bad input to `weft sim`.

use crate::bench::{Bench, Place, SMALL_TREE, assert_refused};

#[test]
fn a_bad_fabric_is_named_with_its_cause() {
    let place = Place::new();
    std::fs::write(place.path().join("broken"), "Switch 8 \"S0\"\n[9] \"H0\"[1]\n\nHca 1 \"H0\"\n").unwrap();
    for (fabric, cause) in [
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
        assert_refused(&place.sim(&format!("serve {fabric}")), &[fabric, cause]);
    }
    assert_eq!(std::fs::read_dir(place.path()).unwrap().count(), 1);
}

#[test]
fn a_bad_flag_or_value_is_a_usage_error() {
    let place = Place::new();
    for (arguments, cause) in [
        ("serve demo --loss 101", "0 to 100"),
        ("fault loss NaN", "0 to 100"),
        ("fault melt H0", "melt"),
        ("run --host H0", "<COMMAND>"),
        ("run -- true", "--host"),
        ("run --host H0 --port 256 -- true", "256"),
    ] {
        let finished = place.sim(arguments);
        assert!(finished.status.code() == Some(2) && finished.stderr.contains(cause), "{arguments}: {finished:?}");
    }
}

#[test]
fn without_a_server_each_command_says_where_it_looked() {
    let place = Place::new();
    for arguments in ["show", "fault loss 1", "run --host H0 -- true"] {
        assert_refused(&place.sim(arguments), &[place.socket().to_str().unwrap(), "weft sim serve"]);
    }
    assert_refused(&place.sim("show --socket other"), &[place.path().join("other").to_str().unwrap()]);
}

#[test]
fn a_bad_socket_path_is_refused_and_left_alone() {
    let place = Place::new();
    std::fs::write(place.socket(), "precious").unwrap();
    assert_refused(&place.sim("serve pair"), &["is not a socket"]);
    assert_eq!(std::fs::read_to_string(place.socket()).unwrap(), "precious");
    assert_refused(&place.sim(&format!("serve pair --socket {}", "x".repeat(108))), &["too long"]);
    assert_refused(&place.sim("serve pair --socket absent/socket"), &["absent/socket", "No such file"]);
    std::os::unix::fs::symlink(place.path(), place.path().join("linked.d")).unwrap();
    assert_refused(&place.sim("serve pair --socket linked"), &["linked.d must be a folder that is yours"]);
}

#[test]
fn a_fault_that_cannot_be_staged_changes_nothing() {
    let bench = Bench::shape(SMALL_TREE);
    bench.fault("unplug H7");
    let before = bench.show();
    for (fault, cause) in [
        ("unplug S9:1", "no node is named \"S9\""),
        ("unplug S0:5", "no port 5"),
        ("unplug S0:0", "no port 0"),
        ("unplug S0:300", "no port 300"),
        ("unplug H7", "no cable"),
        ("plug S0:1", "no cable was pulled"),
        ("reboot 0x0200000000010001", "the nearest are \"S0\""),
    ] {
        assert_refused(&bench.place.sim(&format!("fault {fault}")), &[cause]);
    }
    assert_eq!(bench.show(), before);
}
