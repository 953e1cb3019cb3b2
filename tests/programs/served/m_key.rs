//! M_Key protection beside OpenSM: each takes over what the other has protected.

use rustix::process::Signal;

use crate::bench::{Bench, Manager, SMALL_TREE, Sm};

const OLD: &str = "0x0000000001d5ec2e";
const NEW: &str = "0x0000000002e35ec2";
/// From H3 to itself, its leaf, a spine, the leaf of H0, and H0.
const PORTS: [&str; 5] = ["0 1", "0,1 0", "0,1,3 0", "0,1,3,1 0", "0,1,3,1,1 1"];

fn start(bench: &Bench, sm: Sm, host: &str, key: &str, flags: &str) -> Manager {
    // The rest shortens OpenSM's minute of patience with a dead master.
    let settings =
        format!("m_key {key}\nm_key_protection_level 2\nsminfo_polling_timeout 200\npolling_retry_number 10\n");
    std::fs::write(bench.folder_of(host).join("conf"), settings).unwrap();
    bench.start(sm, host, flags)
}

#[track_caller]
fn assert_protected(bench: &Bench, key: &str) {
    for port in PORTS {
        let printed = bench.tool("H3", &format!("smpquery -K -y {key} -D portinfo {port}"));
        let field =
            |name: &str| printed.lines().find(|line| line.starts_with(name)).unwrap().rsplit('.').next().unwrap();
        assert_eq!([field("Mkey:"), field("ProtectBits:"), field("LinkState:")], [key, "2", "Active"], "{port}");
    }
    assert!(!bench.attach("H3", "smpquery -t 20 -D nodeinfo 0,1").finish().status.success());
}

#[test]
fn each_restarts_from_the_files_of_the_other_and_changes_the_key() {
    let bench = Bench::shape(SMALL_TREE);
    for (sm, key) in [(Sm::OpenSm, OLD), (Sm::Weftsm, NEW), (Sm::Weftsm, NEW), (Sm::OpenSm, OLD), (Sm::Weftsm, OLD)] {
        let mut manager = start(&bench, sm, "H0", key, "");
        manager.log.expect("SUBNET UP");
        assert_eq!(manager.errors(), [""; 0], "{sm:?}");
        if sm == Sm::Weftsm {
            assert_eq!(manager.log.count(&OLD[11..]) + manager.log.count(&NEW[11..]), 0);
        }
        manager.process.stop();
        assert_protected(&bench, key);
    }
}

#[test]
fn protection_survives_failovers_and_handovers_in_both_directions() {
    for (first, second) in [(Sm::OpenSm, Sm::Weftsm), (Sm::Weftsm, Sm::OpenSm)] {
        let bench = Bench::shape(SMALL_TREE);
        let mut master = start(&bench, first, "H0", OLD, "-p 9");
        master.log.expect("SUBNET UP");
        let mut standby = start(&bench, second, "H5", OLD, "-p 1");
        standby.log.expect("Entering STANDBY state");

        master.process.signal(Signal::KILL);
        master.process.finish();
        standby.log.expect("Entering MASTER state").expect("SUBNET UP");
        assert_protected(&bench, OLD);

        let mut returned = start(&bench, first, "H0", OLD, "-p 9");
        returned.log.expect("Entering MASTER state").expect("SUBNET UP");
        standby.log.expect("Entering STANDBY state");
        assert_protected(&bench, OLD);
    }
}
