//! Keeps `docs/compatibility.md` true to the table of settings and to the options.

use std::collections::BTreeMap;

use super::options::{Action, CliOption, OPTIONS};
use crate::settings::{Applies, Effect, ROWS};

const PAGE: &str = include_str!("../../../../docs/compatibility.md");
const WITHOUT_EFFECT: &str = "Without effect";

/// One line of a table on the page.
struct Entry {
    keys: Vec<&'static str>,
    options: Vec<&'static str>,
    verdict: &'static str,
    how: &'static str,
}

fn entries() -> Vec<Entry> {
    let lines = PAGE.lines().filter(|line| line.starts_with("| `") || line.starts_with("| | `"));
    let entry = |line: &'static str| match line.split('|').map(str::trim).collect::<Vec<_>>()[..] {
        ["", keys, options, verdict, how, ""] => {
            let [keys, options] = [keys, options].map(|cell| cell.split_whitespace().collect());
            Entry { keys, options, verdict, how }
        }
        _ => panic!("not four cells: {line}"),
    };
    lines.map(entry).collect()
}

/// Each name in the chosen cell, with the entry that has it.
fn index(entries: &[Entry], cell: fn(&Entry) -> &[&'static str]) -> BTreeMap<String, usize> {
    let mut names = BTreeMap::new();
    for (place, entry) in entries.iter().enumerate() {
        for name in cell(entry) {
            assert!(names.insert(name.replace('`', ""), place).is_none(), "{name} is listed twice");
        }
    }
    names
}

fn spellings(option: &CliOption) -> impl Iterator<Item = String> {
    let long = option.long_names().filter(|name| name.len() > 1).map(|name| format!("--{name}"));
    option.short.map(|short| format!("-{short}")).into_iter().chain(long)
}

#[test]
fn every_key_and_option_is_listed_once_as_the_table_has_it() {
    let entries = entries();
    let (mut keys, mut options) = (index(&entries, |it| &it.keys), index(&entries, |it| &it.options));
    let mut places = BTreeMap::new();
    for (row, key) in ROWS.iter().flat_map(|row| row.keys().map(move |key| (row, key))) {
        let needs_restart = row.effect == Effect::Active && row.applies == Applies::Restart;
        let name = format!("{key}{}", if needs_restart { "†" } else { "" });
        let place = keys.remove(&name).unwrap_or_else(|| panic!("{name} is not listed"));
        assert_eq!(entries[place].verdict == WITHOUT_EFFECT, row.effect == Effect::Ignored, "{key}");
        places.insert(row.key, place);
    }
    for (option, name) in OPTIONS.iter().flat_map(|option| spellings(option).map(move |name| (option, name))) {
        let place = options.remove(&name).unwrap_or_else(|| panic!("{name} is not listed"));
        match option.action {
            Action::Set(row, _) => assert_eq!(place, places[row.key], "{name} is not beside {}", row.key),
            _ => assert!(entries[place].keys.is_empty(), "{name} sets no one key"),
        }
    }
    assert!(keys.is_empty() && options.is_empty(), "there is no {keys:?} or {options:?}");
}

#[test]
fn whatever_is_not_the_same_says_how() {
    for Entry { keys, options, verdict, how } in entries() {
        assert!(["Same", "Different", WITHOUT_EFFECT].contains(&verdict), "{verdict}");
        assert_eq!(how.is_empty(), verdict == "Same", "{keys:?} {options:?}");
    }
}
