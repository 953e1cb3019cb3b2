//! Finds the programs in `tests/clients`. They are examples, which `cargo test` builds unless `--test` is given.

use std::path::{Path, PathBuf};

use crate::common::WEFT;

#[track_caller]
pub(super) fn client(name: &str) -> PathBuf {
    let program = Path::new(WEFT).with_file_name("examples").join(name);
    assert!(program.exists(), "{} is not built: run `cargo build --examples`", program.display());
    program
}
