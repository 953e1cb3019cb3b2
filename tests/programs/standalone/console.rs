//! OpenSM's console, on standard input and on the loopback interface.

use std::io::Write;

use rustix::process::Signal;
use weft_fabric::{PortRef, shapes};
use weft_mad::NodeDescription;

use crate::common::console_client::{ConsoleClient, FLAGS, LISTENING, PROMPT};
use crate::common::{Process, Sandbox};

fn start(sandbox: &Sandbox, flags: &str) -> (Process, ConsoleClient) {
    let daemon = sandbox.start_weftsm(&format!("{} {flags}", FLAGS.join(" ")));
    daemon.stdout().expect(LISTENING);
    daemon.stdout().expect("SUBNET UP");
    let console = ConsoleClient::at_prompt(&daemon.stdout().text());
    (daemon, console)
}

#[track_caller]
fn assert_has_lines(text: &str, lines: &[&str]) {
    for line in lines {
        assert!(text.lines().any(|it| it.trim() == *line), "no {line:?} in\n{text}");
    }
}

#[test]
fn status_has_the_labels_that_scripts_read() {
    let sandbox = Sandbox::new();
    let (daemon, mut console) = start(&sandbox, "--simulate -p 9 -R updn");
    let status = console.ask("status");
    assert_has_lines(&status, &["SM State             : Master", "SM Priority          : 9"]);
    assert_has_lines(&status, &["SA State             : Ready", "Routing Engine       : updn"]);
    assert_has_lines(&status, &["Sweeping enabled               : 1", "Known SMs"]);
    assert!(status.contains(" Master      9        SELF\n"), "{status}");
    assert!(!status.contains("QP0 MADs rcvd                  : 0\n"), "{status}");

    console.0.write_all(b"status loop\npriority 1\n").unwrap();
    assert_eq!(console.read_until("\n"), "Looping on status command...");
    assert_eq!(console.ask("q").matches("use \"q<ret>\" to quit loop\n").count(), 2);
    assert_eq!(console.ask("priority"), "Current sm-priority is 9\n");
    assert_eq!(console.ask("quit"), "");
    daemon.stop();
}

#[test]
fn settings_change_until_the_next_reload_and_commands_start_sweeps() {
    let sandbox = Sandbox::new();
    let (daemon, mut console) = start(&sandbox, "--simulate -p 3 -s 0");
    let mut log = daemon.stdout();
    assert_eq!(console.ask("loglevel x7"), "Setting log level to 0x7\n");
    assert_eq!(console.ask("loglevel"), "Current log level is 0x87\n");
    for (command, sweep) in [("resweep light", "LIGHT"), ("resweep heavy", "HEAVY"), ("reroute", "HEAVY")] {
        assert_eq!(console.ask(command), "");
        log.expect(&format!("INITIATING {sweep} SWEEP: operator")).expect(&format!("{sweep} SWEEP COMPLETE"));
    }
    assert_eq!(console.ask("priority 12"), "Setting sm-priority to 12\n");
    log.expect("From the console: sm_priority changed from 3 to 12");
    assert!(console.ask("status").contains(" 12        SELF"));

    daemon.signal(Signal::HUP);
    log.expect("sm_priority changed from 12 to 3");
    assert_eq!(console.ask("loglevel"), "Current log level is 0x83\n");
    daemon.stop();
}

