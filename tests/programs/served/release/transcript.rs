//! Runs the shell commands of a transcript in a copy of its folder. `docs/internals/testing.md` has the format.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::expectation::{Expectation, unmet};
use crate::common::{Finished, Process, REPOSITORY, Sandbox, eventually};

/// Each attempt starts several processes. Without a pause, they would take the CPU from the daemon.
const RETRY_PAUSE: Duration = Duration::from_millis(50);
const OUTPUT_SHOWN: usize = 8000;
/// The steps and expectations that no longer hold on purpose, by line. `CHANGELOG.md` has the upgrade step of each.
const EXCEPTIONS: [(&str, usize); 2] = [
    // A standby that is in step answers `weft nodes`.
    ("86b430d/failover.txt", 18),
    // A single symbol error is no `link_errors` event.
    ("86b430d/subnet.txt", 568),
];

struct Step<'a> {
    line_number: usize,
    action: Action<'a>,
    expectations: Vec<Expectation>,
}

#[derive(Clone, Copy, Debug)]
enum Action<'a> {
    Run(&'a str),
    /// Runs the command until the expectations are met.
    Repeat(&'a str),
    Start(&'a str),
    /// Waits for the process that was started last.
    Wait,
}

pub(super) fn replay(release: &Path, name: &str) {
    let sandbox = Sandbox::new();
    Process::start(sandbox.command("cp").arg("-r").arg(release.join(".")).arg(".")).finish().success();
    let path = release.join(name);
    let text = fs::read_to_string(&path).unwrap();
    let is_exception = |line_number| EXCEPTIONS.iter().any(|&(file, line)| path.ends_with(file) && line == line_number);
    let steps = parse(&text, is_exception);
    assert!(!steps.is_empty(), "{} has no command", path.display());

    let mut background = Vec::new();
    for Step { line_number, action, expectations } in steps {
        let finished = match action {
            Action::Run(command) => shell(&sandbox, command).finish(),
            Action::Repeat(command) => repeat(&sandbox, command, &expectations),
            Action::Start(command) => {
                background.push(shell(&sandbox, &format!("exec env {command}")));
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

fn parse(text: &str, is_exception: impl Fn(usize) -> bool) -> Vec<Step<'_>> {
    let mut steps: Vec<Step> = Vec::new();
    for (line_number, line) in (1..).zip(text.lines()) {
        let action = match line.split_once(' ').unwrap_or((line, "")) {
            ("", "") | ("#", _) => continue,
            ("", _) if is_exception(line_number) => continue,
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
    steps.retain(|step| !is_exception(step.line_number));
    for Step { expectations, .. } in &mut steps {
        if !expectations.iter().any(|it| matches!(it, Expectation::Exit(_))) {
            expectations.push(Expectation::Exit(0));
        }
    }
    steps
}

/// Returns the first run that meets the expectations or, after the timeout, one more run.
fn repeat(sandbox: &Sandbox, command: &str, expectations: &[Expectation]) -> Finished {
    let attempt = || {
        let finished = shell(sandbox, command).finish();
        if unmet(expectations, &finished).is_empty() {
            return Some(finished);
        }
        std::thread::sleep(RETRY_PAUSE);
        None
    };
    eventually(attempt).unwrap_or_else(|| shell(sandbox, command).finish())
}

fn shell(sandbox: &Sandbox, command: &str) -> Process {
    let mut shell = sandbox.shell(command);
    shell.env("CHECKOUT", REPOSITORY);
    shell.env("OSM_CACHE_DIR", "state").env("OSM_TMP_DIR", sandbox.root()).env("TMPDIR", sandbox.root());
    Process::start(&mut shell)
}
