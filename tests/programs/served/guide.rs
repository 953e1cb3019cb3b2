//! The commands of `docs/guide/find-a-fault.md` print what it shows.

use regex_lite::Regex;

use super::fabric::ServedFabric;
use crate::common::{Process, REPOSITORY, Sm, TestFabric, eventually};

const PAGE: &str = include_str!("../../../docs/guide/find-a-fault.md");

/// Each command of the page, with the output that the page shows for it.
fn commands() -> Vec<(&'static str, String)> {
    let blocks = PAGE.split("```console\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let mut commands: Vec<(&str, String)> = Vec::new();
    for line in blocks.flat_map(str::lines) {
        match line.strip_prefix("$ ") {
            Some(command) => commands.push((command, String::new())),
            None => commands.last_mut().unwrap().1 += &format!("{line}\n"),
        }
    }
    commands
}

#[test]
fn the_guide_finds_its_four_faults() {
    let fabric = ServedFabric::shape(&format!("{REPOSITORY}/etc/samples/troubled.net"));
    let folder = fabric.folder_of("mgmt");
    std::fs::write(folder.join("partitions.conf"), "Default=0x7fff, ipoib : ALL=full ;\n").unwrap();
    let _daemons = [fabric.bring_up(Sm::Weftsm, "lab", ""), fabric.bring_up(Sm::Weftsm, "mgmt", "-P partitions.conf")];

    let time = Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d").unwrap();
    let run = |command: &str| {
        let mut shell = fabric.sandbox.shell(command);
        let finished = Process::start(shell.current_dir(&folder).env("WEFTSM_SOCKET_DIR", &folder)).finish();
        time.replace_all(&(finished.stdout + &finished.stderr), "TIME").into_owned()
    };
    assert!(commands().len() > 10);
    for (command, shown) in commands() {
        // Retry, because a query may come before the sweep that the previous command started.
        let shown = time.replace_all(&shown, "TIME");
        if eventually(|| (run(command) == shown).then_some(())).is_none() {
            assert_eq!(run(command), shown, "{command}");
        }
    }
}