#[test]
fn each_command_in_the_help_answers_and_a_mistake_is_named() {
    let sandbox = Sandbox::new();
    let (daemon, mut console) = start(&sandbox, "--simulate");
    let help = console.ask("help");
    let names: Vec<_> = help.lines().skip(1).map(|line| line.split([' ', '(']).next().unwrap()).collect();
    let of_opensm = "help quit loglevel permodlog priority resweep reroute sweep status logflush querylid portstatus \
                     switchbalance lidbalance dump_conf update_desc version perfmgr dump_portguid";
    assert_eq!(names.join(" "), of_opensm);
    for (line, start) in [
        ("", ""),
        ("stat", "stat : Command not found\n\nSupported commands"),
        ("help resweep", "resweep [heavy|light]\n   Starts"),
        ("priority 16", "Invalid sm-priority 16; must be between 0 and 15\n"),
        ("priority high", "Invalid sm-priority high;"),
        ("loglevel 256", "Invalid log level 256;"),
        ("resweep", "Invalid resweep command\n"),
        ("sweep maybe", "Invalid sweep command\n"),
        ("querylid", "no LID specified\n"),
        ("querylid 999", "Invalid lid 999\n"),
        ("querylid 65537", "Invalid lid 65537\n"),
        ("portstatus hub", "Node type not understood\n"),
        ("switchbalance 0x1", "guid not found\n"),
        ("lidbalance leaf", "Invalid switchguid leaf\n"),
        ("dump_portguid (", "Cannot parse regular expression '('"),
        ("dump_portguid ((a{99}){99}){99}", "Cannot parse regular expression"),
        ("logflush off", "weftsm always writes"),
        ("pm enable", "weftsm lacks this: `weft counters` shows"),
        ("pm sweep", "The performance manager is off"),
        ("perfmgr", "Performance Manager status:\nstate                        : Disabled\n"),
        ("permodlog", "weftsm has no log levels for each module"),
        ("version", "OpenSM 3.3.23 (compatible; weftsm "),
    ] {
        let answer = console.ask(line);
        assert!(answer.starts_with(start) && answer.is_empty() == start.is_empty(), "{line}: {answer}");
    }
    assert_eq!(console.ask("priority"), "Current sm-priority is 0\n");
    daemon.stop();
}

#[test]
fn queries_describe_the_subnet_and_names_stay_text() {
    let sandbox = Sandbox::new();
    let mut tree = shapes::fat_tree2(4);
    let host = tree.end_ports().find(|port| !tree.node(port.node).is_switch()).unwrap();
    let PortRef { node: leaf, .. } = tree.peer(host).unwrap();
    let port_guid = tree.port(host).guid;
    let leaf = tree.node(leaf).guid();
    tree.node_mut(host.node).description = NodeDescription::new("odd\x1b[2J");
    sandbox.write_topology("net", &tree);
    sandbox.write("names", format!("{leaf} \"first leaf\"\n"));
    sandbox.write("conf", "node_name_map_name names\n");
    let (daemon, mut console) = start(&sandbox, "--simulate=net -F conf");

    let ports: String = (1..=14).map(|lid| console.ask(&format!("querylid {lid}"))).collect();
    assert_eq!((ports.matches("Query results").count(), ports.matches(": Switch\n").count()), (14, 6));
    assert!(ports.contains(&format!("{port_guid}\n   Node Desc           : odd\\x")), "{ports}");
    assert!(!ports.contains(['\x1b']) && !ports.contains("ERROR"), "{ports}");
    assert_eq!(console.ask("dump_portguid ^odd nothing"), format!("{:#x}\n", port_guid.0));
    assert_eq!(console.ask("dump_portguid ^H[[:digit:]]+$").lines().count(), 7);

    let status = console.ask("portstatus ca");
    assert!(status.contains("   8 port(s) scanned on 8 nodes in ") && !status.contains("issues"), "{status}");
    assert_has_lines(&status, &["\"Channel Adapter\" port status:", "8 active", "8 at 4X"]);
    assert_eq!(console.ask("switchbalance"), "");
    let loads = format!("Switch: {leaf} (first leaf)\nPort 3: 3\nPort 4: 3\n");
    assert_eq!(console.ask(&format!("switchbalance verbose {leaf}")), loads);
    daemon.stop();
}

#[test]
fn the_balance_commands_find_the_uneven_tables_of_a_ring() {
    let sandbox = Sandbox::new();
    sandbox.write_topology("ring", &shapes::torus(&[4], 1));
    let (daemon, mut console) = start(&sandbox, "--simulate=ring -l 2 -R updn");
    assert!(console.ask("switchbalance").starts_with("Unbalanced Switch: 0x"));
    daemon.stop();

    // Make one leaf send three of an HCA's four LIDs up the same ISL.
    let tree = shapes::fat_tree2(4);
    sandbox.write_topology("tree", &tree);
    let (daemon, mut console) = start(&sandbox, "--simulate=tree -l 2 -D 0x43 --dump_files_dir .");
    assert_eq!(console.ask("lidbalance"), "");
    daemon.stop();
    let tables = sandbox.read("opensm-lfts.dump");
    let is_to_h7 = |line: &&str| line.ends_with("'H7'") && line.contains(" 003 ");
    let moved = tables.lines().find(is_to_h7).unwrap_or_else(|| panic!("{tables}"));
    sandbox.write("tables", tables.replacen(moved, &moved.replace(" 003 ", " 004 "), 1));
    let (daemon, mut console) = start(&sandbox, "--simulate=tree -l 2 -R file -U tables");
    let report = console.ask("lidbalance");
    assert!(report.starts_with("Unbalanced Remote Forwarding: Switch 0x") && report.lines().count() == 2, "{report}");
    assert!(report.ends_with("(H7): Port 3 - 1: Port 4 - 3: \n"), "{report}");
    daemon.stop();
}

