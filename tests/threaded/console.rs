//! The console's commands that need a changing fabric or a second SM.

use weft_fabric::shapes;
use weft_mad::{LinkWidth, NodeDescription, PortNum, PortState};

use crate::common::console_client::{ConsoleClient, FLAGS, LISTENING};
use crate::common::topology::find_node;
use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;

impl ThreadedFabric {
    fn start_with_console(&self, host: &str, flags: &[&str], landmark: &str) -> (TestDaemon, ConsoleClient) {
        let daemon = self.start(host, &[&FLAGS, flags].concat()).unwrap();
        daemon.log.wait_for_line(LISTENING, 1);
        daemon.log.wait_for_line(landmark, 1);
        let console = ConsoleClient::at_prompt(&daemon.log.text());
        (daemon, console)
    }
}

#[test]
fn a_standby_lists_the_master_and_takes_over_when_its_priority_is_raised() {
    let fabric = ThreadedFabric::in_real_time();
    let _master = fabric.bring_up("H0", &["-p", "5"]);
    let (standby, mut console) = fabric.start_with_console("H5", &["-p", "1"], "Entering STANDBY state");
    let status = console.ask("status");
    assert!(status.contains(" Standby     1        SELF\n") && status.contains(" Master      5\n"), "{status}");
    assert!(console.ask("querylid 1").starts_with("Subnet is not ready yet"));
    console.ask("priority 9");
    standby.log.wait_for_line("SUBNET UP", 1);
    assert!(console.ask("querylid 1").starts_with("Query results"));
}

#[test]
fn with_sweeps_off_a_trap_changes_nothing_until_they_are_on_again() {
    let fabric = ThreadedFabric::new(shapes::fat_tree2(4));
    let (daemon, mut console) = fabric.start_with_console("H0", &["-s", "1", "-D", "7"], "SUBNET UP");
    console.ask("sweep off");
    daemon.log.wait_for_line("SUBNET UP", 2);
    assert!(console.ask("status").contains("Sweeping enabled               : 0"));

    let host = fabric.port("H5", 1);
    let traps = daemon.log.count("num:128");
    fabric.with(|sim| sim.reboot(host.node));
    daemon.log.wait_for_line("num:128", traps + 1);
    // If the trap had started a sweep, that sweep would come before this one, and leave the link Active.
    console.ask("resweep light");
    daemon.log.wait_for_line("INITIATING LIGHT SWEEP: operator", 1);
    let log = daemon.log.text();
    let since = log.split_once("SWEEP: reload").unwrap().1;
    assert!(!since.contains("SWEEP: trap") && !since.contains("SWEEP: timer"), "{log}");

    let timed = log.matches("SWEEP: timer").count();
    console.ask("sweep on");
    daemon.log.wait_for_line("SWEEP: timer", timed + 1);
    assert_eq!(fabric.with(|sim| sim.topology().port(host).info.state()), PortState::Active);
}

#[test]
fn portstatus_names_a_narrow_link_and_update_desc_reads_a_new_name() {
    let mut tree = shapes::fat_tree2(4);
    let host = find_node(&tree, "H5").port(PortNum(1));
    for end in [host, tree.peer(host).unwrap()] {
        tree.port_mut(end).info.set_width_active(LinkWidth::X1);
    }
    let guid = tree.node(host.node).guid();
    let fabric = ThreadedFabric::new(tree);
    let name = NodeDescription::new("new\nname");
    fabric.with(|sim| sim.edit_port(host, |info| _ = info.set_widths_supported(3).set_widths_enabled(3)));
    let (daemon, mut console) = fabric.start_with_console("H0", &["-s", "0"], "SUBNET UP");
    fabric.with(|sim| sim.edit_node(host.node, |node| node.description = name));
    console.ask("update_desc");
    daemon.log.wait_for_line("SUBNET UP", 2);
    let status = console.ask("portstatus ca");
    assert!(status.contains("   1 at 1X\n   7 at 4X\n"), "{status}");
    let issues = format!("Possible issues:\n   1 with reduced width\n      {guid} 1 (new\\x0aname)\n\n");
    assert!(status.ends_with(&issues), "{status}");
}
