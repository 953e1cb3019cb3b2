//! `weft port`.

use weft_fabric::shapes;
use weft_mad::{PhysicalState, PortState};

use super::standbys::{pair, wait_until_warm};
use crate::fabric::ThreadedFabric;

impl ThreadedFabric {
    fn is_disabled(&self, switch: &str, number: u8) -> bool {
        let port = self.port(switch, number);
        self.with(|sim| sim.topology().port(port).info.physical_state() == PhysicalState::Disabled)
    }

    fn is_active(&self, node: &str, number: u8) -> bool {
        let port = self.port(node, number);
        self.with(|sim| sim.topology().port(port).info.state() == PortState::Active)
    }
}

#[test]
fn an_isl_is_drained_first_and_stays_disabled_across_a_reboot_and_a_restart() {
    let (fabric, mut daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    assert_eq!(daemon.weft(&["port", "disable", "S1:3"]).success(), "S1:3 (cabled to S4:2) is disabled.\n");
    assert!(fabric.is_disabled("S1", 3) && !fabric.uses_egress_port("S1", 3));
    daemon
        .log
        .expect("): disable S1:3")
        .expect("Draining ")
        .expect("tables configured")
        .expect("Disabling \"S1\" port 3");
    let finding = "disabled_port: S1:3 is disabled, so its link to S4:2 is down";
    daemon.wait_for_check(1, &[finding]);
    assert_eq!(daemon.json(&["port", "disable", "S4:2"])["changed"], false);
    assert!(daemon.refusal(&["undrain", "S1:3"]).contains("`weft port enable`"));

    let leaf = fabric.node("S1");
    fabric.with(|sim| sim.reboot(leaf));
    daemon.wait_until("the port after the reboot", || fabric.is_disabled("S1", 3));
    drop(daemon);
    fabric.with(|sim| sim.reboot(leaf));
    assert!(
        !fabric.is_disabled("S1", 3) && fabric.sandbox.read("weftsm-disabled").starts_with("weftsm-disabled 1\n0x")
    );
    let daemon = fabric.bring_up("H0", &[]);
    assert!(fabric.is_disabled("S1", 3));
    daemon.wait_for_check(1, &[finding]);

    assert_eq!(daemon.weft(&["port", "enable", "S4:2"]).success(), "S1:3 (cabled to S4:2) is enabled.\n");
    daemon.wait_until("routes over the ISL", || fabric.is_active("S1", 3) && fabric.uses_egress_port("S1", 3));
    daemon.wait_for_check(0, &[]);
    daemon.wait_until_healthy();
    assert_eq!(fabric.sandbox.read("weftsm-disabled"), "weftsm-disabled 1\n");
    assert_eq!(daemon.json(&["port", "enable", "S1:3"])["changed"], false);
}

#[test]
fn a_host_stands_for_its_switch_port_and_a_reset_trains_the_link_again() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    assert_eq!(daemon.weft(&["port", "disable", "H3"]).success(), "S1:2 (cabled to H3:1) is disabled.\n");
    daemon.wait_for_check(1, &["disabled_port: S1:2 is disabled, so its link to H3:1 is down"]);
    daemon.weft(&["port", "enable", "H3"]).success();
    daemon.wait_for_check(0, &[]);

    for (name, switch, number) in [("H3:1", "S1", 2), ("S2:3", "S2", 3)] {
        let downs = daemon.log.count("Link down: ");
        assert!(daemon.weft(&["port", "reset", name]).success().ends_with(" is reset.\n"));
        daemon.log.wait_for_line("Link down: ", downs + 1);
        daemon.wait_until("the link", || fabric.is_active(switch, number) && fabric.uses_egress_port(switch, number));
    }
    daemon.wait_until_healthy();
}

