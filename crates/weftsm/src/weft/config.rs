//! `weft config`: checks and converts configuration files.

use super::Failure;

/// Check a configuration, or convert OpenSM's files to YAML
#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: Arguments) -> Result<(), Failure> {
    Err(Failure::new("there is no such command yet"))
}
