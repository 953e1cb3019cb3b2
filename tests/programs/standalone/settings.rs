//! opensm.conf, its reload by SIGHUP, and the flags that choose the routes.

use rustix::process::Signal;
use weft_fabric::shapes;

use crate::common::Sandbox;

#[test]
fn sighup_logs_each_change_and_sweeps_with_it() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "sm_priority 3\n");
    let daemon = sandbox.start_weftsm("--simulate -F conf");
    let mut log = daemon.stdout();
    log.expect("auto tables configured on all switches").expect("SUBNET UP");

    sandbox.write("conf", "sm_priority 7\nrouting_engine updn\n");
    daemon.signal(Signal::HUP);
    log.expect("sm_priority changed from 3 to 7").expect("updn tables configured on all switches").expect("SUBNET UP");
    assert_eq!(log.count("routing_engine changed"), 1);
    assert_eq!(log.count("Entering MASTER state"), 1);
    daemon.stop();
}

#[test]
fn sighup_with_a_broken_file_keeps_every_setting_in_force() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "sm_priority 3\nrouting_engine updn\n");
    let daemon = sandbox.start_weftsm("--simulate -F conf");
    let mut log = daemon.stdout();
    log.expect("SUBNET UP");

    sandbox.write("conf", "sm_priority 9\nrouting_engine minhop\nsweep_interval soon\n");
    daemon.signal(Signal::HUP);
    log.expect("Keeping the settings in force: conf:3: sweep_interval").expect("SUBNET UP");
    assert_eq!((log.count(" changed "), log.count("minhop")), (0, 0), "{}", log.text());

    sandbox.write("conf", "sm_priority 5\nrouting_engine updn\n");
    daemon.signal(Signal::HUP);
    log.expect("sm_priority changed from 3 to 5").expect("SUBNET UP");
    daemon.stop();
}

#[test]
fn a_setting_without_effect_is_logged_once() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "congestion_control TRUE\n");
    let daemon = sandbox.start_weftsm("--simulate -F conf");
    let mut log = daemon.stdout();
    log.expect("congestion_control (--congestion_control) has no effect").expect("SUBNET UP");
    for _ in 0..2 {
        daemon.signal(Signal::HUP);
        log.expect("Reloading").expect("SUBNET UP");
    }
    assert_eq!(log.count("no effect"), 1, "{}", log.text());
    daemon.stop();
}

#[test]
fn a_created_file_holds_the_flags_and_reads_back_the_same() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.weftsm("--simulate -p13 -s 7 -R updn -l 2 -c first").success(), "");
    let first = sandbox.read("first");
    for line in ["sm_priority 13", "sweep_interval 7", "routing_engine updn", "lmc 2"] {
        assert!(first.lines().any(|it| it == line), "no {line:?} in\n{first}");
    }
    sandbox.weftsm("--simulate -F first -c second").success();
    assert_eq!(sandbox.read("second"), first);

    let output = sandbox.weftsm("-o --simulate -F first").success();
    assert!(output.contains("priority 13") && output.contains("updn tables configured"), "{output}");
    assert!(!output.contains(" 0x01 -> "), "{output}");
}

/// On a ring, Up/Down forbids the turn opposite its root, so each root gives different LFTs.
#[test]
fn the_old_flag_for_updn_takes_its_root_from_a_file() {
    let sandbox = Sandbox::new();
    let ring = shapes::torus(&[6], 1);
    sandbox.write_topology("ring", &ring);
    let tables = |flags: &str, root: usize| {
        sandbox.write("roots", format!("{}\n", ring.switches().nth(root).unwrap().1.guid()));
        let output = sandbox.weftsm(&format!("-o --simulate=ring {flags} -D 0x43 --dump_files_dir .")).success();
        assert!(output.contains("updn tables configured on all switches") && output.contains("SUBNET UP"), "{output}");
        sandbox.read("opensm.fdbs")
    };
    assert_eq!(tables("-u -a roots", 1), tables("-R updn -a roots", 1));
    assert_ne!(tables("-u -a roots", 1), tables("-u -a roots", 4));
}