#[test]
fn the_loopback_console_shows_no_key_and_writes_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "m_key 0xfeed01\nsm_key 0xfeed02\nsa_key 0xfeed03\ncc_key 0xfeed04\nsm_priority 5\n");
    let (daemon, mut console) = start(&sandbox, "--simulate -F conf");
    let shown = console.ask("dump_conf out") + &console.ask("status");
    assert_has_lines(&shown, &["sm_priority 5", "# m_key is not shown"]);
    assert!(!shown.contains("feed0"), "{shown}");
    assert!(console.ask("dump_portguid file out H").contains("writes no file"));
    assert!(!sandbox.path("out").exists());
    daemon.stop();
}

#[test]
fn a_request_of_a_browser_is_cut_off_before_its_body() {
    let sandbox = Sandbox::new();
    let (daemon, mut console) = start(&sandbox, "--simulate");
    let long = format!("POST /{} HTTP/1.1", "a".repeat(5000));
    for opening in ["POST / HTTP/1.1", "Host: localhost", &long, "\x16\x03\x01"] {
        let mut browser = ConsoleClient::at_prompt(&daemon.stdout().text());
        browser.0.write_all(format!("{opening}\r\n\r\npriority 15\n").as_bytes()).unwrap();
        let rest = browser.read_until("sm-priority");
        assert!(!rest.contains(PROMPT), "{rest}");
    }
    assert_eq!(console.ask("priority"), "Current sm-priority is 0\n");
    daemon.stop();
}

#[test]
fn clients_are_bounded_and_one_that_never_reads_holds_up_nobody() {
    let sandbox = Sandbox::new();
    let (daemon, mut console) = start(&sandbox, "--simulate");
    let log = daemon.stdout().text();
    let mut others: Vec<_> = (1..8).map(|_| ConsoleClient::at_prompt(&log)).collect();
    assert_eq!(ConsoleClient::connect(&log).read_until(PROMPT), "The console has 8 connections already\n");
    others.pop().unwrap().ask("quit");
    let mut deaf = ConsoleClient::at_prompt(&log);
    deaf.0.write_all("dump_conf\n".repeat(1000).as_bytes()).unwrap();
    assert_eq!(console.ask("priority 2"), "Setting sm-priority to 2\n");
    daemon.stop();
}

#[test]
fn the_local_console_reads_standard_input_and_its_end_leaves_the_sm_running() {
    let sandbox = Sandbox::new();
    let mut daemon = sandbox.start_weftsm("--simulate --console local -f log");
    sandbox.log("log").expect("SUBNET UP");
    let input = format!("quit\n{}\n\x1b[2J\ndump_portguid file out ^S\npriority\n", "x".repeat(2000));
    daemon.stdin().write_all(input.as_bytes()).unwrap();
    let mut output = daemon.stdout();
    output.expect(PROMPT).expect("quit does not close").expect("longer than 1024 bytes").expect(r"\u{1b}[2J : Command");
    output.expect("Current sm-priority is 0\n");
    assert_eq!(sandbox.read("out").lines().count(), 12);
    daemon.stop();

    let daemon = Process::start(&mut sandbox.shell("exec weftsm --simulate --console local </dev/null"));
    daemon.stdout().expect("The console is closed: its input has ended");
    daemon.stdout().expect("SUBNET UP");
    daemon.stop();
}

#[test]
fn a_console_that_cannot_open_does_not_stop_the_start() {
    let sandbox = Sandbox::new();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    for (console, line) in [("loopback", "ERR 4B02: Running without the console"), ("socket", "The console is off")] {
        let log = sandbox.weftsm(&format!("--simulate -o --console {console} --console-port {port}")).success();
        assert!(log.contains(line) && log.contains("SUBNET UP") && !log.contains(LISTENING), "{log}");
    }
}
