//! The commands of `docs/operating.md` print what it shows.

use std::path::Path;

use regex_lite::Regex;

use crate::bench::{Bench, Sm};
use crate::common::{Process, WEFT, eventually};

const PAGE: &str = include_str!("../../docs/operating.md");

/// Each with its output.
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
fn the_tour_finds_its_four_faults() {
    let bench = Bench::shape(concat!(env!("CARGO_MANIFEST_DIR"), "/../../etc/samples/troubled.net"));
    let folder = bench.folder_of("mgmt");
    std::fs::write(folder.join("partitions.conf"), "Default=0x7fff, ipoib : ALL=full ;\n").unwrap();
    let _managers = [bench.bring_up(Sm::Weftsm, "lab", ""), bench.bring_up(Sm::Weftsm, "mgmt", "-P partitions.conf")];

    let time = Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d").unwrap();
    let path = format!("{}:{}", Path::new(WEFT).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let run = |command: &str| {
        let mut shell = bench.place.command("sh");
        shell.args(["-c", command]).current_dir(&folder).env("PATH", &path).env("WEFTSM_SOCKET_DIR", &folder);
        let finished = Process::start(&mut shell).finish();
        time.replace_all(&(finished.stdout + &finished.stderr), "TIME").into_owned()
    };
    assert!(commands().len() > 10);
    for (command, shown) in commands() {
        // A question may come before the sweep that follows an order.
        let shown = time.replace_all(&shown, "TIME");
        if eventually(|| (run(command) == shown).then_some(())).is_none() {
            assert_eq!(run(command), shown, "{command}");
        }
    }
}
