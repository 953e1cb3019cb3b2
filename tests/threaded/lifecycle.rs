//! The daemon's start, reloads of HCA drivers, its own link, and its state folder.

use weft_fabric::NodeId;
use weft_fabric::shapes::{self, Builder};
use weft_mad::{PortNum, PortState};
use weft_sim::Faults;
use weft_sm::lids::LidCache;

use crate::fabric::ThreadedFabric;

fn stored_guid2lid(fabric: &ThreadedFabric) -> LidCache {
    LidCache::parse(&std::fs::read(fabric.sandbox.path("guid2lid")).unwrap()).0
}

fn reload_drivers_under_loss(reloads: usize, flags: &[&str]) {
    let (fabric, daemon) = ThreadedFabric::with_master(shapes::fat_tree2(8), flags);
    let lid_of = |host: NodeId| fabric.with(|sim| sim.topology().port(host.port(PortNum(1))).info.lid());
    let hosts: Vec<_> =
        (1..=25).map(|host| fabric.node(&format!("H{host}"))).map(|host| (host, lid_of(host))).collect();
    fabric.with(|sim| sim.set_faults(Faults { loss: 0.05, duplication: 0.02, ..Faults::default() }));
    // Each host reloads as soon as its port is Active, so reloads happen in every phase of the sweeps for other hosts.
    for &(host, lid) in hosts.iter().cycle().take(reloads + hosts.len()) {
        let state = || fabric.with(|sim| sim.topology().port(host.port(PortNum(1))).info.state());
        daemon.wait_until("an Active port", || state() == PortState::Active);
        assert_eq!(lid_of(host), lid);
        fabric.with(|sim| sim.reboot(host));
    }
    fabric.wait_until_up(fabric.port("H0", 1), &daemon);
}

#[test]
fn a_thousand_driver_reloads_under_loss_all_end_active() {
    reload_drivers_under_loss(1_000, &[]);
}

#[test]
fn a_thousand_driver_reloads_under_loss_all_end_active_on_one_thread() {
    reload_drivers_under_loss(1_000, &["-d1"]);
}

#[test]
#[ignore = "slow"]
fn ten_thousand_driver_reloads_under_loss_all_end_active() {
    reload_drivers_under_loss(10_000, &[]);
}

#[test]
#[ignore = "slow"]
fn ten_thousand_driver_reloads_under_loss_all_end_active_on_one_thread() {
    reload_drivers_under_loss(10_000, &["-d1"]);
}

#[test]
fn the_daemon_waits_out_reloads_of_its_own_driver() {
    for flags in [&[][..], &["-d1"]] {
        let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
        let own = fabric.node("H0");
        let daemon = fabric.bring_up("H0", flags);
        for reload in 1..=3 {
            fabric.with(|sim| sim.power_off(own));
            daemon.log.wait_for_line("the device is gone. Waiting for it to return", reload);
            fabric.with(|sim| sim.power_on(own));
            daemon.log.wait_for_line("Entering MASTER state", 1 + reload);
            fabric.wait_until_up(own.port(PortNum(1)), &daemon);
            assert_eq!(fabric.with(|sim| sim.topology().port(own.port(PortNum(1))).info.lid().0), 1);
        }
        assert_eq!(daemon.log.count("Waiting for it to return"), 3);
    }
}

#[test]
fn lids_are_reassigned_once_and_not_at_each_driver_reload() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let own = fabric.node("H0");
    let removed = fabric.node("H1");
    let last = fabric.port("H7", 1);
    let last_lid = || fabric.with(|sim| sim.topology().port(last).info.lid());
    let daemon = fabric.bring_up("H0", &["-r"]);
    let before = last_lid();
    fabric.with(|sim| {
        sim.reboot(own);
        sim.power_off(removed);
    });
    daemon.log.wait_for_line("Entering MASTER state", 2);
    fabric.wait_until_up(own.port(PortNum(1)), &daemon);
    assert_eq!(last_lid(), before);
}

