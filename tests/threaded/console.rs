//! The console's commands that need a fabric which changes, or a second manager.

#[path = "../common/console_client.rs"]
pub mod client;

use client::{ConsoleClient, FLAGS, LISTENING};
use weft_fabric::shapes;
use weft_mad::{LinkWidth, NodeDescription, PortNum, PortState};

use crate::{Bench, Running};

impl Bench {
    fn start_with_console(&self, host: &str, flags: &[&str], landmark: &str) -> (Running, ConsoleClient) {
        let daemon = self.start(host, &[&FLAGS, flags].concat()).unwrap();
        daemon.wait_for_line(LISTENING, 1);
        daemon.wait_for_line(landmark, 1);
        let console = ConsoleClient::at_prompt(&daemon.log());
        (daemon, console)
    }
}

#[test]
fn a_standby_lists_the_master_and_takes_over_when_its_priority_is_raised() {
    let bench = Bench::in_real_time();
    let master = bench.start("H0", &["-p", "5"]).unwrap();
    master.wait_for_line("SUBNET UP", 1);
    let (standby, mut console) = bench.start_with_console("H5", &["-p", "1"], "Entering STANDBY state");
    let status = console.ask("status");
    assert!(status.contains(" Standby     1        SELF\n") && status.contains(" Master      5\n"), "{status}");
    assert!(console.ask("querylid 1").starts_with("Subnet is not ready yet"));
    console.ask("priority 9");
    standby.wait_for_line("SUBNET UP", 1);
    assert!(console.ask("querylid 1").starts_with("Query results"));
}

#[test]
fn with_sweeps_off_a_trap_changes_nothing_until_they_are_on_again() {
    let bench = Bench::new(shapes::fat_tree2(4));
    let (daemon, mut console) = bench.start_with_console("H0", &["-s", "1", "-D", "7"], "SUBNET UP");
    console.ask("sweep off");
    daemon.wait_for_line("SUBNET UP", 2);
    assert!(console.ask("status").contains("Sweeping enabled               : 0"));

    let (host, traps) = (bench.first_port("H5"), daemon.log().matches("num:128").count());
    bench.fabric.with(|fabric| fabric.reboot(host.node));
    daemon.wait_for_line("num:128", traps + 1);
    // A sweep that the trap had started would have come first, and left the link Active.
    console.ask("resweep light");
    daemon.wait_for_line("INITIATING LIGHT SWEEP: operator", 1);
    let log = daemon.log();
    let since = log.split_once("SWEEP: reload").unwrap().1;
    assert!(!since.contains("SWEEP: trap") && !since.contains("SWEEP: timer"), "{log}");

    let timed = log.matches("SWEEP: timer").count();
    console.ask("sweep on");
    daemon.wait_for_line("SWEEP: timer", timed + 1);
    assert_eq!(bench.fabric.with(|fabric| fabric.topology().port(host).info.state()), PortState::Active);
}

#[test]
fn portstatus_names_a_narrow_link_and_update_desc_reads_a_new_name() {
    let mut tree = shapes::fat_tree2(4);
    let host = tree.nodes().find(|(_, node)| node.description.bytes() == b"H5").unwrap().0.port(PortNum(1));
    for end in [host, tree.peer(host).unwrap()] {
        tree.port_mut(end).info.set_width_active(LinkWidth::X1);
    }
    let (guid, bench) = (tree.node(host.node).guid(), Bench::new(tree));
    let name = NodeDescription::new("new\nname");
    bench.fabric.with(|fabric| fabric.edit_port(host, |info| _ = info.set_widths_supported(3).set_widths_enabled(3)));
    let (daemon, mut console) = bench.start_with_console("H0", &["-s", "0"], "SUBNET UP");
    bench.fabric.with(|fabric| fabric.edit_node(host.node, |node| node.description = name));
    console.ask("update_desc");
    daemon.wait_for_line("SUBNET UP", 2);
    let status = console.ask("portstatus ca");
    assert!(status.contains("   1 at 1X\n   7 at 4X\n"), "{status}");
    let issues = format!("Possible issues:\n   1 with reduced width\n      {guid} 1 (new\\x0aname)\n\n");
    assert!(status.ends_with(&issues), "{status}");
}
