//! M_Key protection beside OpenSM: each SM takes over a subnet that the other has protected.

use super::fabric::{SMALL_TREE, ServedFabric};
use crate::common::tools::field_value;
use crate::common::{Sm, SmProcess, TestFabric};

const OLD: &str = "0x0000000001d5ec2e";
const NEW: &str = "0x0000000002e35ec2";
/// The directed route and port number from H3 to: itself, its leaf, a spine, the leaf of H0, and H0.
const PORTS: [&str; 5] = ["0 1", "0,1 0", "0,1,3 0", "0,1,3,1 0", "0,1,3,1,1 1"];

fn start(fabric: &ServedFabric, sm: Sm, host: &str, key: &str, flags: &str) -> SmProcess {
    // The polling settings shorten OpenSM's one-minute timeout for a dead master.
    let settings =
        format!("m_key {key}\nm_key_protection_level 2\nsminfo_polling_timeout 200\npolling_retry_number 10\n");
    fabric.write(host, "conf", settings);
    fabric.start(sm, host, flags)
}

#[track_caller]
fn assert_protected(fabric: &ServedFabric, key: &str) {
    for port in PORTS {
        let printed = fabric.tool("H3", &format!("smpquery -K -y {key} -D portinfo {port}"));
        let fields = ["Mkey", "ProtectBits", "LinkState"].map(|name| field_value(&printed, name));
        assert_eq!(fields, [key, "2", "Active"], "{port}");
    }
    assert!(!fabric.start_tool("H3", "smpquery -t 20 -D nodeinfo 0,1").finish().status.success());
}

#[test]
fn each_sm_restarts_from_the_files_of_the_other_and_changes_the_key() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    for (sm, key) in [(Sm::OpenSm, OLD), (Sm::Weftsm, NEW), (Sm::Weftsm, NEW), (Sm::OpenSm, OLD), (Sm::Weftsm, OLD)] {
        let mut daemon = start(&fabric, sm, "H0", key, "");
        daemon.log.expect("SUBNET UP");
        assert_eq!(daemon.log.errors(), [""; 0], "{sm:?}");
        if sm == Sm::Weftsm {
            assert_eq!(daemon.log.count(&OLD[11..]) + daemon.log.count(&NEW[11..]), 0);
        }
        daemon.process.stop();
        assert_protected(&fabric, key);
    }
}

#[test]
fn protection_survives_failovers_and_handovers_in_both_directions() {
    for (first, second) in [(Sm::OpenSm, Sm::Weftsm), (Sm::Weftsm, Sm::OpenSm)] {
        let fabric = ServedFabric::shape(SMALL_TREE);
        let mut master = start(&fabric, first, "H0", OLD, "-p 9");
        master.log.expect("SUBNET UP");
        let mut standby = start(&fabric, second, "H5", OLD, "-p 1");
        standby.log.expect("Entering STANDBY state");

        master.process.kill();
        standby.log.expect("Entering MASTER state").expect("SUBNET UP");
        assert_protected(&fabric, OLD);

        let mut returned = start(&fabric, first, "H0", OLD, "-p 9");
        returned.log.expect("Entering MASTER state").expect("SUBNET UP");
        standby.log.expect("Entering STANDBY state");
        assert_protected(&fabric, OLD);
    }
}

#[test]
fn opensm_takes_over_a_key_for_each_port_through_the_files_and_hands_back() {
    let fabric = ServedFabric::shape(SMALL_TREE);
    let copy_files = |from, to| {
        for name in ["guid2mkey", "neighbors"] {
            std::fs::copy(fabric.folder_of(from).join(name), fabric.folder_of(to).join(name)).unwrap();
        }
    };
    let start_per_port = || {
        fabric.write("H0", "conf", format!("m_key {NEW}\nm_key_per_port TRUE\n"));
        let mut weftsm = fabric.start(Sm::Weftsm, "H0", "");
        weftsm.log.expect("SUBNET UP");
        assert_eq!(weftsm.log.errors(), [""; 0]);
        weftsm.process.stop();
        for key in [OLD, NEW] {
            let query = format!("smpquery -t 20 -y {key} -D nodeinfo 0,1");
            assert!(!fabric.start_tool("H3", &query).finish().status.success());
        }
    };
    start_per_port();

    copy_files("H0", "H5");
    let mut opensm = start(&fabric, Sm::OpenSm, "H5", OLD, "");
    opensm.log.expect("SUBNET UP");
    opensm.process.stop();
    assert_protected(&fabric, OLD);

    copy_files("H5", "H0");
    start_per_port();
}
