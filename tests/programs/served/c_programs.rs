//! The suite's programs in C.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::common::Process;

pub fn compile(name: &str, source: &str, library: &str) -> PathBuf {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    std::fs::write(folder.path().join("main.c"), source).unwrap();
    let arguments = ["-O1", "main.c", "-o", "program", library];
    Process::start(Command::new("cc").args(arguments).current_dir(&folder)).finish().success();
    // Another run of the suite may be using the one that is there.
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("served-{name}"));
    std::fs::rename(folder.path().join("program"), &program).unwrap();
    program
}