#[test]
fn a_start_before_any_link_has_trained_takes_the_first_that_does() {
    let mut builder = Builder::default();
    let second = builder.hca("H0", 2).port(PortNum(2));
    let neighbor = builder.hca("H1", 1).port(PortNum(1));
    builder.cable(second, neighbor);
    let fabric = ThreadedFabric::new(builder.finish());
    fabric.with(|sim| sim.unplug(second));
    let daemon = fabric.start("H0", &[]).unwrap();
    daemon.log.wait_for_line("SM port is down", 1);
    fabric.with(|sim| sim.plug(second));
    fabric.wait_until_up(second, &daemon);
}

#[test]
fn the_daemon_notices_its_own_link_without_a_sweep_timer() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let own = fabric.node("H0").port(PortNum(1));
    let daemon = fabric.bring_up("H0", &["-s", "0"]);
    fabric.with(|sim| sim.unplug(own));
    daemon.log.wait_for_line("SM port is down", 1);
    fabric.with(|sim| sim.plug(own));
    fabric.wait_until_up(own, &daemon);
}

#[test]
fn a_port_that_another_sm_holds_fails_the_start_with_device_port_and_cause() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let _first = fabric.start("H0", &[]).unwrap();
    let error = fabric.start("H0", &[]).err().unwrap();
    let message = error.to_string();
    assert!(message.starts_with("cannot manage sim0 port 1 (GUID 0x") && message.contains("another"), "{message}");
    assert_ne!(error.exit_status(), 0);
}

#[test]
fn two_instances_on_one_host_share_the_state_folder() {
    let mut builder = Builder::default();
    let hosts = ["H0", "H1", "H2"].map(|name| builder.hca(name, 2));
    for subnet in 1..=2 {
        let switch = builder.switch(format!("S{subnet}"), 4);
        for (port, host) in (1..).zip(hosts) {
            builder.cable(switch.port(PortNum(port)), host.port(PortNum(subnet)));
        }
    }
    let topology = builder.finish();
    let second_guid = topology.port(hosts[0].port(PortNum(2))).guid.to_string();
    let fabric = ThreadedFabric::with_speed(topology, 1);
    let mut earlier = None;
    for _ in 0..2 {
        let daemons = [fabric.start("H0", &[]).unwrap(), fabric.start("H0", &["-g", &second_guid]).unwrap()];
        for (daemon, port) in daemons.iter().zip(1..) {
            daemon.log.wait_for_line("SUBNET UP", 1);
            fabric.wait_until_up(hosts[0].port(PortNum(port)), daemon);
        }
        assert!(daemons[0].log.text().contains(&format!("run a second weftsm with -g {second_guid}")));
        drop(daemons);
        let stored = stored_guid2lid(&fabric);
        fabric.with(|sim| {
            let ports = sim.topology().end_ports().map(|port| sim.topology().port(port));
            assert_eq!(stored.0, ports.map(|port| (port.guid, port.info.lids().unwrap())).collect());
            let nodes: Vec<NodeId> = sim.topology().nodes().map(|(id, _)| id).collect();
            for node in nodes {
                sim.reboot(node);
            }
        });
        assert_eq!(*earlier.get_or_insert(stored.clone()), stored);
    }
}

#[test]
fn a_damaged_guid2lid_costs_only_its_damaged_lines() {
    let topology = shapes::back_to_back();
    let guids: Vec<_> = topology.end_ports().map(|port| topology.port(port).guid).collect();
    let fabric = ThreadedFabric::new(topology);
    fabric.sandbox.write("guid2lid", format!("{} 0x00\n{} 0x0063 0x0063\n", guids[0], guids[1]));
    let daemon = fabric.bring_up("H0", &[]);
    assert!(daemon.log.text().contains("guid2lid:1: skipped: expected a port GUID, a first LID and a last LID"));
    drop(daemon);
    assert_eq!(stored_guid2lid(&fabric).0.values().map(|lids| lids.base().0).collect::<Vec<_>>(), [1, 0x63]);
}
