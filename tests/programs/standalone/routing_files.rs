//! The files that steer routing, at a start and at a reload.

use std::os::unix::fs::MetadataExt;

use rustix::process::Signal;
use weft_fabric::shapes;

use crate::common::Sandbox;

#[test]
fn a_file_that_is_absent_or_has_a_bad_line_refuses_the_start() {
    let cases = [
        ("-a", "0x1", "spine-2", "a GUID"),
        ("-u", "0x1", "0x2,0x3", "a GUID"),
        ("-G", "0x1", "0002c90300001234", "a GUID"),
        ("-X", "0x1", "0x", "a GUID"),
        ("-m", "0x1 1", "0x2", "an ID"),
        ("-i", "0x1 1", "0x2 0", "a port from 1 to 254"),
        ("-w", "0x1 1 2", "0x2 1 256", "a weight from 1 to 255"),
        ("-O", "0x1 1 2", "0x2 1 1", "port 1 only once"),
        ("-U", "Unicast lids guid 0x1", "0x0001 one", "a port from 0 to 255"),
        ("-M", "Switch: guid 0x1", "0x0001: 00 -1", "2 to 255 hop counts"),
    ];
    let sandbox = Sandbox::new();
    for (flag, good, bad, expected) in cases {
        sandbox.write("list", format!("{good}\r\n# next\r\n{bad}\r\n"));
        let refusal = format!("list: line 3: \"{bad}\": expected {expected}");
        sandbox.weftsm(&format!("-o --simulate {flag} list")).assert_weftsm_refused(255, &[&refusal]);
        sandbox.weftsm(&format!("-o --simulate {flag} absent")).assert_weftsm_refused(255, &["absent: No such file"]);
    }
    sandbox.weftsm("-o --simulate -U .").assert_weftsm_refused(255, &[".: Is a directory"]);
}

#[test]
fn a_file_that_only_the_settings_name_may_be_absent_but_must_not_vanish() {
    let sandbox = Sandbox::new();
    sandbox.write("conf", "root_guid_file roots\n");
    let daemon = sandbox.start_weftsm("--simulate -F conf");
    let mut log = daemon.stdout();
    log.expect("roots does not exist, so routing does without it").expect("SUBNET UP");

    sandbox.write("roots", "");
    daemon.signal(Signal::HUP);
    log.expect("roots has no entries").expect("SUBNET UP");
    std::fs::remove_file(sandbox.path("roots")).unwrap();
    daemon.signal(Signal::HUP);
    log.expect("Keeping the settings in force: roots: No such file");
    daemon.stop();
}

#[test]
fn sighup_loads_a_changed_table_file_unless_it_has_a_bad_line() {
    let sandbox = Sandbox::new();
    sandbox.write_topology("ring", &shapes::torus(&[5], 1));
    let [short, safe] = ["minhop", "updn"].map(|engine| {
        sandbox.weftsm(&format!("-o --simulate=ring -R {engine} -D 0x43 --dump_files_dir .")).success();
        sandbox.read("opensm-lfts.dump")
    });
    assert_ne!(short, safe);
    let wait_for_dump = |tables: &str| _ = sandbox.log("opensm-lfts.dump").expect(tables);

    sandbox.write("tables", &short);
    let daemon = sandbox.start_weftsm("--simulate=ring -R file -U tables -D 0x43 --dump_files_dir .");
    let mut log = daemon.stdout();
    log.expect("file tables configured on all switches").expect("SUBNET UP");
    wait_for_dump(&short);

    std::fs::remove_file(sandbox.path("opensm-lfts.dump")).unwrap();
    sandbox.write("tables", format!("{safe}junk\n"));
    daemon.signal(Signal::HUP);
    log.expect(&format!("Keeping the settings in force: tables: line {}: \"junk\"", safe.lines().count() + 1));
    wait_for_dump(&short);

    sandbox.write("tables", &safe);
    daemon.signal(Signal::HUP);
    wait_for_dump(&safe);
    daemon.stop();
}

#[test]
fn without_a_file_the_next_engine_routes() {
    let output = Sandbox::new().weftsm("-o --simulate -R file,updn").success();
    assert!(output.contains("no file to load is given") && output.contains("updn tables configured"), "{output}");
}

