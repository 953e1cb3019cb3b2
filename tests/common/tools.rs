//! Runs diagnostic tools and reads their output.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use weft_mad::Guid;
use weft_mad::pm::Counter;

use super::{Process, TestFabric};

// SM states, as `sminfo` prints them.
pub(crate) const NOT_ACTIVE: &str = "0 SMINFO_NOTACT";
pub(crate) const STANDBY: &str = "2 SMINFO_STANDBY";
pub(crate) const MASTER: &str = "3 SMINFO_MASTER";

// The verdicts of `ibdmchk`.
pub(crate) const CREDIT_LOOP: &str = "-E- credit loops in routing";
pub(crate) const NO_CREDIT_LOOP: &str = "-I- no credit loops found";

/// Runs `sminfo` on the node `from`, and asserts which SM answers.
#[track_caller]
pub(crate) fn assert_sminfo(
    fabric: &impl TestFabric,
    from: &str,
    arguments: &str,
    guid: Guid,
    priority: u8,
    state: &str,
) {
    let line = fabric.tool(from, &format!("sminfo {arguments}"));
    assert!(line.contains(&format!("sm guid {:#x},", guid.0)), "{line}");
    assert!(line.ends_with(&format!("priority {priority} state {state}\n")), "{line}");
}

/// Runs `smpquery` on the node `from`, and returns the value of one field.
#[track_caller]
pub(crate) fn smpquery(fabric: &impl TestFabric, from: &str, arguments: &str, field: &str) -> String {
    field_value(&fabric.tool(from, &format!("smpquery {arguments}")), field).to_owned()
}

/// Runs `perfquery` on the node `from`, and returns the counters that it prints.
#[track_caller]
pub(crate) fn perfquery(fabric: &impl TestFabric, from: &str, arguments: &str) -> BTreeMap<Counter, u64> {
    let output = fabric.tool(from, &format!("perfquery {arguments}"));
    let entry = |(name, value): (&str, &str)| {
        let counter = Counter::ALL.into_iter().find(|counter| counter.to_string() == name)?;
        Some((counter, value.parse().unwrap()))
    };
    fields(&output).filter_map(entry).collect()
}

#[track_caller]
pub(crate) fn field_value<'a>(output: &'a str, field: &str) -> &'a str {
    let found = fields(output).find(|&(name, _)| name == field);
    found.unwrap_or_else(|| panic!("no {field} in\n{output}")).1
}

/// The names and values in lines such as `LMC:.......2`.
fn fields(output: &str) -> impl Iterator<Item = (&str, &str)> {
    output.lines().filter_map(|line| line.split_once(':')).map(|(name, value)| (name, value.trim_start_matches('.')))
}

/// Returns the report of `ibdmchk` on the `opensm-subnet.lst` and `opensm.fdbs` in `folder`.
pub(crate) fn ibdmchk(folder: &Path, flags: &str) -> String {
    let mut command = Command::new("ibdmchk");
    command.args(["-s", "opensm-subnet.lst", "-f", "opensm.fdbs", "-m", "/dev/null"]).args(flags.split_whitespace());
    // ibdmchk crashes after any verdict, so its exit status says nothing.
    Process::start(command.current_dir(folder)).finish().stdout
}
