//! `weft sim run`: which node a program is attached to, and what the program sees there.

use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;
use weft_fabric::shapes::Builder;
use weft_mad::{LinkRate, LinkSpeed, LinkWidth, PortNum};

use super::fabric::{SMALL_TREE, ServedFabric};
use crate::common::{Process, Sm, TestFabric, WEFT, WEFTSM};

/// The node GUIDs end in 10000, 10100 and so on. A port GUID ends in its port number.
fn named_fabric() -> ServedFabric {
    let mut builder = Builder::default();
    let switch = builder.switch("MF0;leaf:7", 8);
    let [both, one, other] = ["io01 HCA-1", "gpu01 mlx5_0", "gpu01 mlx5_1"].map(|name| builder.hca(name, 2));
    for (number, host) in [(1, both), (2, one), (3, other)] {
        builder.cable(switch.port(PortNum(number)), host.port(PortNum(1)));
    }
    let slow = LinkRate { width: LinkWidth::X1, speed: LinkSpeed::Sdr };
    builder.cable_at(switch.port(PortNum(4)), both.port(PortNum(2)), slow);
    ServedFabric::new(&builder.finish())
}

fn shell(fabric: &ServedFabric, host: &str, script: &str) -> Process {
    Process::start(fabric.command_on(host).args(["sh", "-c", script]))
}

#[test]
fn a_node_is_named_by_description_first_word_or_guid() {
    let fabric = named_fabric();
    for (name, description) in [
        ("gpu01 mlx5_1", "gpu01 mlx5_1\n"),
        ("io01", "io01 HCA-1\n"),
        ("0x0200000000010000", "MF0;leaf:7\n"),
        ("0x200000000010102", "io01 HCA-1\n"),
    ] {
        assert_eq!(fabric.tool(name, "cat /sys/class/infiniband/sim0/node_desc"), description);
    }
    let run = |arguments: &str| fabric.sandbox.weft(&format!("sim run {arguments} -- true"));
    run("--host gpu01").assert_weft_refused(&["fits 2 nodes", "\"gpu01 mlx5_0\" (0x0200000000010200)", "mlx5_1"]);
    run("--host IO1").assert_weft_refused(&["no node is named \"IO1\"; the nearest are \"io01 HCA-1\""]);
    run("--host io01 --port 3").assert_weft_refused(&["no port 3", "1 to 2"]);
    run("--host MF0;leaf:7 --port 1").assert_weft_refused(&["port 0"]);

    fabric.fault("unplug MF0;leaf:7:2");
    assert!(fabric.show().contains("3 of 8 links up"));
    fabric.fault("unplug MF0;leaf:7");
    assert!(fabric.show().contains("0 of 8 links up"));
}

#[test]
fn every_port_is_visible_unless_one_is_chosen() {
    let fabric = named_fabric();
    assert_eq!(fabric.tool("io01", "ibstat -p"), "0x0200000000010101\n0x0200000000010102\n");
    assert_eq!(fabric.tool("io01:2", "ls /sys/class/infiniband/sim0/ports"), "2\n");
    for (host, flags) in [("io01", "-P 2"), ("io01:2", "")] {
        let node_info = fabric.tool(host, &format!("smpquery {flags} -D nodeinfo 0"));
        assert!(node_info.contains("0x0200000000010102"), "{node_info}");
    }
    for (sm, host, flags) in [(Sm::OpenSm, "io01:2", ""), (Sm::Weftsm, "io01", "-g 0x0200000000010102")] {
        let _daemon = fabric.bring_up(sm, host, flags);
        assert!(fabric.show().contains("holds issm on \"io01 HCA-1\" port 2"), "{}", fabric.show());
    }
}