#[test]
fn an_engine_of_nvidia_is_taken_with_a_line_about_its_loss() {
    let output = Sandbox::new().weftsm("-o --simulate -R ar_updn -z -A").success();
    assert!(output.contains("routing_engine ar_updn is routed by auto, without adaptive routing"), "{output}");
    assert!(output.contains("SUBNET UP") && !output.contains("no effect"), "{output}");
}

#[test]
fn a_table_file_with_a_hole_or_a_loop_is_not_written() {
    let sandbox = Sandbox::new();
    sandbox.write_topology("ring", &shapes::torus(&[5], 1));
    sandbox.weftsm("-o --simulate=ring -D 0x43 --dump_files_dir .").success();
    let sound = sandbox.read("opensm-lfts.dump");
    // Makes every switch forward the last LID to the same port.
    let with_port = |port: &str| {
        let spoiled = |line: &str| {
            if line.starts_with("0x000a ") { format!("0x000a {port}{}", &line[10..]) } else { line.into() }
        };
        sound.lines().map(|line| spoiled(line) + "\n").collect::<String>()
    };
    for (tables, flaw) in [(with_port("255"), "has no route to LID 10"), (with_port("002"), "LID 10")] {
        sandbox.write("tables", tables);
        let output = sandbox.weftsm("-o --simulate=ring -R file -U tables -D 0x43 --dump_files_dir .").success();
        let refusal = output.lines().find(|line| line.contains("The tables of file are not written")).expect(&output);
        assert!(
            refusal.contains(flaw) && output.contains("Routing with auto: the engines before it failed"),
            "{output}"
        );
        assert_eq!(sandbox.read("opensm-lfts.dump"), sound);
    }
}

#[test]
fn the_hop_counts_of_a_matrix_give_shortest_paths_and_their_credit_loop_is_shown() {
    let sandbox = Sandbox::new();
    sandbox.write_topology("ring", &shapes::torus(&[5], 1));
    sandbox.weftsm("-o --simulate=ring -R minhop -D 0x43 --dump_files_dir .").success();
    let shortest = sandbox.read("opensm-lfts.dump");
    sandbox.write("matrix", sandbox.read("opensm-lid-matrix.dump"));
    let output = sandbox.weftsm("-o --simulate=ring -R file -M matrix -D 0x43 --dump_files_dir .").success();
    let warning = "The routes of file can deadlock: routes between HCAs form a credit loop on VL 0 through 0x";
    assert!(output.contains(warning) && output.contains("file tables configured"), "{output}");
    assert_eq!(sandbox.read("opensm-lfts.dump"), shortest);
}

#[test]
fn with_no_fallback_nothing_is_routed() {
    let sandbox = Sandbox::new();
    sandbox.write_topology("ring", &shapes::torus(&[5], 1));
    let daemon = sandbox.start_weftsm("--simulate=ring -R ftree,no_fallback");
    let mut log = daemon.stdout();
    log.expect("ftree cannot route this fabric: it is not a tree").expect("ERR 8106");
    daemon.stop();
    assert_eq!((log.count("SUBNET UP"), log.count("tables configured")), (0, 0));
}

#[test]
fn the_order_of_a_trees_hosts_is_dumped_without_a_log_mask() {
    let sandbox = Sandbox::new();
    sandbox.weftsm("-o --simulate --dump_files_dir .").success();
    let order = sandbox.read("opensm-ftree-ca-order.dump");
    let names = Vec::from_iter(order.lines().map(|line| line.split('\t').nth(1).unwrap().to_owned()));
    assert_eq!(names, Vec::from_iter((0..32).map(|number| format!("H{number}"))));
}

#[test]
fn a_dump_that_would_stay_the_same_is_not_touched() {
    let sandbox = Sandbox::new();
    let inodes_after = |flags: &str| {
        sandbox.weftsm(&format!("-o --simulate --dump_files_dir . -D 0x43 {flags}")).success();
        ["opensm-ftree-ca-order.dump", "opensm-lfts.dump"].map(|name| sandbox.path(name).metadata().unwrap().ino())
    };
    let first = inodes_after("");
    assert_eq!(inodes_after(""), first);
    assert!(inodes_after("-l 1").iter().zip(&first).all(|(new, old)| new != old));
}
