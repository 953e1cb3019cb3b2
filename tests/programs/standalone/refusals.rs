//! A start that cannot work ends with one line, which gives the cause and the valid choices.

use crate::common::Sandbox;

/// A locally administered GUID, which neither a real port nor a port of the demo fabric has.
const NO_PORTS_GUID: &str = "0x02deadbeef000001";

#[test]
fn a_bad_flag_is_refused_before_the_sm_starts() {
    let unknown_guid = format!("-g {NO_PORTS_GUID}");
    let cases: [(&str, i32, &[&str]); 11] = [
        ("-p 16", 255, &["-p", "\"16\"", "0 to 15"]),
        ("-p abc", 255, &["-p", "\"abc\"", "0 to 15"]),
        ("-p", 2, &["-p", "needs a value", "0 to 15"]),
        ("-l 8", 255, &["-l", "\"8\"", "0 to 7"]),
        ("-g mlx5_0", 255, &["-g", "\"mlx5_0\"", "hexadecimal"]),
        (&unknown_guid, 1, &[NO_PORTS_GUID, "the choices for -g are sim0 port 1 (GUID 0x"]),
        ("-F absent.conf", 255, &["absent.conf", "No such file"]),
        ("-R shortest", 255, &["\"shortest\"", "minhop, updn"]),
        ("-R updn -a absent.roots", 255, &["absent.roots", "No such file"]),
        ("-f absent/log", 42, &["absent/log", "No such file"]),
        ("--frobnicate", 2, &["--frobnicate", "--help"]),
    ];
    let sandbox = Sandbox::new();
    for (flags, status, parts) in cases {
        let finished = sandbox.weftsm(&format!("-o --simulate {flags}"));
        finished.assert_weftsm_refused(status, parts);
        assert_eq!(finished.stdout, "", "{flags}");
    }
    assert_eq!(sandbox.files(), [""; 0]);
}

#[test]
fn a_bad_line_is_refused_with_its_file_and_number() {
    let sandbox = Sandbox::new();
    sandbox.write("opensm.conf", "# ours\nsweep_interval 5\nsm_priority 16\n");
    sandbox
        .weftsm("-o --simulate -F opensm.conf")
        .assert_weftsm_refused(255, &["opensm.conf:3: sm_priority", "0 to 15"]);
    sandbox.write("roots", "0x1\nspine-2\n");
    sandbox.weftsm("-o --simulate -u -a roots").assert_weftsm_refused(255, &["roots: line 2:", "spine-2"]);
}

/// The GUID keeps the SM off this machine's own ports, if it has any.
#[test]
fn without_hardware_the_message_points_to_the_simulator() {
    let sandbox = Sandbox::new();
    let finished = sandbox.weftsm(&format!("-o -g {NO_PORTS_GUID} -F /dev/null -f log"));
    let has_device = std::fs::read_dir("/sys/class/infiniband").is_ok_and(|mut devices| devices.next().is_some());
    // A machine whose devices are all Ethernet, or have no QP0, has no choices to offer either.
    if has_device && !finished.stderr.contains("a subnet manager cannot use") {
        finished.assert_weftsm_refused(1, &[NO_PORTS_GUID, "the choices for -g are"]);
    } else {
        finished.assert_weftsm_refused(1, &["no InfiniBand port", "--simulate"]);
    }
    assert_eq!(sandbox.files(), [""; 0]);
}