#[test]
fn sysfs_follows_the_port() {
    let fabric = named_fabric();
    let script = "cd /sys/class/infiniband/sim0/ports/2 && cat state phys_state rate lid sm_lid gids/0 pkeys/0 pkeys/1";
    let read = || shell(&fabric, "io01", script).finish().success().replace('\n', "|");
    let start = "2: INIT|5: LinkUp|2.5 Gb/sec (1X SDR)|0x0|0x0|fe80:0000:0000:0000:0200:0000:0001:0102|0xffff|0x0000|";
    assert_eq!(read(), start);

    for (name, content) in [
        ("conf", "subnet_prefix 0xfe80000000000007\n"),
        ("partitions", "Default=0x7fff: ALL=full;\nblue=0x12: ALL=full;\n"),
        ("guid2lid", "0x0200000000010101 0x0020 0x0020\n\n0x0200000000010102 0x0021 0x0021\n\n"),
    ] {
        fabric.write("io01", name, content);
    }
    let _daemon = fabric.bring_up(Sm::OpenSm, "io01", "");
    let up = "4: ACTIVE|5: LinkUp|2.5 Gb/sec (1X SDR)|0x21|0x20|fe80:0000:0000:0007:0200:0000:0001:0102|0xffff|0x8012|";
    assert_eq!(read(), up);
    fabric.fault("unplug io01:2");
    assert!(read().starts_with("1: DOWN|2: Polling|"));
}

#[test]
fn the_exit_status_and_signals_are_the_commands() {
    let fabric = ServedFabric::shape("pair");
    assert_eq!(shell(&fabric, "H0", "exit 42").finish().status.code(), Some(42));
    let sleeper = shell(&fabric, "H0", "echo ready; exec sleep 600");
    sleeper.stdout().expect("ready");
    sleeper.signal(Signal::USR1);
    assert_eq!(sleeper.finish().status.signal(), Some(Signal::USR1.as_raw()));
    let missing = fabric.start_tool("H0", "no-such-program").finish();
    assert!(missing.status.code() == Some(127) && missing.stderr.contains("no-such-program"), "{missing:?}");
}

#[test]
fn another_preload_is_kept() {
    let fabric = ServedFabric::shape("pair");
    let output =
        Process::start(fabric.command_on("H0").args(["printenv", "LD_PRELOAD"]).env("LD_PRELOAD", "libm.so.6"))
            .finish();
    assert!(output.success().ends_with("/libweft_sim_umad.so:libm.so.6\n"));
}

#[test]
fn an_sm_on_the_simulator_keeps_its_lid_cache_beside_the_socket() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let folder = fabric.sandbox.path("socket.d/0x0200000000010600");
    let folders = fabric.sandbox.weft("sim run --host H0 printenv OSM_CACHE_DIR OSM_TMP_DIR").success();
    assert_eq!(folders, format!("{0}\n{0}\n", folder.display()));
    assert_eq!(fabric.tool("H0", "printenv OSM_CACHE_DIR").trim(), fabric.folder_of("H0").to_str().unwrap());

    let mut command = fabric.command_on("H0");
    command.env_remove("OSM_CACHE_DIR").env("OSM_TMP_DIR", "");
    Process::start(command.args([WEFTSM, "-o", "-F", "/dev/null", "-f", "log"])).finish().success();
    fabric.server.stop();
    assert!(folder.join("guid2lid").exists());
}

#[test]
fn the_library_is_found_where_a_package_puts_it_and_must_work() {
    let fabric = ServedFabric::shape("pair");
    let programs = fabric.folder_of("usr/bin");
    let libraries = fabric.folder_of("usr/lib/weftsm");
    let built = fabric.tool("H0", "printenv LD_PRELOAD");
    // Copy with `cp`: a file that this process wrote could still be open in another test's child, and fail to run.
    Process::start(fabric.sandbox.command("cp").arg(WEFT).arg(&programs)).finish().success();
    let arguments = ["sim", "run", "--host", "H0", "ibstat", "-l"];
    let run = || Process::start(fabric.sandbox.command(programs.join("weft")).args(arguments)).finish();

    run().assert_weft_refused(&["libweft_sim_umad.so", "cargo build --release"]);
    std::fs::write(libraries.join("libweft_sim_umad.so"), "not a library").unwrap();
    run().assert_weft_refused(&["lib/weftsm/libweft_sim_umad.so does not work"]);
    std::fs::copy(built.trim(), libraries.join("libweft_sim_umad.so")).unwrap();
    assert_eq!(run().success(), "sim0\n");
}
