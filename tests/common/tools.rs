//! The output of `perfquery`, for the suites that include this file.

use std::collections::BTreeMap;

use weft_mad::pm::Counter;

/// From lines such as `PortRcvErrors:.....7`.
pub fn parse(output: &str) -> BTreeMap<Counter, u64> {
    let entry = |line: &str| {
        let (name, value) = line.split_once(':')?;
        let counter = Counter::ALL.into_iter().find(|counter| counter.to_string() == name)?;
        Some((counter, value.trim_start_matches('.').parse().unwrap()))
    };
    output.lines().filter_map(entry).collect()
}