#[test]
fn the_sm_is_never_cut_off() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    daemon.weft(&["port", "disable", "S1:3"]).success();
    for (action, name, cause) in [
        ("disable", "H0", "S0:1 leads to the SM's own port"),
        ("reset", "S0:1", "S0:1 leads to the SM's own port"),
        ("disable", "S1:4", "would cut off H2:1, H3:1"),
        ("disable", "S1", "name one of the switch's ports, as in S1:1"),
        ("disable", "S1:0", "name one of the switch's ports"),
        ("disable", "S1:9", "has no port 9"),
    ] {
        let refusal = daemon.refusal(&["port", action, name, "--force"]);
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert!(fabric.is_active("S0", 1) && fabric.is_active("S1", 4));

    for port in ["S4:1", "S4:3"] {
        daemon.weft(&["port", "disable", port]).success();
    }
    assert!(daemon.refusal(&["port", "disable", "S3:3"]).contains("is the only path to a switch"));
    assert_eq!(daemon.json(&["drain"])["kept_out"].as_array().unwrap().len(), 3);
}

#[test]
fn a_successor_keeps_the_port_disabled() {
    let (fabric, master, standby) = pair("");
    wait_until_warm(&master, &standby);
    assert!(master.refusal(&["port", "disable", "H5"]).contains("leads to another SM"));
    assert_eq!(master.json(&["port", "disable", "H3"])["standbys"][0]["has_change"], true);
    drop(master);
    standby.log.wait_for_line("SUBNET UP", 1);
    let leaf = fabric.node("S1");
    fabric.with(|sim| sim.reboot(leaf));
    standby.wait_until("the port after the reboot", || fabric.is_disabled("S1", 2));
    standby.weft(&["port", "enable", "S1:2"]).success();
    standby.wait_until("the host", || fabric.is_active("H3", 1));
}

#[test]
fn a_port_that_another_tool_has_disabled_is_a_finding_and_can_be_enabled() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let port = fabric.port("S1", 2);
    fabric.with(|sim| {
        sim.unplug(port);
        sim.edit_port(port, |info| _ = info.set_physical_state(PhysicalState::Disabled));
    });
    let daemon = fabric.bring_up("H0", &[]);
    daemon.wait_for_check(1, &["disabled_port: at S1:2, no link can come up, since the port is disabled"]);
    assert!(daemon.weft(&["links", "S1:2"]).success().contains("disabled"));
    assert_eq!(daemon.json(&["port", "enable", "S1:2"])["changed"], true);
    assert!(!fabric.is_disabled("S1", 2));
    daemon.wait_for_check(0, &[]);
}

#[test]
fn every_order_logs_its_user() {
    let (_fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    let from_user = format!("From user {} (process ", rustix::process::geteuid().as_raw());
    let orders = "reload, sweep, sweep reroute, priority 3, log-level debug, drain S4, undrain S4, port disable H3, \
                  port enable H3, port reset H3, forget --all, handover";
    for (count, order) in (1..).zip(orders.split(", ")) {
        daemon.weft(&Vec::from_iter(order.split(' ')));
        daemon.log.wait_for_line(&from_user, count);
        assert_eq!(daemon.log.count(&from_user), count, "{order}");
    }
}

#[test]
fn an_order_waits_for_a_missing_switch_and_can_end_once_that_is_replaced() {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(4), &[]);
    daemon.weft(&["port", "disable", "S1:2"]).success();
    let leaf = fabric.node("S1");
    fabric.with(|sim| sim.power_off(leaf));
    daemon.weft(&["sweep"]).success();
    assert!(daemon.refusal(&["port", "enable", "S1:2"]).contains("its switch is missing"));

    fabric.with(|sim| sim.replace(leaf));
    daemon.wait_for_check(0, &[]);
    let message = "The port S1:2 is to stay disabled, but that switch is absent";
    assert_eq!(daemon.json(&["status"])["degraded"][0]["message"], message);
    daemon.weft(&["port", "reset", "S1:1"]).success();
    assert_eq!(daemon.json(&["port", "enable", "S1:2"])["changed"], true);
    daemon.wait_until_healthy();
}
