//! Compiles the test programs that are written in C.

use std::path::PathBuf;

use crate::common::{Process, Sandbox};

/// Returns the path of the program, which is compiled once for each sandbox.
pub(super) fn compile(sandbox: &Sandbox, name: &str, source: &str, link_flag: &str) -> PathBuf {
    let program = sandbox.path(name);
    if !program.exists() {
        let source_path = sandbox.write(&format!("{name}.c"), source);
        Process::start(sandbox.command("cc").args(["-O1", &source_path, "-o", name, link_flag])).finish().success();
    }
    program
}
