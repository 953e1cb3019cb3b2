//! Partitions, the QoS policy and YAML, at the start and at a reload.

use std::fs;

use rustix::process::Signal;

use crate::common::{Finished, Sandbox};

#[test]
fn a_broken_or_missing_policy_file_stops_the_start_but_not_what_needs_no_policy() {
    let sandbox = Sandbox::new();
    sandbox.write("p", "a=1 : ALL;\nb=2 : ALL=limted;\n");
    sandbox.write("conf", "partition_config_file p\n");
    for (flags, message) in [
        ("-P p", "p: PARSE ERROR: line 2: \"b=2 : ALL=limted;\""),
        ("-F conf", "did you mean limited?"),
        ("-P none", "cannot read the configuration file none"),
        ("-Q -Y p", "p:1: "),
        ("-p /etc/opensm/partitions.conf", "did you mean -P (--Pconfig)?"),
    ] {
        let Finished { status, stderr, .. } = sandbox.weftsm(&format!("-o --simulate {flags}"));
        assert!(status.code() == Some(255) && stderr.contains(message), "{flags}: {stderr}");
    }
    sandbox.weftsm("--simulate -F conf -c written").success();
    sandbox.write_topology("ring", &weft_fabric::shapes::torus(&[3], 1));
    sandbox.weft("route ring -F conf -R minhop").success();
}

#[test]
fn a_reload_keeps_the_last_good_partitions() {
    let sandbox = Sandbox::new();
    sandbox.write("p", "a=1 : ALL;\n");
    sandbox.write("conf", "partition_config_file p\n");
    let daemon = sandbox.start_weftsm("--simulate -F conf");
    let mut log = daemon.stdout();
    log.expect("SUBNET UP");

    for (text, message) in [
        (Some("b=2 : ALL\nc=3 : ALL;\n"), "PARSE ERROR: line 2"),
        (Some(""), "would open the fabric"),
        (None, "p is in force, but no longer exists"),
        (Some("b=2 : ALL;\n"), "partition 0x0001 \"a\" removed"),
    ] {
        match text {
            Some(text) => _ = sandbox.write("p", text),
            None => fs::remove_file(sandbox.path("p")).unwrap(),
        }
        daemon.signal(Signal::HUP);
        log.expect(message).expect("SUBNET UP");
    }
    assert_eq!(
        (log.count("Keeping the settings"), log.count("partition 0x0002 \"b\" added")),
        (3, 1),
        "{}",
        log.text()
    );
    daemon.stop();
}

#[test]
fn the_sample_yaml_brings_a_subnet_up_and_is_reloaded() {
    let sandbox = Sandbox::new();
    let sample = include_str!("../../../etc/samples/weftsm.yaml");
    sandbox.write("a.yaml", sample);
    let daemon = sandbox.start_weftsm("--simulate -F a.yaml");
    let mut log = daemon.stdout();
    log.expect("priority 13").expect("SUBNET UP");
    sandbox.write("a.yaml", sample.replace("30s", "1min").replace("limited: [all_cas]", "full: [all_cas]"));
    daemon.signal(Signal::HUP);
    log.expect("sweep_interval changed from 30 to 60").expect("\"storage\" changed: members").expect("SUBNET UP");
    daemon.stop();
}
