//! The README's first commands work on a fresh clone, and its limits are stated.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::common::{Process, REPOSITORY, Sandbox, WEFTSM};

const README: &str = include_str!("../../../README.md");

/// Replaces `cargo build --release`: links this test's build of each program that `cargo metadata` lists.
fn build(sandbox: &Sandbox) {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let metadata = Process::start(cargo.current_dir(REPOSITORY)).finish().success_json();
    let defaults = metadata["workspace_default_members"].as_array().unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter().filter(|it| defaults.contains(&it["id"]));
    let targets = packages.flat_map(|package| package["targets"].as_array().unwrap());
    let folder = sandbox.path("target/release");
    fs::create_dir_all(&folder).unwrap();
    for program in targets.filter(|it| it["kind"][0] == "bin" && it.get("required-features").is_none()) {
        let name = program["name"].as_str().unwrap();
        symlink(Path::new(WEFTSM).with_file_name(name), folder.join(name)).unwrap();
    }
}

#[test]
fn the_first_commands_build_both_programs_and_ask_the_daemon() {
    let sandbox = Sandbox::new();
    let start = |command: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec {command}")]).current_dir(sandbox.root());
        Process::start(shell.env_clear().env("TMPDIR", sandbox.root()))
    };
    let block = README.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    let mut daemon = None;
    let mut answers = String::new();
    for command in block.lines().map(|line| line.split('#').next().unwrap().trim()) {
        match command {
            "cargo build --release" => build(&sandbox),
            "tests/run" => {}
            _ if command.starts_with("cargo") => panic!("{command} is not known to build both programs"),
            _ if command.contains("--simulate") => {
                let process = start(command);
                process.stdout().expect("SUBNET UP");
                daemon = Some(process);
            }
            _ => answers += &start(command).finish().success(),
        }
    }
    assert!(answers.contains("master"), "{answers}");
    for suggestion in block.split_once("also try ").unwrap().1.lines().next().unwrap().replace(" and", ",").split(',') {
        start(&format!("target/release/weft {suggestion}")).finish().success();
    }
    daemon.unwrap().stop();
}

#[test]
fn the_limits_name_what_is_not_supported_and_when_a_credit_loop_can_form() {
    let limits = README.split_once("\n## Limits\n").unwrap().1.split_once("\n## ").unwrap().0.replace("\n  ", " ");
    let bullet = |subject: &str| limits.lines().find(|line| line.contains(subject)).unwrap_or_default();
    for feature in ["SR-IOV virtual ports", "SHARP", "multi-plane fabrics"] {
        assert!(bullet(feature).contains("not supported"), "{feature}");
    }
    let caveat = "can still form a credit loop while the writes land";
    assert!(include_str!("../../../docs/reference/routing.md").contains(caveat) && !bullet(caveat).is_empty());
}
