//! Runs every section on a tiny fabric. Only counts are checked, never times.

use std::path::Path;
use std::process::Command;

const BENCH: &str = env!("CARGO_BIN_EXE_weft-bench");

struct Report(String);

impl Report {
    /// Runs the benchmark on 6 switches and 8 HCAs.
    fn of(arguments: &str) -> Self {
        let programs = Path::new(BENCH).parent().unwrap();
        assert!(programs.join("weftsm").exists(), "weftsm is not built: run cargo test --workspace");
        let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(BENCH);
        let output =
            command.args(["tree2:4", "--runs=1"]).args(arguments.split(' ')).env("PATH", path).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Self(String::from_utf8(output.stdout).unwrap())
    }

    #[track_caller]
    fn row(&self, name: &str) -> Vec<f64> {
        let rows = self.0.lines().map(|line| line.split('|').skip(1).map(str::trim));
        let cells = rows.into_iter().find_map(|mut cells| (cells.next() == Some(name)).then_some(cells));
        cells.unwrap_or_else(|| panic!("no {name} in\n{}", self.0)).map_while(|cell| cell.parse().ok()).collect()
    }

    /// weftsm's figure and OpenSM's are both at least `least`.
    #[track_caller]
    fn assert_both(&self, name: &str, least: f64) {
        assert!(self.row(name)[..2].iter().all(|&figure| figure >= least), "{name} in\n{}", self.0);
    }
}

#[test]
fn the_lifecycle_counts_mads_and_entries() {
    let report = Report::of("--only=lifecycle");
    for name in ["Cold start, MADs", "Restart, MADs"] {
        report.assert_both(name, 14.0);
    }
    for name in ["Host down, MADs", "Host back, MADs", "ISL lost, MADs", "ISL lost, entries moved"] {
        report.assert_both(name, 1.0);
    }
    assert_eq!(report.row("Restart, entries rewritten")[0], 0.0);
}

#[test]
fn the_other_sections_run() {
    let report = Report::of("--only=wire,paths,idle,subnet,routing --queries=20 --seconds=1 --series tree2:4 tree3:4");
    report.assert_both("Cold start with -n 64, MADs", 14.0);
    report.assert_both("CPU for each query, 16 at a time, µs", 0.0);
    report.assert_both("Share of a core, %", 0.0);
    assert_eq!(report.row("Window of 64, MADs/s").len(), 1);
    assert_eq!(report.row("On weft sim: the SM's peak memory, MiB").len(), 1);
    assert_eq!([&report.row("tree2:4")[..2], &report.row("tree3:4")[..2]], [[6.0, 14.0], [20.0, 36.0]]);
}

#[test]
fn the_upheaval_counts_mads() {
    let report = Report::of("--only=upheaval");
    for name in ["Cold start, MADs", "New ISL, MADs", "Switch lost, MADs", "Switch back, MADs", "Restart, MADs"] {
        report.assert_both(name, 1.0);
    }
}

#[test]
fn each_command_is_timed() {
    let report = Report::of("--only=commands");
    assert_eq!(["status, s", "forget --all, s"].map(|name| report.row(name).len()), [1, 1]);
}
