//! The commands in the guide's `console` blocks print what it shows.

use regex_lite::Regex;

use super::fabric::ServedFabric;
use crate::common::{Process, REPOSITORY, Sm, TestFabric, eventually};

/// Each command of the page, with the output that the page shows for it.
fn commands(page: &str) -> Vec<(&str, String)> {
    let blocks = page.split("```console\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let mut commands: Vec<(&str, String)> = Vec::new();
    for line in blocks.flat_map(str::lines) {
        match line.strip_prefix("$ ") {
            Some(command) => commands.push((command, String::new())),
            None => commands.last_mut().unwrap().1 += &format!("{line}\n"),
        }
    }
    commands
}

/// Runs the page's commands on the host `mgmt`.
fn replay(fabric: &ServedFabric, page: &str) {
    let page = std::fs::read_to_string(format!("{REPOSITORY}/docs/guide/{page}")).unwrap();
    let folder = fabric.folder_of("mgmt");
    let time = Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d").unwrap();
    let run = |command: &str| {
        let mut shell = fabric.sandbox.shell(command);
        let finished = Process::start(shell.current_dir(&folder).env("WEFTSM_SOCKET_DIR", &folder)).finish();
        time.replace_all(&(finished.stdout + &finished.stderr), "TIME").into_owned()
    };
    assert!(commands(&page).len() > 10);
    for (command, shown) in commands(&page) {
        // Retry, because a query may come before the sweep that the previous command started.
        let shown = time.replace_all(&shown, "TIME");
        if eventually(|| (run(command) == shown).then_some(())).is_none() {
            assert_eq!(run(command), shown, "{command}");
        }
    }
}

#[test]
fn the_guide_finds_its_four_faults() {
    let fabric = ServedFabric::shape(&format!("{REPOSITORY}/etc/samples/troubled.net"));
    fabric.write("mgmt", "partitions.conf", "Default=0x7fff, ipoib : ALL=full ;\n");
    let _daemons = [fabric.bring_up(Sm::Weftsm, "lab", ""), fabric.bring_up(Sm::Weftsm, "mgmt", "-P partitions.conf")];
    replay(&fabric, "find-a-fault.md");
}

#[test]
fn the_guide_does_its_everyday_jobs() {
    let fabric = ServedFabric::shape(&format!("{REPOSITORY}/etc/samples/two-rails.net"));
    fabric.write("mgmt", "partitions.conf", "Default=0x7fff, ipoib : ALL=full ;\n");
    let _daemon = fabric.bring_up(Sm::Weftsm, "mgmt", "-P partitions.conf --perfmgr --perfmgr_sweep_time_s 1");
    replay(&fabric, "everyday-jobs.md");
}
