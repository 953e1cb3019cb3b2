//! Runs the shell commands of a transcript in a copy of its folder. `docs/testing.md` describes the format.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::CHECKOUT;
use super::expectation::{Expectation, unmet};
use crate::bench::Place;
use crate::common::process::Finished;
use crate::common::{Process, WEFT, eventually};

/// Each try starts several processes, which would otherwise take the CPU from the daemon.
const RETRY_PAUSE: Duration = Duration::from_millis(50);
const OUTPUT_SHOWN: usize = 8000;

struct Step<'a> {
    line_number: usize,
    action: Action<'a>,
    expectations: Vec<Expectation>,
}

#[derive(Clone, Copy, Debug)]
enum Action<'a> {
    Run(&'a str),
    /// Runs it until the expectations are met.
    Repeat(&'a str),
    Start(&'a str),
    /// For the process that was started last.
    Wait,
}

pub fn replay(release: &Path, name: &str) {
    let place = Place::new();
    Process::start(place.command("cp").arg("-r").arg(release.join(".")).arg(".")).finish().success();
    let path = release.join(name);
    let text = fs::read_to_string(&path).unwrap();
    let steps = parse(&text);
    assert!(!steps.is_empty(), "{} has no command", path.display());

    let mut background = Vec::new();
    for Step { line_number, action, expectations } in steps {
        let finished = match action {
            Action::Run(command) => shell(&place, command).finish(),
            Action::Repeat(command) => repeat(&place, command, &expectations),
            Action::Start(command) => {
                background.push(shell(&place, &format!("exec env {command}")));
                continue;
            }
            Action::Wait => background.pop().unwrap().finish(),
        };
        let unmet = unmet(&expectations, &finished);
        let Finished { status, stdout, stderr } = finished;
        assert!(
            unmet.is_empty(),
            "{}:{line_number}: {action:?} does not meet {unmet:?}\n{status}\n{stdout:.OUTPUT_SHOWN$}{stderr}",
            path.display()
        );
    }
}

fn parse(text: &str) -> Vec<Step<'_>> {
    let mut steps: Vec<Step> = Vec::new();
    for (line_number, line) in (1..).zip(text.lines()) {
        let action = match line.split_once(' ').unwrap_or((line, "")) {
            ("", "") | ("#", _) => continue,
            ("", indented) => {
                steps.last_mut().unwrap().expectations.push(Expectation::parse(indented.trim()));
                continue;
            }
            ("$", command) => Action::Run(command),
            ("~", command) => Action::Repeat(command),
            ("&", command) => Action::Start(command),
            ("wait", "") => Action::Wait,
            _ => panic!("line {line_number} is not a step: {line}"),
        };
        steps.push(Step { line_number, action, expectations: Vec::new() });
    }
    for Step { expectations, .. } in &mut steps {
        if !expectations.iter().any(|it| matches!(it, Expectation::Exit(_))) {
            expectations.push(Expectation::Exit(0));
        }
    }
    steps
}

/// The first run that meets the expectations, or else a last one.
fn repeat(place: &Place, command: &str, expectations: &[Expectation]) -> Finished {
    let attempt = || {
        let finished = shell(place, command).finish();
        if unmet(expectations, &finished).is_empty() {
            return Some(finished);
        }
        std::thread::sleep(RETRY_PAUSE);
        None
    };
    eventually(attempt).unwrap_or_else(|| shell(place, command).finish())
}

fn shell(place: &Place, command: &str) -> Process {
    let programs = Path::new(WEFT).parent().unwrap();
    let path = format!("{}:{}:/usr/sbin", programs.display(), std::env::var("PATH").unwrap());
    let mut shell = place.command("sh");
    shell.args(["-c", command]).env("PATH", path).env("CHECKOUT", CHECKOUT).env_remove("WEFTSM_SOCKET_DIR");
    shell.env("OSM_CACHE_DIR", "state").env("OSM_TMP_DIR", place.path()).env("TMPDIR", place.path());
    Process::start(&mut shell)
}
